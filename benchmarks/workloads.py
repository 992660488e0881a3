"""Frames to time on, and the plain ways of running the paper's network that we are compared with."""

import io
import itertools
from functools import cache

import cv2
import numpy as np
import onnxruntime
import pytest
import torch

import siamfda
from siamfda.backends.base import Backend, Maps
from siamfda.check.scene import Scene

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU, and a CUDA build of torch")
SIZES = {"360p": (640, 360), "1080p": (1920, 1080), "4K": (3840, 2160)}


@cache
def clip(size):
    """Frames that play forward and back without a jump, and the first one's box."""
    scene = Scene(*SIZES[size])
    frames = [scene.frame(index) for index in range(12)]
    return frames + frames[-2:0:-1], tuple(map(round, scene.box(0)))


def following(tracker, size):
    """One update a call, for OpenCV's trackers and ours alike."""
    frames, box = clip(size)
    tracker.init(frames[0], box)
    upcoming = itertools.cycle(frames)
    return lambda: tracker.update(next(upcoming))


def lost(model):
    """One update a call, of a target that is nowhere."""
    (frames, box), tracker = clip("1080p"), siamfda.Tracker(model)
    black = np.zeros_like(frames[0])
    tracker.init(frames[0], box)
    for _ in range(20):
        tracker.update(black)
    assert tracker.result.status == "lost"
    return lambda: tracker.update(black)


def held_steady(model, targets=1, frames=None, **rules):
    """One update a call. Seeded weights track nothing, so each box is put back to keep crops realistic."""
    frames, tracker = (
        itertools.cycle(frames or clip("1080p")[0]),
        siamfda.MultiTracker(model, recover=False, **rules),
    )
    boxes = [
        siamfda.Box(200 + 190 * (index % 8), 200 + 190 * (index // 8), 120, 90) for index in range(targets)
    ]
    for name, box in enumerate(boxes):
        tracker.add(name, next(frames), box)

    def step():
        for target, box in zip(tracker._targets.values(), boxes, strict=True):
            target.box = box
        tracker.update(next(frames))

    return step


class Search(torch.nn.Module):
    """What the published tracker runs on each frame."""

    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, search, template):
        return self.network.head(list(template.chunk(3, 1)), self.network.search_features(search))


class TorchBackend(Backend):
    def __init__(self, network, device="cpu", dtype=torch.float32, compiled=False):
        self.layout = torch.channels_last if compiled else torch.contiguous_format
        self.network, self.device, self.dtype = (
            network.to(device, dtype, memory_format=self.layout),
            device,
            dtype,
        )
        self.run = (
            torch.compile(Search(network), mode="max-autotune", dynamic=False)
            if compiled
            else Search(network)
        )

    def tensor(self, windows, size):
        crops = torch.from_numpy(np.stack([window.crop(size) for window in windows])).to(self.device)
        return crops.permute(0, 3, 1, 2).to(self.dtype).contiguous(memory_format=self.layout)

    @torch.no_grad()
    def template(self, window):
        return torch.cat(self.network.template_features(self.tensor([window], 127)), 1)

    @torch.no_grad()
    def search(self, windows, kernels):
        return Maps(*(maps.cpu().numpy() for maps in self.run(self.tensor(windows, 255), torch.cat(kernels))))

    def close(self):
        pass


class PlainOnnxBackend(TorchBackend):
    """torch's own export, on ONNX Runtime with all of its optimisations."""

    def __init__(self, network):
        super().__init__(network)
        example, file = (torch.zeros(1, 3, 255, 255), torch.zeros(1, 768, 7, 7)), io.BytesIO()
        torch.onnx.export(self.run.eval(), example, file, input_names=["search", "template"], dynamo=False)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = cv2.getNumberOfCPUs()
        self.session = onnxruntime.InferenceSession(file.getvalue(), options)

    def search(self, windows, kernels):
        return Maps(
            *self.session.run(
                None, {"search": self.tensor(windows, 255).numpy(), "template": kernels[0].numpy()}
            )
        )
