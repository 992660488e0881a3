"""Seeking in a long file and writing video, each against its yardstick, and how well blur covers a face."""

import shutil
import subprocess
from collections import deque
from contextlib import closing

import av
import numpy as np
import pytest

import siamfda
from siamfda.boxes import Box
from siamfda.check.scene import Scene
from siamfda.frames.base import ArrayFrame
from siamfda.jobs.loop import Pass, follow
from siamfda.labels.starts import Start
from siamfda.video.canvas import YuvCanvas
from siamfda.video.encoding import X264, encoder_threads
from siamfda.video.opening import open_source
from siamfda.video.privacy import Cover
from siamfda.video.reader import Reader
from siamfda.video.writer import VideoOptions, VideoWriter
from tests.helpers import SEQUENCES, needs_sequences

RATE = 30
FAR_FRAME, SPAN = 18_000, 300
LOOP = 235  # frames between key frames, which puts the far frame in the middle of two
WRITTEN_FRAMES = 90


@pytest.fixture(scope="module")
def model():
    with siamfda.Model(device="cpu") as loaded:
        yield loaded


def write_scene(path, scene, count):
    """H.264 with B-frames. The ground pans, so that the codecs have real work."""
    with av.open(str(path), "w") as container:
        options = {"preset": "superfast", "g": str(count)}
        stream = container.add_stream("libx264", RATE, options, width=scene.width, height=scene.height)
        for index in range(count):
            image = scene.draw(np.roll(scene.ground, 3 * index, 0), scene.box(index))
            planes = YuvCanvas(ArrayFrame(image)).buffer
            container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
        container.mux(stream.encode(None))
    return path


def repeat_clip(clip, path, times):
    with av.open(str(clip)) as reading, av.open(str(path), "w") as writing:
        source = reading.streams.video[0]
        stream = writing.add_stream_from_template(source)
        packets = [(bytes(one), one.pts, one.dts, one.is_keyframe) for one in reading.demux() if one.size]
        for turn in range(times):
            for content, pts, dts, is_keyframe in packets:
                packet, offset = av.Packet(content), turn * source.duration
                packet.pts, packet.dts, packet.is_keyframe = pts + offset, dts + offset, is_keyframe
                packet.stream, packet.time_base = stream, source.time_base
                writing.mux(packet)
    return path


def tracked(model, source, box, first, count):
    tracking = Pass(siamfda.MultiTracker(model, recover=False), [Start(None, "1", box)])
    with Reader(source, first, first + count - 1) as reader:
        for timed in follow(reader, tracking):
            yield timed, tracking.tracker.results


@pytest.fixture(scope="module")
def short_clip(tmp_path_factory):
    return write_scene(tmp_path_factory.mktemp("short") / "clip.mp4", Scene(), LOOP)


@pytest.mark.parametrize("ending", ["mp4", "mkv"])
def test_seeking(ending, short_clip, model, tmp_path, side_by_side, note):
    path = repeat_clip(short_clip, tmp_path / f"long.{ending}", (FAR_FRAME + SPAN) // LOOP + 2)

    def track_from(first):
        box = Scene().box(first % LOOP)
        return lambda: deque(tracked(model, open_source(str(path)), box, first, SPAN), maxlen=0)

    steps = {"siamfda, far": track_from(FAR_FRAME), "at the start": track_from(0)}
    far, near = side_by_side(f"{SPAN} frames of a long 360p {ending}", steps, 3, 1, per=SPAN).values()
    note(f"From frame {FAR_FRAME:,}, {ending} takes {far / near:.2f} times as long as from the start")


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
def test_writing(model, tmp_path, side_by_side, note):
    scene = Scene(1920, 1080)
    clip = write_scene(tmp_path / "clip.mp4", scene, WRITTEN_FRAMES)
    frames = list(open_source(str(clip)).frames())
    settings = [word for name, value in X264.items() for word in (f"-{name}", value)]
    transcode = ["ffmpeg", "-v", "error", "-y", "-i", clip, "-c:v", "libx264", *settings]
    transcode += ["-threads", str(encoder_threads()), tmp_path / "theirs.mp4"]

    def ours():
        source = open_source(str(clip))
        with closing(VideoWriter(tmp_path / "ours.mp4", source, VideoOptions())) as writer:
            for timed, results in tracked(model, source, scene.box(0), 0, WRITTEN_FRAMES):
                writer.write(timed, results)

    def theirs():
        subprocess.run(transcode, check=True)
        deque(
            follow(
                frames, Pass(siamfda.MultiTracker(model, recover=False), [Start(None, "1", scene.box(0))])
            ),
            maxlen=0,
        )

    steps = {"siamfda": ours, "ffmpeg, plus tracking": theirs}
    written, yardstick = side_by_side("writing 1080p MP4", steps, 3, 1, per=WRITTEN_FRAMES).values()
    note(f"Writing 1080p takes {written / yardstick:.2f} times as long as ffmpeg plus tracking")


@needs_sequences
def test_blur_covers_a_face(model, note):
    path = SEQUENCES / "otb15/David.mp4"
    truth = [Box(*row) for row in np.loadtxt(path.with_suffix(".txt"), delimiter=",")]
    cover, shares = Cover(), []
    for step, face in zip(siamfda.track(path, truth[0], engine=model), truth, strict=True):
        (area,) = cover.areas(step.frame, step.time, step.results)
        shares.append(area.shared_area(face) / (face.w * face.h))
    note(f"Blur covers {np.mean(shares):.2%} of David's true box, and at least {min(shares):.2%}")
    assert np.mean(shares) >= 0.99
