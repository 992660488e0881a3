"""The commands, as users call them."""

import subprocess
import sys
import time
from functools import cache, partial
from pathlib import Path

import av
import numpy as np
import pytest

import siamfda
from benchmarks.workloads import SIZES, following, needs_gpu
from siamfda.check.scene import Scene
from siamfda.cli.run import main
from siamfda.frames.base import ArrayFrame
from siamfda.jobs.outputs import FORMATS
from siamfda.video.canvas import YuvCanvas
from siamfda.video.encoding import Encoder
from tests.helpers import ROOT, box_text, command

FRAMES = {"360p": 60, "1080p": 900, "4K": 240}
CLIPS = 16
# A child's peak counts the memory of the process that forked it, so a small one stands between.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def run(name, *arguments):
    subprocess.run(command(name, *arguments), check=True, capture_output=True)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    @cache
    def make(size, frames=None):
        """The ground pans, so that the decoder has real work."""
        scene, path = Scene(*SIZES[size]), tmp_path_factory.mktemp(size) / "clip.mp4"
        encoder = Encoder(path, 30)
        for index in range(frames or FRAMES[size]):
            image = scene.draw(np.roll(scene.ground, 3 * index, 0), scene.box(index))
            encoder.write(YuvCanvas(ArrayFrame(image)), index / 30)
        encoder.close()
        path.with_suffix(".txt").write_text(box_text(scene.box(0)))
        return path

    return make


def decode(path):
    with av.open(str(path)) as container:
        container.streams.video[0].codec_context.thread_type = "AUTO"
        for _ in container.decode(video=0):
            pass


def track(size, device):
    with siamfda.Tracker(device=device) as tracker:
        step = following(tracker, size)
        for _ in range(FRAMES[size]):
            step()


def track_file(path, device, ending):
    assert main([str(path), "--device", device, "-o", f"out.{ending}"]) == 0


@pytest.mark.parametrize("size", ["1080p", "4K"])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_a_file(side_by_side, video, device, size):
    path = video(size)
    track(size, device)  # builds any engine
    steps = {
        "siamfda: decoding alone": partial(decode, path),
        "siamfda: loading alone": lambda: siamfda.Model(device=device).close(),
        "siamfda: tracking alone": partial(track, size, device),
        "siamfda: fda-run to .csv": partial(track_file, path, device, "csv"),
    }
    side_by_side(
        f"a {size} file on {device}, a frame, load included",
        steps,
        7 if device == "cpu" else 3,
        1,
        FRAMES[size],
    )


def test_formats(side_by_side, video):
    steps = {
        f"siamfda: fda-run to .{ending}": partial(track_file, video("1080p"), "cpu", ending)
        for ending in FORMATS
    }
    side_by_side("a 1080p file on cpu, a frame, by format", steps, 2, 1, FRAMES["1080p"])


@pytest.mark.parametrize("frames", [50, 500])
def test_paths(note, video, frames):
    """What each option adds to a frame, in CPU time of all threads. It must not grow with the length."""
    path, scene = video("360p", frames), Scene(*SIZES["360p"])
    keyframes = {frame: scene.box(frame) for frame in (*range(0, frames, 100), frames - 1)}
    rows = "".join(f"{frame},beetle,{box_text(box)}\n" for frame, box in keyframes.items())
    Path("keyframes.csv").write_text("frame,name,x,y,w,h\n" + rows)

    def with_options(options):
        assert main([str(path), *f"--boxes keyframes.csv --device cpu --threads 1 {options}".split()]) == 0

    def in_python():
        siamfda.track(path, {"beetle": keyframes}, device="cpu", threads=1).save("out.csv")

    paths = {
        "to .csv": "-o out.csv",
        "--smooth": "--smooth -o out.csv",
        "--fill": "--fill -o out.csv",
        "to CVAT, COCO and YOLO": "-o out.cvat.xml -o out.coco.json -o out.yolo.zip",
        "--draw blur": "--draw blur -o out.mp4",
        "--follow 320x180": "--follow 320x180 -o out.mp4",
    }
    steps = {name: partial(with_options, options) for name, options in paths.items()}
    with_options("--end 1 -o out.csv")  # fills the cache
    seconds = {}
    for name, step in (steps | {"track() to .csv": in_python}).items():
        began = time.process_time()
        step()
        seconds[name] = time.process_time() - began
        note(f"{frames} frames of 360p, {name}: {1000 * seconds[name] / frames:.1f} ms of CPU a frame")
    assert seconds["--fill"] < 2.5 * seconds["to .csv"]


def test_start_to_first_box(timed):
    timed(
        "whole commands",
        "fda-run to its first tracked box",
        lambda: run("fda-run", ROOT / "samples/beetle.mp4", "--end", 1, "--device", "cpu"),
        5,
    )


@pytest.mark.parametrize("model", ["Lite", "paper's model"])
def test_export(timed, paper_checkpoint, model):
    weights = [] if model == "Lite" else ["--weights", paper_checkpoint]
    timed(
        "whole commands",
        f"fda-export --fp16, {model}",
        lambda: run("fda-export", "--fp16", "--device", "cpu", *weights),
        1,
        warmup=0,
    )


@pytest.mark.parametrize("together", [False, True])
def test_short_clips(timed, video, together):
    clips = [Path(f"{number}.mp4") for number in range(CLIPS)]
    for clip in clips:
        for ending in (".mp4", ".txt"):
            clip.with_suffix(ending).write_bytes(video("360p").with_suffix(ending).read_bytes())
    folders = map("out{}".format, range(9))
    batch, loop = (
        lambda: run("fda-run", *clips, "--output-dir", next(folders)),
        lambda: [run("fda-run", clip) for clip in clips],
    )
    name = "one fda-run" if together else "a loop over fda-run"
    timed(
        f"{CLIPS} clips of {FRAMES['360p']} frames",
        name,
        batch if together else loop,
        1,
        not together,
        warmup=0,
    )


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's memory counters")
@pytest.mark.parametrize("output", ["out.csv", "out.mp4"])
def test_peak_memory(note, video, output):
    arguments = command("fda-run", video("1080p"), "--device", "cpu", "--end", 100, "-o", output)
    megabytes = int(subprocess.check_output([sys.executable, "-c", PEAK, *arguments])) / 1024
    note(f"peak memory, Lite on a 1080p file to {output}: {megabytes:.0f} MB")
    assert megabytes < 400
