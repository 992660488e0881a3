import subprocess
import sys

import numpy as np
import pytest
import torch

from siamfda_export.cli import main as export
from tests.helpers import ROOT, iou

CLIP = ROOT / "samples/beetle.mp4"
TRUTH = np.loadtxt(CLIP.with_suffix(".txt"), delimiter=",")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize(
    "name", ["opencv_loop", "from_detector", "plain_onnxruntime", pytest.param("gpu_frames", marks=needs_gpu)]
)
def test_an_example_follows_the_beetle(name):
    if name == "plain_onnxruntime":
        assert export(["--fp16", "--device", "cpu"]) == 0
    arguments = [sys.executable, ROOT / f"examples/{name}.py", CLIP, ",".join(map(str, TRUTH[0]))]
    lines = subprocess.run(arguments, capture_output=True, text=True, check=True).stdout.splitlines()
    boxes = np.array([line.split()[-4:] for line in lines], float)
    assert len(boxes) >= len(TRUTH) - 1 and iou(boxes, TRUTH[-len(boxes) :]).mean() > 0.6
