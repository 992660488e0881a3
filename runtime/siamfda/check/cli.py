"""fda-check: try every kernel and backend on generated inputs, go on after a failure, and print one table."""

import argparse
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import NamedTuple

import numpy as np

from siamfda.backends.base import BACKENDS, PRECISIONS
from siamfda.backends.verify import MismatchError, verify
from siamfda.choice import overlaps
from siamfda.command import Parser, describe
from siamfda.errors import NotInstalledError, NotOfferedError
from siamfda.model import Model
from siamfda.plan import Plan, read_plan
from siamfda.synthetic import Scene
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
        from siamfda.check.kernels import TOLERANCES, crop_error, kernel_errors
        from siamfda.gpu.device import Device
        from siamfda.gpu.kernels import Kernels
    except ImportError:
        raise NotInstalledError(
            "cuda-bindings is not installed; in the checkout, run: pip install '.[cudnn]'"
        ) from None
    with closing(Device(gpu)) as device, device.current():
        kernels = Kernels(device, dtype)
        errors, levels = kernel_errors(kernels), crop_error(kernels)
    wrong = {name: error for name, error in errors.items() if error > TOLERANCES[np.dtype(dtype).name]}
    if wrong or levels > 1:
        raise MismatchError(f"wrong results: {wrong}; the crop is off by {levels:g} grey levels")
    return f"{len(errors) + 1} kernels on {device.name}, error {max(errors.values()):.1e}"


def _backend(plan: Plan, tracks: bool, frames: int, **options: str) -> str:
    with Model(plan, max_batch=BATCH, threads=None, **options) as model:
        error, scene, tracker = verify(model.backend, plan), Scene(), MultiTracker(model, recover=False)
        seconds, ious = [], []
        tracker.add(0, scene.frame(0), scene.box(0))
        for index in range(1, frames + 1):
            frame, began = scene.frame(index), time.perf_counter()
            box = tracker.update(frame)[0].box
            seconds.append(time.perf_counter() - began)
            ious.append(overlaps(np.array(box), np.array(scene.box(index))))
        if tracks and not np.mean(ious) >= MIN_OVERLAP:
            raise MismatchError(f"it lost the clip's target (IoU {np.mean(ious):.2f})")
        overlap = f", IoU {np.mean(ious):.2f}" if tracks else ""
        backend = model.backend
        return f"{1000 * statistics.median(seconds):.2f} ms a frame, error {error:.1e}{overlap}; {backend.form}, {backend.device}"


def _rows(options: argparse.Namespace) -> Iterator[Row]:
    plan, gpu = read_plan(options.engine), f"cuda:{options.gpu}"
    for dtype in (np.float32, np.float16):
        yield _attempt(f"kernels {dtype.__name__}", partial(_kernels, options.gpu, dtype))
    for backend, device in [("onnxruntime", "cpu"), *((backend, gpu) for backend in BACKENDS)]:
        for precision in PRECISIONS:
            check = partial(
                _backend,
                plan,
                not options.engine,
                options.frames,
                backend=backend,
                device=device,
                precision=precision,
            )
            row = _attempt(f"{backend} {device} {precision}", check)
            if row.verdict != "absent" or precision == "fp32":  # a precision that it never offers is no news
                yield row
            if row.verdict == "absent" and precision == "fp32":
                break


def _check(options: argparse.Namespace) -> int:
    rows = list(_rows(options))
    width = max(len(row.subject) for row in rows)
    print("\n".join(f"{row.subject:{width}}  {row.verdict:6}  {row.detail}" for row in rows))
    return int(any(row.verdict == "FAILED" for row in rows))


def main(argv: list[str] | None = None) -> int:
    parser = Parser(
        "fda-check", description="Report which backends work here, why others do not, and what to install."
    )
    parser.add_argument("--engine", metavar="PLAN", help="check this plan (default: the bundled Lite model)")
    parser.add_argument("--gpu", type=int, default=0, help="the index of the GPU to check")
    parser.add_argument(
        "--frames", type=int, default=FRAMES, choices=range(1, 1001), metavar="N", help="to track and time"
    )
    return parser.run(_check, argv)
