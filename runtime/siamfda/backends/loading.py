"""Which backends to try for a request, and loading one so that it is never trusted unchecked."""

import importlib
import logging
import re
from dataclasses import replace

from siamfda.backends.base import BACKENDS, MAX_TARGETS, PRECISIONS, Backend, Request
from siamfda.backends.verify import MismatchError, verify
from siamfda.errors import BackendError, DeviceError, InputError, NotInstalledError, NotOfferedError
from siamfda.plan import Plan

log = logging.getLogger(__name__)


def candidates(
    backend: str, device: str, precision: str, threads: int | None, max_batch: int
) -> list[tuple[str, Request]]:
    for kind, value, known in (("backend", backend, BACKENDS), ("precision", precision, PRECISIONS)):
        if value not in ("auto", *known):
            raise InputError(f"there is no {kind} {value!r}; choose from auto, {', '.join(known)}")
    if not (named := re.fullmatch(r"auto|cpu|cuda(?::(\d{1,4}))?", str(device))):
        raise InputError(f"there is no device {device!r}; choose auto, cpu, cuda or cuda:N")
    if (threads is not None and threads < 1) or not 1 <= max_batch <= MAX_TARGETS:
        raise InputError(f"threads must be 1 or more, and max_batch from 1 to {MAX_TARGETS}")
    places: list[tuple[str, int | None]] = (
        [] if device == "cpu" else [(name, int(named[1] or 0)) for name in BACKENDS]
    )
    if device in ("auto", "cpu"):
        places.append(("onnxruntime", None))
    chosen = [
        (name, Request(gpu, precision, threads, max_batch))
        for name, gpu in places
        if backend in ("auto", name)
    ]
    if not chosen:
        raise BackendError(f"the {backend} backend needs a GPU; drop --device cpu, or choose onnxruntime")
    return chosen


def load(name: str, plan: Plan, request: Request) -> Backend:
    if request.precision == "int8" and not plan.ranges:
        raise NotOfferedError("this plan has no INT8 calibration; export it with --int8 --calibrate VIDEO")
    try:
        if name != "onnxruntime":  # first, since their libraries are slow to import for nothing
            importlib.import_module("siamfda.cuda.device").gpu_count()
        backend: Backend = importlib.import_module(f"siamfda.backends.{name}.backend").load(plan, request)
    except ImportError as error:
        raise NotInstalledError(
            f"the {name} backend is not installed ({error}); in the checkout, run: pip install '.[{name}]'"
        ) from None
    try:
        verify(backend, plan)
    except (MismatchError, DeviceError) as error:
        backend.close()
        if request.precision != "auto" or backend.precision == "fp32":
            raise BackendError(f"{name} failed its check: {error}") from error
        log.warning("using fp32, because %s", error)
        return load(name, plan, replace(request, precision="fp32"))
    return backend
