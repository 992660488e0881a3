"""Trying every kernel and backend on generated inputs, and going on after a failure."""

import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from siamfda._util.messages import describe
from siamfda.backends.base import BACKENDS, PRECISIONS
from siamfda.backends.verify import MismatchError, verify
from siamfda.boxes import overlaps
from siamfda.check.scene import Scene
from siamfda.errors import NotInstalledError, NotOfferedError
from siamfda.model import Model
from siamfda.plan import Plan
from siamfda.tracker import MultiTracker

FRAMES = 40
MIN_OVERLAP = 0.6
BATCH = 2  # more than one, and few enough to build in time


class Row(NamedTuple):
    subject: str
    verdict: str  # "ok", "FAILED" or "absent"
    detail: str


def _attempt(subject: str, check: Callable[[], str]) -> Row:
    print(f"checking {subject}", file=sys.stderr)
    try:
        return Row(subject, "ok", check())
    except (NotInstalledError, NotOfferedError) as error:
        return Row(subject, "absent", describe(error))
    except Exception as error:  # whatever a library raises, the other checks must still run
        return Row(subject, "FAILED", describe(error) or repr(error))


def _kernels(gpu: int, dtype: type) -> str:
    try:
        from siamfda.check.convolutions import convolution_error
        from siamfda.check.kernels import TOLERANCES, crop_error, kernel_errors
        from siamfda.cuda.device import Device
        from siamfda.cuda.kernels import Kernels
    except ImportError:
        raise NotInstalledError(
            "cuda-bindings is not installed; in the checkout, run: pip install '.[cudnn]'"
        ) from None
    with closing(Device(gpu)) as device, device.current():
        kernels = Kernels(device, dtype)
        errors, levels = kernel_errors(kernels), crop_error(kernels)
        if kernels.hopper or not kernels.launches.half:
            errors["convolution"] = convolution_error(kernels)
    wrong = {name: error for name, error in errors.items() if error > TOLERANCES[np.dtype(dtype).name]}
    if wrong or levels > 1:
        raise MismatchError(f"wrong results: {wrong}; the crop is off by {levels:g} grey levels")
    return f"{len(errors) + 1} kernels on {device.name}, error {max(errors.values()):.1e}"


def _backend(frames: int, plan: Plan, **options: Any) -> str:
    with Model(plan, max_batch=BATCH, **options) as model:
        error, scene, tracker = verify(model.backend, model.plan), Scene(), MultiTracker(model, recover=False)
        seconds, ious = [], []
        tracker.add(0, scene.frame(0), scene.box(0))
        for index in range(1, frames + 1):
            frame, began = scene.frame(index), time.perf_counter()
            box = tracker.update(frame)[0].box
            seconds.append(time.perf_counter() - began)
            ious.append(overlaps(np.array(box), np.array(scene.box(index))))
        if not np.mean(ious) >= MIN_OVERLAP:
            raise MismatchError(f"it lost the clip's target (IoU {np.mean(ious):.2f})")
        overlap = f", IoU {np.mean(ious):.2f}"
        backend, milliseconds = model.backend, 1000 * statistics.median(seconds)
        ran = f"{backend.precision}, {backend.form}, {backend.device}"
        return f"{milliseconds:.2f} ms a frame, error {error:.1e}{overlap}; {ran}"


def check_everything(plan: Plan, index: int, frames: int) -> Iterator[Row]:
    gpu = f"cuda:{index}"
    for dtype in (np.float32, np.float16):
        yield _attempt(f"kernels {dtype.__name__}", partial(_kernels, index, dtype))
    for backend, device in [("onnxruntime", "cpu"), *((backend, gpu) for backend in BACKENDS)]:
        check, subject = (
            partial(_backend, frames, backend=backend, device=device),
            f"{backend} {device}",
        )
        rows = (_attempt(f"{subject} {p}", partial(check, plan, precision=p)) for p in PRECISIONS)
        yield (first := next(rows))
        if first.verdict != "absent":
            yield from (row for row in rows if row.verdict != "absent")  # precisions that it never offers
