"""siamfda.track."""

import gc
import subprocess
import sys
import threading
from pathlib import Path

import cv2
import numpy as np
import pytest

import siamfda
from siamfda.cli.run import main
from siamfda.video.source import TimedFrame
from tests.helpers import SCENE, box_text, count_frames, iou, read_rows, write_clip

BOX = tuple(round(value, 2) for value in SCENE.box(0))


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("clip") / "clip.mp4")


def our_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("siamfda")]


def test_steps_rows_and_files_are_the_commands(clip):
    run = siamfda.track(clip, BOX, start=0, end="0.2s", device="cpu")
    summary = run.save("saved.csv", Path("saved.mp4"))
    assert main([str(clip), "--box", box_text(BOX), "--end", "5", "--device", "cpu", "-o", "o.csv"]) == 0
    assert Path("saved.csv").read_text() == Path("o.csv").read_text()
    assert summary.frames == summary.targets["1"].tracked == count_frames("saved.mp4") == 6
    assert [{key: str(cell) for key, cell in row.items()} for row in run.rows()] == read_rows(Path("o.csv"))


@pytest.mark.parametrize(
    ("boxes", "names"),
    [
        (None, ["1"]),
        (np.array(BOX), ["1"]),
        (np.array([BOX, BOX]), ["1", "2"]),
        ({7: BOX, ("a", 1): BOX}, [7, ("a", 1)]),
        ({"a": {0: BOX}}, ["a"]),
        (Path("table.csv"), ["a"]),
    ],
)
def test_every_way_to_give_boxes(clip, model, boxes, names):
    Path("table.csv").write_text(f"frame,name,x,y,w,h\n0,a,{box_text(BOX)}")
    *_, last = siamfda.track(clip, boxes, model, end=1, outputs=["o.jsonl", "o.cvat.xml"])
    assert (last.frame, last.time, list(last.results)) == (1, pytest.approx(0.04), names)
    assert iou(last.results[names[0]].box, SCENE.box(1)) > 0.7


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ({"boxes": (1, 2, 3)}, "four numbers"),
        ({"boxes": 5}, "four numbers"),
        ({"boxes": (0.1, 0.2, 0.3, 0.4)}, "fractions"),
        ({"boxes": []}, "no box"),
        ({"boxes": {1: BOX, "1": BOX}}, "read the same"),
        ({"boxes": {"a": {-1: BOX}}}, "from 0"),
        ({"start": 2.5}, "2.5s"),
        ({"draw": "circles"}, "cannot draw"),
        ({"follow": (640,)}, "width and a height"),
        ({"fps": 0}, "above zero"),
        ({"source": [np.zeros(3)]}, "MultiTracker"),
    ],
)
def test_a_bad_argument_is_refused_at_the_call(arguments, phrase):
    with pytest.raises(siamfda.InputError, match=phrase):
        siamfda.track(**{"source": "none.mp4", "boxes": BOX} | arguments)


def test_nothing_is_opened_before_the_loop_and_no_secret_is_shown():
    run = siamfda.track("rtsp:/me:SECRET@127.0.0.1/a", BOX, "none.plan")
    with pytest.raises(siamfda.InputError, match="no video") as error:
        next(iter(run))
    assert "SECRET" not in repr(run) + str(error.value)


@pytest.mark.parametrize("fill", [False, True])
def test_leaving_the_loop_closes_the_source_and_the_outputs(clip, model, fill):
    before, run = our_threads(), siamfda.track(clip, BOX, model, outputs="o.mp4", fill=fill, smooth=fill)
    gc.disable()
    try:
        for step in run:
            if step.frame == 1:
                assert len(our_threads()) > len(before)
                break
        assert our_threads() == before and count_frames("o.mp4") == 2
        with run:
            held = iter(run)
            next(held)
        assert our_threads() == before and list(held) == []
    finally:
        gc.enable()


def test_a_loop_that_is_left_open_is_finished_at_exit(clip):
    program = f"import siamfda; steps = iter(siamfda.track({str(clip)!r}, outputs='o.mp4')); next(steps)"
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60)
    assert count_frames("o.mp4") == 1


def test_kept_steps_hold_no_frames_but_can_still_show_them(clip, model):
    def frames_in_memory():
        return sum(type(thing) is TimedFrame for thing in gc.get_objects())

    gc.collect()
    before, steps = frames_in_memory(), list(siamfda.track(clip, BOX, model))
    assert frames_in_memory() <= before
    for number in (9, 10, 2):
        errors = [np.abs(steps[number].image.astype(int) - SCENE.frame(n)).mean() for n in range(12)]
        assert np.argmin(errors) == number
    shown = cv2.imdecode(np.frombuffer(steps[2]._repr_jpeg_(), np.uint8), cv2.IMREAD_COLOR)
    assert 0 < (np.abs(shown.astype(int) - steps[2].image).max(2) > 60).mean() < 0.02


def test_a_progress_bar_shows_only_when_asked_for(clip, model, capfd):
    list(siamfda.track(clip, BOX, model, end=1))
    assert capfd.readouterr() == ("", "")
    list(siamfda.track(clip, BOX, model, end=1, progress=True))
    assert "frames" in capfd.readouterr().err


def test_saving_never_replaces_the_source(clip, model):
    with pytest.raises(siamfda.InputError, match="would overwrite the input"):
        siamfda.track(clip, BOX, model).save(clip)
