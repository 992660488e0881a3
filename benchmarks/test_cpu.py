"""Frame in to box out, through the Python API, on the CPU."""

import cv2
import pytest

import siamfda
from benchmarks.plain import PlainOnnxBackend, TorchBackend
from benchmarks.workloads import SIZES, beetles, clip, following, held_steady, lost


@pytest.fixture(scope="module")
def lite():
    with siamfda.Model(device="cpu") as model:
        yield model


def opencv_trackers(folder):
    if hasattr(cv2, "TrackerCSRT_create"):  # in opencv-contrib-python-headless
        yield "OpenCV CSRT", cv2.TrackerCSRT_create()
    if folder:
        nano, vit = cv2.TrackerNano_Params(), cv2.TrackerVit_Params()
        nano.backbone, nano.neckhead = (
            str(folder / f"nanotrack_{part}_sim.onnx") for part in ("backbone", "head")
        )
        vit.net = str(folder / "vitTracker.onnx")
        yield "OpenCV Vit", cv2.TrackerVit_create(vit)
        yield "OpenCV Nano", cv2.TrackerNano_create(nano)


@pytest.mark.parametrize("size", SIZES)
def test_lite(side_by_side, request, lite, size):
    trackers = dict(opencv_trackers(request.config.getoption("peers")))
    trackers["siamfda, fp32"] = siamfda.Tracker(device="cpu", precision="fp32")
    trackers[f"siamfda by default, {lite.backend.precision}"] = siamfda.Tracker(lite)
    side_by_side(f"Lite, CPU, {size}", {name: following(t, size) for name, t in trackers.items()}, 16, 40)


@pytest.mark.filterwarnings("ignore")
def test_paper(side_by_side, paper):
    network, plan = paper
    peers = {
        "plain ONNX export": PlainOnnxBackend(network, cv2.getNumberOfCPUs()),
        "plain PyTorch": TorchBackend(network),
    }
    steps = {
        name: held_steady(siamfda.Model(plan, backend=peer), preset="published")
        for name, peer in peers.items()
    }
    steps["siamfda"] = held_steady(siamfda.Model(plan, device="cpu", precision="fp32"))
    side_by_side("paper's model, CPU, FP32, 1080p", steps, 12, 5)


@pytest.mark.parametrize("targets", [1, 8, 32])
def test_targets(timed, lite, targets):
    timed("Lite, CPU, 1080p: other work", f"{targets} targets", held_steady(lite, targets), 100)


def test_a_lost_target(timed, lite):
    timed("Lite, CPU, 1080p: other work", "a lost target", lost(lite), 200)


def test_eight_lost_targets(side_by_side, lite):
    steps = {"8 lost": beetles(lite, 8, visible=False), "siamfda, 8 tracked": beetles(lite, 8)}
    side_by_side("Lite, CPU, 1080p: lost against tracked", steps, 5, 25)


def test_init(timed, lite):
    (frames, box), tracker = clip("1080p"), siamfda.Tracker(lite)
    timed("Lite, CPU, 1080p: other work", "init", lambda: tracker.init(frames[0], box), 100)


def test_load(timed):
    timed("Lite, CPU, 1080p: other work", "load", lambda: siamfda.Model(device="cpu").close(), 10)
