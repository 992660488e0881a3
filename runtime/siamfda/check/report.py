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
from siamfda.backends.base import PRECISIONS
from siamfda.backends.loading import forget_failed_builds
from siamfda.backends.registry import REGISTRY
from siamfda.backends.verify import MismatchError, run_crops, verify
from siamfda.boxes import overlaps
from siamfda.check.scene import Scene
from siamfda.cuda.presence import require_driver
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
    require_driver()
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
        backend, milliseconds = model.backend, 1000 * statistics.median(seconds)
        maps = run_crops(backend, plan.samples.template[:1], plan.samples.search[:1])
        ran = f"{backend.form} form{', no features' if maps.features is None else ''}, {backend.device}"
        return f"{milliseconds:.2f} ms a frame, error {error:.1e}, IoU {np.mean(ious):.2f}; {ran}"


def check_everything(plan: Plan, gpu: int, frames: int) -> Iterator[Row]:
    forget_failed_builds()
    for dtype in (np.float32, np.float16):
        yield _attempt(f"kernels {dtype.__name__}", partial(_kernels, gpu, dtype))
    for entry in reversed(REGISTRY):
        device = f"cuda:{gpu}" if entry.on_gpu else "cpu"
        for precision in PRECISIONS:
            check = partial(_backend, frames, plan, backend=entry.name, device=device, precision=precision)
            row = _attempt(f"{entry.name} {device} {precision}", check)
            if row.verdict != "absent":
                yield row
            elif precision == "fp32":  # every backend that is installed runs it
                yield row
                break
