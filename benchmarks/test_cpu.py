"""Frame in to box out, through the Python API, on the CPU."""

import cv2
import numpy as np
import pytest

import siamfda
from benchmarks.workloads import (
    SIZES,
    PeerModel,
    PlainOnnxBackend,
    TorchBackend,
    clip,
    following,
    held_steady,
)


@pytest.fixture(scope="module")
def lite():
    with siamfda.Model(device="cpu") as model:
        yield model


def opencv_tracker(name, folder):
    if not hasattr(cv2, f"Tracker{name}_create"):
        pytest.skip(f"this OpenCV has no {name}; it is in opencv-contrib-python-headless")
    if name == "CSRT":
        return cv2.TrackerCSRT_create()
    if folder is None:
        pytest.skip("pass --peers")
    files = (
        {"net": "vitTracker"}
        if name == "Vit"
        else {"backbone": "nanotrack_backbone_sim", "neckhead": "nanotrack_head_sim"}
    )
    parameters = getattr(cv2, f"Tracker{name}_Params")()
    for field, stem in files.items():
        setattr(parameters, field, str(folder / f"{stem}.onnx"))
    return getattr(cv2, f"Tracker{name}_create")(parameters)


@pytest.mark.parametrize("name", ["Nano", "auto", "fp32", "Vit", "CSRT"])
@pytest.mark.parametrize("size", SIZES)
def test_lite(timed, request, size, name):
    if peer := name[0].isupper():
        tracker, label = opencv_tracker(name, request.config.getoption("peers")), f"OpenCV {name}"
    else:
        tracker = siamfda.Tracker(device="cpu", precision=name)
        label = f"siamfda {name}: {tracker.model.backend.precision}"
    timed(
        f"Lite, CPU, {size}",
        label,
        following(tracker, size),
        100 if name == "CSRT" else 1000,
        peer,
        warmup=30,
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["plain PyTorch", "plain ONNX export", "siamfda"])
def test_paper(timed, paper, name):
    network, plan = paper
    if name == "siamfda":
        step = held_steady(siamfda.Model(plan, device="cpu", precision="fp32"))
    else:
        backend = TorchBackend(network) if name == "plain PyTorch" else PlainOnnxBackend(network)
        step = held_steady(PeerModel(plan, backend), preset="published")
    timed("paper's model, CPU, FP32, 1080p", name, step, 25, peer=name != "siamfda")


@pytest.mark.parametrize("targets", [1, 8, 32])
def test_targets(timed, lite, targets):
    timed("Lite, CPU, 1080p: other work", f"{targets} targets", held_steady(lite, targets), 100)


def test_a_lost_target(timed, lite):
    frames, box = clip("1080p")
    tracker, black = siamfda.Tracker(lite), np.zeros_like(frames[0])
    tracker.init(frames[0], box)
    timed("Lite, CPU, 1080p: other work", "a lost target", lambda: tracker.update(black), 200, warmup=20)
    assert tracker.result.status == "lost"


def test_init(timed, lite):
    (frames, box), tracker = clip("1080p"), siamfda.Tracker(lite)
    timed("Lite, CPU, 1080p: other work", "init", lambda: tracker.init(frames[0], box), 100)


def test_load(timed):
    timed("Lite, CPU, 1080p: other work", "load", lambda: siamfda.Model(device="cpu").close(), 10)
