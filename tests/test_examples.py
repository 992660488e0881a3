"""The examples. Those of release 0.1.0 must run unchanged, so one that is edited leaves a copy behind."""

import hashlib
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from siamfda_export.cli import main as export
from tests.helpers import DATA, ROOT, iou

CLIP = ROOT / "samples/beetle.mp4"
TRUTH = np.loadtxt(CLIP.with_suffix(".txt"), delimiter=",")
RELEASED = {  # the start of each one's SHA-256
    "examples/opencv_loop.py": "9bb393ea0aa7",
    "examples/from_detector.py": "e38bfbc79056",
    "examples/gpu_frames.py": "341a8d7869b4",
    "tests/data/released_examples/plain_onnxruntime.py": "e7e6c040379d",
}
needs_gpu = pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="needs a GPU")


def assert_follows_the_beetle(script):
    arguments = [sys.executable, script, CLIP, ",".join(map(str, TRUTH[0]))]
    lines = subprocess.run(arguments, capture_output=True, text=True, check=True).stdout.splitlines()
    boxes = np.array([line.split()[-4:] for line in lines], float)
    assert len(boxes) >= len(TRUTH) - 1 and iou(boxes, TRUTH[-len(boxes) :]).mean() > 0.6


@pytest.mark.parametrize(
    "name",
    [
        "one_call",
        "opencv_loop",
        "from_detector",
        "plain_onnxruntime",
        pytest.param("gpu_frames", marks=needs_gpu),
    ],
)
def test_an_example_follows_the_beetle(name):
    if name == "plain_onnxruntime":
        assert export(["--fp16", "--device", "cpu"]) == 0
    assert_follows_the_beetle(ROOT / f"examples/{name}.py")


def test_the_released_onnx_example_runs_a_model_of_its_own_crop_size():
    assert export(["--weights", str(DATA / "lite-0.1.0.plan"), "--fp16", "--device", "cpu"]) == 0
    assert_follows_the_beetle(DATA / "released_examples/plain_onnxruntime.py")


@pytest.mark.parametrize("path", RELEASED)
def test_a_released_example_is_unchanged(path):
    assert hashlib.sha256((ROOT / path).read_text().encode()).hexdigest().startswith(RELEASED[path])


def test_the_api_page_runs_from_top_to_bottom():
    Path("samples").symlink_to(ROOT / "samples")
    names = {}
    for program in re.findall(r"```python\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.DOTALL):
        exec(program, names)
    assert len(names["rows"]) == names["summary"].frames == 31 and list(names["boxes"]) == ["beetle"]
    assert names["results"] == names["targets"].update(names["third"])
