"""Which frames a fill gives a row, and from which passes."""

import tracemalloc
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import siamfda
from siamfda.jobs import fill
from tests.helpers import SCENE, count_frames, iou, write_video
from tests.jobs.scripted import DRIFT, RATE, Numbers, script, true_box

COUNT = 40
frames = st.integers(0, COUNT - 1)
# For each target, the frames that have a row, and whether the row has a box.
tables = st.dictionaries(
    st.sampled_from("abc"),
    st.dictionaries(frames, st.sampled_from([True, True, False]), max_size=6).filter(
        lambda rows: any(rows.values())
    ),
    min_size=1,
)
reusing_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def keyframes(table):
    return {
        name: {frame: true_box(frame) if has_box else None for frame, has_box in rows.items()}
        for name, rows in table.items()
    }


def expected_drift(rows, frame):
    """In frames, or None where the target has no row. Between keyframes, the join takes it all out."""
    before = max((one for one in rows if one <= frame), default=None)
    after = min((one for one in rows if one > frame), default=None)
    if before is None:
        return after - frame if rows[after] else None
    if not rows[before]:
        return None
    return 0 if after is not None and rows[after] else frame - before


@reusing_fixtures
@given(tables, st.sampled_from([1, 7, 250]))
def test_every_frame_has_its_row_and_keyframes_are_exact(model, monkeypatch, table, shortest_pass):
    trackers = script(monkeypatch, Numbers(COUNT))
    monkeypatch.setattr(fill, "SHORTEST_BACKWARD_PASS", shortest_pass)
    steps = list(siamfda.track("numbers", keyframes(table), model, fill=True))
    assert [(step.frame, step.time) for step in steps] == [(n, n / RATE) for n in range(COUNT)]
    for step in steps:
        drifts = {name: expected_drift(rows, step.frame) for name, rows in table.items()}
        assert set(step.results) == {name for name, drift in drifts.items() if drift is not None}
        assert step.keyframes == {name for name, rows in table.items() if rows.get(step.frame)}
        for name, result in step.results.items():
            assert result.box.x == pytest.approx(true_box(step.frame).x + DRIFT * drifts[name])
            assert name not in step.keyframes or result.box == true_box(step.frame)
    rows = sum(len(step.results) for step in steps)
    assert sum(tracker.searches for tracker in trackers) <= 2 * rows


@reusing_fixtures
@given(tables, frames, frames, st.booleans(), st.booleans())
def test_a_part_has_the_rows_of_the_whole(model, monkeypatch, table, one, other, filled, by_time):
    script(monkeypatch, Numbers(COUNT))
    first, last = sorted((one, other))
    whole = siamfda.track("numbers", keyframes(table), model, fill=filled).rows()
    expected = {(row["frame"], row["target"]): row for row in whole if first <= row["frame"] <= last}
    start, end = (timedelta(seconds=frame / RATE) if by_time else frame for frame in (first, last))
    part = siamfda.track("numbers", keyframes(table), model, fill=filled, start=start, end=end)
    if expected:
        assert {(row["frame"], row["target"]): row for row in part.rows()} == expected
    else:
        with pytest.raises(siamfda.InputError, match="box"):
            list(part)


@pytest.mark.parametrize("missing", [{5, 6}, {10}, {11, 19}])
def test_damage_is_raised_after_every_good_frame(model, monkeypatch, missing):
    script(monkeypatch, Numbers(25, missing))
    steps, table = [], keyframes({"a": dict.fromkeys((0, 10, 20), True)})
    with pytest.raises(siamfda.InputError, match="damaged"):
        steps.extend(siamfda.track("numbers", table, model, fill=True, smooth=True))
    assert [step.frame for step in steps] == sorted(set(range(25)) - missing)
    assert min(step.results["a"].box.overlap(true_box(step.frame)) for step in steps) > 0.85


def test_a_keyframe_past_the_end_is_named(model, monkeypatch):
    script(monkeypatch, Numbers(10))
    run = siamfda.track("numbers", keyframes({"a": {4: True, 99: True}}), model, fill=True)
    assert len(list(run.rows())) == 10 and "before frame 99" in str(run.summary)


def test_memory_does_not_grow_with_the_video(model, monkeypatch):
    def peak(count):
        source = Numbers(count)
        monkeypatch.setattr(source, "_read", lambda *_: source._frames(range(count)))
        script(monkeypatch, source)
        # The targets never have a keyframe together, so the whole video is held back.
        table = {name: dict.fromkeys(range(first, count, 100), True) for name, first in (("a", 0), ("b", 50))}
        run = siamfda.track("numbers", keyframes(table), model, fill=True)
        tracemalloc.start()
        try:
            assert sum(len(step.results) for step in run) == 2 * count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(2000) - peak(200) < 100 * 1800  # bytes; one held result would take 400


def test_the_backward_pass_covers_what_the_forward_one_loses(model):
    """After a cut, the beetle is elsewhere."""
    indices = [*range(8), *range(90, 98)]
    write_video("cut.mp4", [SCENE.frame(index) for index in indices])
    table = {"beetle": {0: SCENE.box(0), 15: SCENE.box(97)}}
    run = siamfda.track("cut.mp4", table, model, fill=True, recover=False, outputs="drawn.mp4")
    steps = list(run)
    overlaps = iou([step.results["beetle"].box for step in steps], [SCENE.box(index) for index in indices])
    assert np.delete(overlaps, range(6, 10)).min() > 0.6
    assert count_frames(Path("drawn.mp4")) == 16 and "the passes disagree" in str(run.summary)
    assert np.abs(steps[9].image.astype(int) - SCENE.frame(91)).mean() < 3
