"""Each public call of the Python API, on a small and a large frame."""

import copy
import itertools
import pickle
from dataclasses import replace

import av
import cv2
import numpy as np
import pytest

import siamfda
from benchmarks.workloads import clip
from tests.helpers import write_video

pytestmark = pytest.mark.parametrize("size", ["360p", "4K"])


@pytest.fixture(scope="module")
def model():
    with siamfda.Model(device="cpu") as loaded:
        yield loaded


def frame_kinds():
    """By name, what makes each kind of frame from BGR."""
    import torch
    from PIL import Image

    def rgb(image):
        return cv2.cvtColor(image, cv2.COLOR_BGR2RGB)

    def planes(image):
        return torch.from_numpy(rgb(image)).permute(2, 0, 1).contiguous()

    return {
        "BGR array": lambda image: image,
        "grey array": lambda image: cv2.cvtColor(image, cv2.COLOR_BGR2GRAY),
        "16-bit grey array": lambda image: cv2.cvtColor(image, cv2.COLOR_BGR2GRAY).astype(np.uint16) + 7000,
        "array with its channels reversed": lambda image: rgb(image)[..., ::-1],
        "PIL image": lambda image: Image.fromarray(rgb(image)),
        "uint8 tensor": planes,
        "float tensor": lambda image: planes(image) / 255,
        "PyAV frame, yuv420p": lambda image: av.VideoFrame.from_ndarray(image, "bgr24").reformat(
            format="yuv420p"
        ),
        "PyAV frame, nv12": lambda image: av.VideoFrame.from_ndarray(image, "bgr24").reformat(format="nv12"),
    }


def test_frame_kinds(side_by_side, model, size):
    (images, box), steps = clip(size), {}
    for name, convert in frame_kinds().items():
        tracker, frames = siamfda.Tracker(model), itertools.cycle(map(convert, images[:2]))
        tracker.init(next(frames), box)
        steps[f"siamfda, {name}"] = lambda tracker=tracker, frames=frames: tracker.update(next(frames))
    side_by_side(f"update, by the kind of frame, {size}", steps, 2, 10)


def test_trackers(side_by_side, model, size):
    (images, box), tracker = clip(size), siamfda.MultiTracker(model)
    tracker.add(0, images[0], box)
    results, state, pickled = tracker.update(images[1]), tracker.state(), pickle.dumps(tracker)
    calls = {
        "init": lambda: siamfda.Tracker(model).init(images[0], box),
        "state": tracker.state,
        "restore": lambda: siamfda.MultiTracker(model).restore(state),
        "copy": lambda: copy.copy(tracker),
        "pickle.dumps": lambda: pickle.dumps(tracker),
        "pickle.loads": lambda: pickle.loads(pickled),
        "to and from detections": lambda: siamfda.from_detections(siamfda.to_detections(results)),
    }
    side_by_side(
        f"a tracker's calls, {size}", {f"siamfda, {name}": call for name, call in calls.items()}, 1, 5
    )


def test_steps(side_by_side, model, size, tmp_path):
    images, box = clip(size)
    with siamfda.track(write_video(tmp_path / "clip.mp4", images[:2]), box, model) as run:
        step = next(steps := iter(run))
        calls = {"image": lambda: replace(step).image, "drawn": step.drawn, "rows": step.rows}
        side_by_side(
            f"a step's calls, {size}", {f"siamfda, {name}": call for name, call in calls.items()}, 1, 10
        )
        steps.close()
