"""fda-run on one source."""

import json
import os
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import cv2
import numpy as np
import pytest

import siamfda
from siamfda._util.files import write_outputs
from siamfda.cli.run import main
from siamfda.video.opening import open_source
from tests.helpers import (
    SCENE,
    SEQUENCES,
    assert_refused,
    box_text,
    command,
    count_frames,
    execute,
    iou,
    needs_sequences,
    posix_only,
    read_rows,
    row_boxes,
    words,
    write_clip,
    write_video,
)

FIRST = box_text(SCENE.box(0))


@pytest.fixture
def clip():
    return write_clip(Path("clip.mp4"))


@pytest.fixture(scope="module")
def long_clip(tmp_path_factory):
    images = [cv2.resize(SCENE.frame(index), None, fx=0.5, fy=0.5) for index in range(50)]
    path = write_video(tmp_path_factory.mktemp("long") / "long.mp4", (images + images[::-1]) * 40)
    path.with_suffix(".txt").write_text(box_text(np.array(SCENE.box(0)) / 2))
    return path


def test_every_format_holds_the_same_track(capfd):
    milliseconds = [0, 40, 50, 200, 240, 900]
    clip = write_clip(Path("clip.mp4"), 6, milliseconds=milliseconds)
    outputs = [
        word for name in ("o.txt", "o.csv", "o.jsonl", "o.mot.txt", "o.mp4") for word in ("--output", name)
    ]
    assert main([str(clip), *outputs, "--score-map"]) == 0
    summary = capfd.readouterr().err
    assert all(word in summary for word in ("SiamFDA-Lite", "fps", "first box from clip.txt"))
    rows, boxes = read_rows(Path("o.csv")), np.loadtxt("o.txt", delimiter=",")
    assert iou(boxes, [SCENE.box(index) for index in range(6)]).min() > 0.7 and box_text(boxes[0]) == FIRST
    assert np.array_equal(row_boxes(rows), boxes)
    assert [
        {key: str(value) for key, value in json.loads(line).items()}
        for line in Path("o.jsonl").read_text().splitlines()
    ] == rows
    mot = np.loadtxt("o.mot.txt", delimiter=",")
    assert mot[:, :2].tolist() == [[frame, 1] for frame in range(1, 7)] and np.allclose(
        mot[:, 2:6] - (1, 1, 0, 0), boxes, atol=0.011
    )
    for times in (
        [float(row["time"]) for row in rows],
        [timed.time for timed in open_source("o.mp4").frames()],
    ):
        assert times == pytest.approx(np.divide(milliseconds, 1000))
    assert main([str(clip)]) == 0
    assert capfd.readouterr().out == Path("o.csv").read_text()


def test_a_lost_target_has_no_coordinates():
    write_video("a.mp4", [SCENE.frame(0)] * 2 + [SCENE.ground * 0] * 14)
    assert (
        main(["a.mp4", "--box", FIRST, "-o", "o.csv", "-o", "o.txt", "-o", "o.mot.txt", "-o", "o.mp4"]) == 0
    )
    last = read_rows(Path("o.csv"))[-1]
    assert (last["status"], last["x"], last["h"]) == ("lost", "", "")
    assert [len(Path(name).read_text().splitlines()) for name in ("o.txt", "o.mot.txt")] == [16, 12]


def test_a_table_starts_restarts_and_ends_targets(clip):
    Path("b.csv").write_text(
        f"frame,name,x,y,w,h\n0,=A1,300,200,50,50\n2,b,9,9,30,30\n4,=A1,{box_text(SCENE.box(4))}\n6,b,,,,"
    )
    assert main(words(clip, "--boxes", "b.csv", "-o", "o.csv")) == 0
    rows = read_rows(Path("o.csv"))
    assert [row["frame"] for row in rows if row["target"] == "b"] == list("2345")
    assert iou(row_boxes([row for row in rows if row["target"] == "'=A1"])[-1], SCENE.box(11)) > 0.7


def test_several_boxes_and_one_left_of_the_frame(clip):
    assert main(words(clip, "--box", "-10,20,50,50", "--box", FIRST, "--end", "0", "-o", "o.csv")) == 0
    assert [(row["target"], row["x"]) for row in read_rows(Path("o.csv"))] == [("1", "-10.0"), ("2", "71.9")]


@pytest.mark.parametrize("span", [("3", "5"), ("0.12s", "0:00.2")])
def test_start_and_end_take_the_truth_of_their_own_frame(clip, span):
    assert main(words(clip, "--start", span[0], "--end", span[1], "-o", "o.csv")) == 0
    rows = read_rows(Path("o.csv"))
    assert [row["frame"] for row in rows] == list("345") and box_text(row_boxes(rows)[0]) == box_text(
        SCENE.box(3)
    )


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ("none.mp4", "no video or folder"),
        ("clip.txt", "video"),
        ("junk.mp4", "cannot open junk.mp4"),
        ("empty", "holds no images"),
        ("clip.mp4 --engine none.plan", "no plan at"),
        ("clip.mp4 --engine clip.mp4", "not a plan"),
        ("clip.mp4 --box 700,1,9,9", "outside the 640x360"),
        ("clip.mp4 --box 1,1,0,9", "no size"),
        ("clip.mp4 --box 1,1,9", "four numbers"),
        ("clip.mp4 --box 1,1,9,9 --box 2,2,9,9", "one target"),
        ("clip.mp4 --backend tensorrt --device cpu", "only on a GPU"),
        ("clip.mp4 --backend cudnn --device cuda:gpu", "cuda:gpu"),
        ("clip.mp4 --precision fp16 --device cpu", "FP16"),
        ("clip.mp4 --device gpu", "no device"),
        ("clip.mp4 --start 99", "no frame"),
        ("clip.mp4 --start 2.5", "position"),
        ("clip.mp4 -o o.avi", "format"),
        ("clip.mp4 -o none/o.csv", "cannot write"),
        ("clip.mp4 -o clip.mp4", "would overwrite the input"),
        ("clip.mp4 -o link.mp4", "would overwrite the input"),
        ("clip.mp4 --box 1,1,9,9 -o empty/../clip.txt", "would overwrite the input"),
        ("clip.mp4 -o old.txt", "would overwrite the output"),
        ("clip.mp4 --draw circles -o o.mp4", "cannot draw"),
        ("clip.mp4 --draw blur", "written video"),
        ("clip.mp4 --follow wide -o o.mp4", "width and a height"),
        ("clip.mp4 --fill --score-map", "one pass"),
        ("clip.mp4 -o junk.mp4", "did not write"),
        ("clip.mp4 --show", "window"),
    ],
)
def test_bad_input_gets_one_line_and_loses_nothing(clip, arguments, phrase, capfd, tmp_path):
    Path("junk.mp4").write_text("junk" * 99)
    write_outputs({Path("old.txt"): b"old"})
    Path("link.mp4").hardlink_to(clip)
    Path("empty").mkdir()
    before = {path: path.read_bytes() for path in tmp_path.glob("*.*")}
    assert_refused(main([*arguments.split(), "-o", "old.txt"]), capfd, phrase)
    assert {path: path.read_bytes() for path in tmp_path.glob("*.*")} == before


def test_with_no_box_and_no_display_it_saves_a_grid(capfd):
    write_video("bare.mp4", [SCENE.frame(0)])
    assert_refused(main(["bare.mp4"]), capfd, "--box", "bare.grid.png")
    assert cv2.imread("bare.grid.png").shape == (360, 640, 3)


def test_a_cut_video_keeps_its_results(capfd):
    path = write_clip(Path("a.mp4"), 40, muxer={"movflags": "faststart"})
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    status = main(["a.mp4", "-o", "o.csv", "-o", "o.mp4"])
    assert_refused(status, capfd, "cut short", f"tracked {count_frames('o.mp4')} frames")
    assert len(read_rows(Path("o.csv"))) == count_frames("o.mp4") > 10


@posix_only
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_signal_leaves_valid_results(long_clip, name):
    number = getattr(signal, name)
    with subprocess.Popen(
        command("fda-run", long_clip, "-o", "o.csv", "-o", "o.mp4"), stderr=subprocess.PIPE, text=True
    ) as run:
        while run.poll() is None and (
            not Path("o.csv").exists() or Path("o.csv").stat().st_size < (8000 if name == "SIGKILL" else 2000)
        ):
            time.sleep(0.02)
        for _ in range(2):  # as `timeout` does
            run.send_signal(number)
            time.sleep(0.005)
        error = run.stderr.read()
    rows = read_rows(Path("o.csv"))
    assert Path("o.csv").read_text().endswith("\n") and count_frames("o.mp4") >= 25
    if name != "SIGKILL":
        assert run.returncode == 128 + number and f"tracked {len(rows)} frames" in error and name in error
        assert count_frames("o.mp4") == len(rows)


@posix_only
@pytest.mark.parametrize(("output", "limit"), [("o.csv", 3000), ("o.mp4", 60_000)])
def test_a_full_disk_leaves_valid_results(long_clip, output, limit):
    import resource

    run = execute(
        "fda-run",
        long_clip,
        "-o",
        output,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert (
        run.returncode == 1
        and len(run.stderr.splitlines()) == 1
        and output in run.stderr
        and "tracked" in run.stderr
    )
    if output == "o.csv":
        assert Path(output).read_text().endswith("tracking\n")
    else:
        assert count_frames(output) >= 25


def test_a_closed_pipe_ends_quietly(long_clip):
    with subprocess.Popen(
        command("fda-run", long_clip), stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as run:
        run.stdout.readline()
        run.stdout.close()
        assert (run.stderr.read(), run.wait()) == (b"", 0)


def test_a_closed_pipe_does_not_cut_another_output(clip, monkeypatch):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as pipe:
        monkeypatch.setattr(sys, "stdout", pipe)
        assert main(words(clip, "-o", "-", "-o", "keep.csv")) == 0
    assert len(read_rows(Path("keep.csv"))) == 12


@posix_only
@pytest.mark.parametrize("module", ["numpy", "onnxruntime"])
def test_ctrl_c_while_a_library_is_imported_is_one_line(clip, module):
    program = f"""if True:
        import signal, sys
        from siamfda.cli.launch import fda_run
        def interrupt(event, arguments):
            if event == "import" and arguments[0] == {module!r}:
                signal.raise_signal(signal.SIGINT)
        sys.addaudithook(interrupt)
        sys.exit(fda_run())"""
    arguments = [sys.executable, "-c", program, clip, "--backend", "onnxruntime", "-o", "o.csv"]
    run = subprocess.run(arguments, capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (130, "fda-run: interrupted\n") and not Path("o.csv").exists()


def test_our_own_text_output_is_not_ground_truth_and_can_be_written_again(capfd):
    write_video("a.mp4", [SCENE.frame(0)] * 3)
    for _ in range(2):
        assert main(["a.mp4", "--box", FIRST, "--start", "1", "-o", "a.txt"]) == 0
    capfd.readouterr()
    assert_refused(main(["a.mp4"]), capfd, "no box was given")


def test_start_keeps_the_keyframe_before_it(clip):
    Path("b.csv").write_text(f"frame,name,x,y,w,h\n0,a,{FIRST}")
    assert main(words(clip, "--boxes", "b.csv", "--start", 10, "-o", "o.csv")) == 0
    rows = read_rows(Path("o.csv"))
    assert [row["frame"] for row in rows] == ["10", "11"] and iou(row_boxes(rows)[1], SCENE.box(11)) > 0.7


def test_keyframes_become_labels_with_their_classes(clip):
    Path("b.csv").write_text(f"frame,name,x,y,w,h,class\n2,a,{box_text(SCENE.box(2))},beetle")
    outputs = [f"-oo.{ending}" for ending in ("csv", "cvat.xml", "coco.json", "yolo.zip")]
    assert main(words(clip, "--boxes", "b.csv", "--fill", "--smooth", "--end", 4, *outputs)) == 0
    rows, coco = read_rows(Path("o.csv")), json.loads(Path("o.coco.json").read_text())
    assert iou(row_boxes(rows), [SCENE.box(index) for index in range(5)]).min() > 0.7
    assert {row["class"] for row in rows} == {one["name"] for one in coco["categories"]} == {"beetle"}
    assert len(coco["annotations"]) == 5 and 'label="beetle"' in Path("o.cvat.xml").read_text()
    assert sum(name.endswith("4.txt") for name in zipfile.ZipFile("o.yolo.zip").namelist()) == 1


def test_follow_draw_and_threshold_take_effect(clip, capfd):
    arguments = words(clip, "--end", 2, "--follow", "160x120", "--draw", "blur", "--threshold", 1)
    assert main([*arguments, "-o", "o.mp4"]) == 0
    assert "1 tracked, 2 occluded, 0 lost; review frames 1-2" in capfd.readouterr().err
    assert [timed.frame.pixels().shape for timed in open_source("o.mp4").frames()] == [(120, 160, 3)] * 3


def test_help_ends_with_two_examples_and_version_is_the_packages(capfd):
    for option in ("--help", "--version"):
        with pytest.raises(SystemExit, match="0"):
            main([option])
    *_, title, first, second, version = capfd.readouterr().out.splitlines()
    assert (title, first.split()[0], second.split()[0]) == ("examples:", "fda-run", "fda-run")
    assert version == f"siamfda {siamfda.__version__}"


@needs_sequences
def test_the_benchmarks_own_folders():
    assert main(words(SEQUENCES / "layouts/otb/Crossing", "-o", "otb.txt")) == 0
    assert Path("otb.txt").read_text().startswith("204.00,150.00,17.00,50.00\n")
    assert main(words(SEQUENCES / "layouts/vot/bag", "--end", "3", "-o", "vot.txt")) == 0
    assert iou(np.loadtxt("vot.txt", delimiter=",")[0], (312, 144, 109, 101)) > 0.95
