"""Frames to time on, and steps that track them."""

import itertools
import shutil
from functools import cache

import pytest

import siamfda
from siamfda.check.scene import Scene
from siamfda.tracking.motion import Motion
from siamfda.tracking.published import PublishedTarget

needs_gpu = pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="needs an NVIDIA GPU")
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


def beetles(model, targets, visible=True):
    """One update a call, of still beetles in a 1080p frame. Unless they stay `visible`, all are lost."""
    scene, tracker = Scene(*SIZES["1080p"]), siamfda.MultiTracker(model)
    boxes = [
        siamfda.Box(150 + 420 * (index % 4), 250 + 400 * (index // 4), 62, 46) for index in range(targets)
    ]
    first = scene.ground.copy()
    for box in boxes:
        scene.draw(first, box)
    for name, box in enumerate(boxes):
        tracker.add(name, first, box)
    frame = first if visible else scene.ground
    for _ in range(20 + 2 * targets):  # until the searches have been through their snapshots
        results = tracker.update(frame)
    assert {result.status for result in results.values()} == {"tracking" if visible else "lost"}
    return lambda: tracker.update(frame)


def lost(model):
    return beetles(model, 1, visible=False)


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
        for target, box in zip(tracker._state.tracking.targets.values(), boxes, strict=True):
            if isinstance(target, PublishedTarget):
                target.box = box
            else:
                target.motion = Motion.at(box)
        tracker.update(next(frames))

    return step
