import csv
import socket
import subprocess
import sys
import sysconfig
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from siamfda.boxes import overlaps
from siamfda.check.scene import Scene

ROOT = Path(__file__).parents[1]
DATA = ROOT / "tests/data"
SEQUENCES = ROOT.parent / "shared/sequences"
SCENE = Scene()
needs_sequences = pytest.mark.skipif(not SEQUENCES.is_dir(), reason="../shared/sequences is absent")
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


def assert_maps(maps, expected, precision="fp32"):
    """`cls` and `loc`. The limits are the tests' own, so that loosening the product's cannot hide a fault."""
    limits = {"fp32": (1e-3, 1e-3), "fp16": (0.06, 0.015), "int8": (0.25, 0.15)}[precision]
    for values, reference, limit in zip(list(maps)[:2], list(expected)[:2], limits, strict=True):
        assert values.shape == reference.shape
        assert np.linalg.norm(values - reference) < limit * np.linalg.norm(reference)


def iou(first, second):
    return overlaps(np.array(first, float), np.array(second, float))


def box_text(box):
    return ",".join(f"{value:.2f}" for value in box)


def planar(crops):
    return crops.transpose(0, 3, 1, 2).astype(np.float32, order="C")


def command(name, *arguments):
    return [str(Path(sysconfig.get_path("scripts"), name)), *map(str, arguments)]


def execute(name, *arguments, **options):
    return subprocess.run(command(name, *arguments), capture_output=True, text=True, timeout=300, **options)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def words(*arguments):
    return list(map(str, arguments))


def assert_refused(status, capfd, *phrases):
    """One line that names the cause, and a failing status."""
    error = capfd.readouterr().err
    assert status != 0
    assert len(error.splitlines()) == 1, error
    assert all(phrase in error for phrase in phrases), error


def read_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def row_boxes(rows):
    return np.array([[float(row[column]) for column in "xywh"] for row in rows])


def write_video(path, images, codec="libx264", pixels="yuv420p", milliseconds=None, muxer=None, prepare=None):
    with av.open(f"file:{path}", "w", container_options=muxer or {}) as container:
        stream = container.add_stream(
            codec, 25, {"preset": "ultrafast", "crf": "16", "g": "10"} if codec == "libx264" else {}
        )
        stream.codec_context.height, stream.codec_context.width = images[0].shape[:2]
        stream.codec_context.pix_fmt, stream.codec_context.time_base = pixels, Fraction(1, 1000)
        conversion = (prepare and prepare(stream)) or {}
        for index, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "bgr24").reformat(
                format=pixels, **conversion
            )
            frame.pts, frame.time_base = (
                (milliseconds[index] if milliseconds else 40 * index),
                Fraction(1, 1000),
            )
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def write_clip(path, count=12, first=0, **options):
    """A video of the beetle, with its ground truth beside it."""
    indices = range(first, first + count)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".txt").write_text("".join(box_text(SCENE.box(index)) + "\n" for index in indices))
    return write_video(path, [SCENE.frame(index) for index in indices], **options)


def count_frames(path):
    with av.open(str(path)) as container:
        return sum(1 for _ in container.decode(video=0))
