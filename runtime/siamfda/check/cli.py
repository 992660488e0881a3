"""fda-check: try every kernel and backend on generated inputs, go on after a failure, and print one table."""

import argparse
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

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
        from siamfda.check.convolutions import convolution_error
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
        if kernels.hopper or not kernels.launches.half:
            errors["convolution"] = convolution_error(kernels)
    wrong = {name: error for name, error in errors.items() if error > TOLERANCES[np.dtype(dtype).name]}
    if wrong or levels > 1:
        raise MismatchError(f"wrong results: {wrong}; the crop is off by {levels:g} grey levels")
    return f"{len(errors) + 1} kernels on {device.name}, error {max(errors.values()):.1e}"


def _backend(
    frames: int, plan: Callable[[], Plan], trained: bool, max_batch: int = BATCH, **options: Any
) -> str:
    with Model(plan(), max_batch=max_batch, **options) as model:
        error, scene, tracker = verify(model.backend, model.plan), Scene(), MultiTracker(model, recover=False)
        seconds, ious = [], []
        tracker.add(0, scene.frame(0), scene.box(0))
        for index in range(1, frames + 1):
            frame, began = scene.frame(index), time.perf_counter()
            box = tracker.update(frame)[0].box
            seconds.append(time.perf_counter() - began)
            ious.append(overlaps(np.array(box), np.array(scene.box(index))))
        if trained and not np.mean(ious) >= MIN_OVERLAP:
            raise MismatchError(f"it lost the clip's target (IoU {np.mean(ious):.2f})")
        overlap = f", IoU {np.mean(ious):.2f}" if trained else ""
        backend, milliseconds = model.backend, 1000 * statistics.median(seconds)
        ran = f"{backend.precision}, {backend.form}, {backend.device}"
        return f"{milliseconds:.2f} ms a frame, error {error:.1e}{overlap}; {ran}"


def _rows(options: argparse.Namespace, paper: Callable[[], Plan] | None) -> Iterator[Row]:
    plan, gpu = read_plan(options.engine), f"cuda:{options.gpu}"
    for dtype in (np.float32, np.float16):
        yield _attempt(f"kernels {dtype.__name__}", partial(_kernels, options.gpu, dtype))
    for backend, device in [("onnxruntime", "cpu"), *((backend, gpu) for backend in BACKENDS)]:
        check, subject = (
            partial(_backend, options.frames, backend=backend, device=device),
            f"{backend} {device}",
        )
        rows = (
            _attempt(f"{subject} {p}", partial(check, lambda: plan, True, precision=p)) for p in PRECISIONS
        )
        yield (first := next(rows))
        if first.verdict != "absent":
            yield from (row for row in rows if row.verdict != "absent")  # precisions that it never offers
            if paper and device != "cpu" and not options.engine:
                yield _attempt(f"{subject}, paper's model", partial(check, paper, False, max_batch=1))


def _check(paper: Callable[[], Plan] | None, options: argparse.Namespace) -> int:
    rows = list(_rows(options, paper))
    width = max(len(row.subject) for row in rows)
    print("\n".join(f"{row.subject:{width}}  {row.verdict:6}  {row.detail}" for row in rows))
    return int(any(row.verdict == "FAILED" for row in rows))


def main(argv: list[str] | None = None, paper: Callable[[], Plan] | None = None) -> int:
    """`paper` makes an untrained plan of the paper's model, which each GPU backend then runs as well."""
    parser = Parser(
        "fda-check", description="Report which backends work here, why others do not, and what to install."
    )
    parser.add_argument("--engine", metavar="PLAN", help="check this plan (default: the bundled Lite model)")
    parser.add_argument("--gpu", type=int, default=0, help="the index of the GPU to check")
    parser.add_argument(
        "--frames", type=int, default=FRAMES, choices=range(1, 1001), metavar="N", help="to track and time"
    )
    return parser.run(partial(_check, paper), argv)
