"""Loading the best setup that works.

Whatever fails, and at whichever step, there is one way down: from the fused form to the plainer one,
from a low precision to FP32, then the same again without features, and then to the next backend.
What the caller names is never swapped.
"""

import importlib
import logging
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from siamfda._util.cache import delete_entries, make_key, read_entry, write_entry
from siamfda.backends.base import BACKENDS, MAX_TARGETS, PRECISIONS, Backend, Offer, Setup
from siamfda.backends.precision import bf16_wins_on_cpu, precisions_to_try
from siamfda.backends.registry import REGISTRY, Registered
from siamfda.backends.verify import verify
from siamfda.cuda.presence import require_driver
from siamfda.errors import (
    BackendError,
    BuildError,
    DeviceError,
    InputError,
    NotInstalledError,
    NotOfferedError,
    OutOfMemoryError,
    SiamFDAError,
)
from siamfda.plan import Plan

log = logging.getLogger(__name__)
FAILED_BUILD = "failed-build"  # the label of their entries in the cache


@dataclass(frozen=True)
class Request:
    """What the caller asked for."""

    backend: str = "auto"
    device: str = "auto"
    precision: str = "auto"
    threads: int | None = None
    max_batch: int = 32

    def __post_init__(self) -> None:
        for kind, value, known in (
            ("backend", self.backend, BACKENDS),
            ("precision", self.precision, PRECISIONS),
        ):
            if value not in ("auto", *known):
                raise InputError(f"there is no {kind} {value!r}; choose from auto, {', '.join(known)}")
        if not re.fullmatch(r"auto|cpu|cuda(:\d{1,4})?", self.device):
            raise InputError(f"there is no device {self.device!r}; choose auto, cpu, cuda or cuda:N")
        if (self.threads is not None and self.threads < 1) or not 1 <= self.max_batch <= MAX_TARGETS:
            raise InputError(f"threads must be 1 or more, and max_batch from 1 to {MAX_TARGETS}")

    @property
    def gpu(self) -> int:
        """The GPU's index, for the backends that run on one."""
        return int(self.device.partition(":")[2] or 0)

    def allows(self, entry: Registered) -> bool:
        on_device = self.device == "auto" or entry.on_gpu == self.device.startswith("cuda")
        return on_device and self.backend in ("auto", entry.name)


@contextmanager
def _as_our_errors(entry: Registered) -> Iterator[None]:
    """Libraries that cannot load or start raise anything, and none of it may end the search."""
    try:
        yield
    except SiamFDAError:
        raise
    except ImportError as error:
        target = f"'.[{entry.extra}]'" if entry.extra else "."
        raise NotInstalledError(
            f"the {entry.name} backend is not installed ({error}); in the checkout, run: pip install {target}"
        ) from None
    except MemoryError:
        raise OutOfMemoryError(f"{entry.name} ran out of memory; load with a smaller max_batch") from None
    except Exception as error:
        cause = " ".join(str(error).split())[:300] or type(error).__name__
        raise BackendError(f"{entry.name} failed ({cause}); run fda-check") from error


def find_offer(entry: Registered, request: Request) -> Offer:
    if entry.on_gpu:
        require_driver()  # first, since GPU libraries are slow to import for nothing
    with _as_our_errors(entry):
        module = importlib.import_module(f"siamfda.backends.{entry.name}.offer")
        offer: Offer = module.offer(request.gpu if entry.on_gpu else None)
    return offer


def _setups(entry: Registered, offer: Offer, plan: Plan, request: Request) -> list[Setup]:
    """One backend's, best first."""
    gpu, runner = (request.gpu, "on this GPU") if entry.on_gpu else (None, "on this CPU")
    return [
        Setup(entry.name, gpu, precision, form, features, request.threads, request.max_batch)
        for features in (True, False)  # given up last, since they change the tracks and not only the speed
        for precision in precisions_to_try(request.precision, plan, offer, f"{entry.name} {runner}")
        for form in offer.forms
    ]


def _load_setup(entry: Registered, plan: Plan, setup: Setup) -> Backend:
    """A backend that has reproduced the plan's samples."""
    with _as_our_errors(entry):
        backend: Backend = importlib.import_module(f"siamfda.backends.{entry.name}.backend").load(plan, setup)
        try:
            verify(backend, plan)
        except BaseException:
            backend.close()
            raise
    return backend


def _load_unless_it_failed(
    entry: Registered, offer: Offer, plan: Plan, setup: Setup, last_resort: bool
) -> Backend:
    """A build can take minutes to fail, so a failure is remembered. The last resort is always tried."""
    if not offer.versions:
        return _load_setup(entry, plan, setup)
    key = make_key(FAILED_BUILD, str(setup), setup.max_batch, offer.versions, plan.digest)
    if not last_resort and (cause := read_entry(key)):
        raise BuildError(f"its build failed before ({cause.decode()}); run fda-check to have it tried again")
    try:
        return _load_setup(entry, plan, setup)
    except BuildError as error:
        write_entry(key, str(error).partition(";")[0].encode())
        raise


def forget_failed_builds() -> None:
    delete_entries(FAILED_BUILD)


def _load_backend(entry: Registered, plan: Plan, request: Request, last_backend: bool) -> Backend:
    """Raises the error of the plainest setup, if none works."""
    offer = find_offer(entry, request)
    setups = _setups(entry, offer, plan, request)
    failures: list[tuple[Setup, SiamFDAError]] = []
    for setup in setups:
        try:
            backend = _load_unless_it_failed(entry, offer, plan, setup, last_backend and setup is setups[-1])
        except (NotInstalledError, OutOfMemoryError):  # a plainer setup would meet the same
            raise
        except (BackendError, DeviceError) as error:
            failures.append((setup, error))
        else:
            for failed, cause in failures:
                log.warning("passed over %s: %s", failed, cause)
            return backend
    raise failures[-1][1]


def _candidates(plan: Plan, request: Request) -> Iterator[tuple[Registered, Request]]:
    for entry in filter(request.allows, REGISTRY):
        if not entry.only_for_bf16 or request.backend != "auto" or request.precision == "bf16":
            yield entry, request
        elif request.precision == "auto" and bf16_wins_on_cpu(plan):
            yield entry, replace(request, precision="bf16")


def _most_telling(failures: list[tuple[Registered, SiamFDAError]]) -> SiamFDAError:
    """That of a backend which broke, or else of one which is there, or else of the easiest to install."""

    def rank(failure: tuple[Registered, SiamFDAError]) -> tuple[bool, ...]:
        entry, error = failure
        return isinstance(error, NotInstalledError), isinstance(error, NotOfferedError), entry.name != "cudnn"

    return min(failures, key=rank)[1]


def _report(failures: list[tuple[Registered, SiamFDAError]], backend: Backend) -> None:
    """That a library is absent is news only when a GPU stands idle for want of it."""
    gpu_idle = backend.device == "cpu" and bool(failures) and shutil.which("nvidia-smi") is not None
    news = (
        str(error)
        for entry, error in failures
        if (gpu_idle and entry.on_gpu) or not isinstance(error, NotInstalledError | NotOfferedError)
    )
    for message in dict.fromkeys(news):
        log.warning("passed over: %s", message)


def load_best(plan: Plan, request: Request) -> Backend:
    candidates = list(_candidates(plan, request))
    if not candidates:
        place = "a GPU" if request.device == "cpu" else "the CPU"
        raise BackendError(f"the {request.backend} backend runs only on {place}; drop --device or --backend")
    failures: list[tuple[Registered, SiamFDAError]] = []
    for entry, narrowed in candidates:
        try:
            backend = _load_backend(entry, plan, narrowed, last_backend=entry is candidates[-1][0])
        except (BackendError, DeviceError) as error:
            failures.append((entry, error))
        else:
            _report(failures, backend)
            return backend
    raise _most_telling(failures)
