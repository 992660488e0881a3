"""When the narrow window is enough, and when the wide one is searched."""

from dataclasses import replace

import numpy as np
import pytest

import siamfda
from siamfda.backends.base import Maps
from siamfda.tracking.recovery import WINDOWS_A_FRAME
from tests.helpers import iou
from tests.tracking.clips import FAR, HOME, TWIN, moving, picture, run


@pytest.fixture
def searched(model, monkeypatch):
    """The size of each window that the model is given."""
    sizes, search = [], model.search

    def noted(windows, templates, narrow):
        sizes.extend(["narrow" if narrow else "wide"] * len(windows))
        return search(windows, templates, narrow)

    monkeypatch.setattr(model, "search", noted)
    return sizes


def test_a_target_in_plain_view_takes_one_narrow_window_a_frame(model, searched):
    results = run(model, [picture(moving(step)) for step in range(13)])
    assert searched == ["wide"] + ["narrow"] * 12
    assert min(iou([result.box for result in results], [moving(step) for step in range(1, 13)])) > 0.8


@pytest.mark.parametrize("jump", [50, 60, 50j, -55j])
def test_a_jump_to_the_narrow_windows_edge_is_found_in_the_same_frame(model, searched, jump):
    last = run(model, [picture(HOME)] * 4 + [picture(HOME.moved(jump))])[-1]
    assert searched[-2:] == ["narrow", "wide"]
    assert last.found and iou(last.box, HOME.moved(jump)) > 0.8


def test_a_look_alike_that_shows_at_the_edge_is_followed_in_the_wide_window(model, searched):
    frames = [picture(HOME, HOME.moved(150 - 6 * step)) for step in range(16)]
    assert all(iou(result.box, HOME) > 0.7 for result in run(model, frames))
    assert searched[1:6] == ["narrow"] * 5 and searched[-1] == "wide"


@pytest.mark.parametrize(
    ("scores", "edges", "expected"),
    [
        ([0.8, 0.66, 0.54, 0.45, 0.45], [0] * 5, "n n n n n"),
        ([0.8, 0.5, 0.5, 0.5, 0.5], [0] * 5, "n nw n n n"),
        ([0.8, 0.35, 0.35, 0.8, 0.8], [0] * 5, "n nw w w n"),
        ([0.8] * 5, [0, 0.15, 0.15, 0.17, 0.28], "n nw n n nw"),
        ([0.8] * 5, [0, 0.05, 0.1, 0.15, 0.2], "n n nw n nw"),
        ([0.8] * 5, [0, 0.15, 0, 0.15, 0.15], "n nw n nw n"),
    ],
    ids=["slow fall", "sudden fall", "weak", "edge", "slow rise at the edge", "return to the edge"],
)
def test_a_change_for_the_worse_is_checked_in_the_wide_window_once(
    model, monkeypatch, scores, edges, expected
):
    def search(windows, templates, narrow):
        sizes.append("n" if narrow else "w")
        side = 9 if narrow else 13
        cells = np.full((1, 1, side, side), 0.001, "f")
        cells[0, 0, side // 2, [side // 2, side // 2 + 4]] += score, edge
        return Maps(np.log(cells / (1 - cells)), np.full((1, 4, side, side), 30, "f"))

    monkeypatch.setattr(model, "search", search)
    tracker, frame, sizes, score, edge = siamfda.Tracker(model), picture(HOME), [], 0.8, 0
    tracker.init(frame, HOME)
    sizes.clear()
    for score, edge in zip(scores, edges, strict=True):  # noqa: B007
        assert tracker.update(frame)[0]
        sizes.append(" ")
    assert "".join(sizes).strip() == expected


def test_only_the_lost_target_whose_turn_it_is_takes_wide_windows(model, searched):
    tracker = siamfda.MultiTracker(model)
    for name, box in enumerate((HOME, FAR, TWIN)):
        tracker.add(name, picture(HOME, FAR, TWIN), box)
    for _ in range(25):
        searched.clear()
        results = tracker.update(picture())
    assert {result.status for result in results.values()} == {"lost"}
    assert sorted(searched[:3]) == ["narrow", "narrow", "wide"] and len(searched) == 3 + WINDOWS_A_FRAME


def test_a_backend_without_narrow_crops_tracks_as_a_plan_without_them(model, monkeypatch):
    frames = [picture(moving(step)) for step in range(6)] + [picture()] * 14
    plan = replace(model.plan, geometry=replace(model.geometry, narrow_size=0), narrow_maps=())
    expected = run(siamfda.Model(plan, device="cpu"), frames)
    assert expected != run(model, frames)
    monkeypatch.setattr(type(model.backend), "runs_narrow", False)
    assert run(siamfda.Model(device="cpu"), frames) == expected
