"""The SiamFDA visual tracker: given a box in one frame, follow that object through a video."""

import importlib
from typing import TYPE_CHECKING

from siamfda._util.version import __version__
from siamfda.errors import BackendError, DeviceError, InputError, OutOfMemoryError, PlanError, SiamFDAError

if TYPE_CHECKING:
    from siamfda.adapters.supervision import from_detections, to_detections
    from siamfda.boxes import Box
    from siamfda.jobs.run import Run, track
    from siamfda.jobs.step import Step
    from siamfda.model import Model
    from siamfda.results import Result
    from siamfda.settings import Rules, Settings
    from siamfda.tracker import MultiTracker, Tracker, update_together

# These are imported when first used, so that a command starts without the libraries that it does not need.
_MODULES = {
    "Box": "boxes",
    "Model": "model",
    "MultiTracker": "tracker",
    "Result": "results",
    "Run": "jobs.run",
    "Rules": "settings",
    "Settings": "settings",
    "Step": "jobs.step",
    "Tracker": "tracker",
    "track": "jobs.run",
    "from_detections": "adapters.supervision",
    "to_detections": "adapters.supervision",
    "update_together": "tracker",
}

__all__ = [
    "BackendError",
    "Box",
    "DeviceError",
    "InputError",
    "Model",
    "MultiTracker",
    "OutOfMemoryError",
    "PlanError",
    "Result",
    "Rules",
    "Run",
    "Settings",
    "SiamFDAError",
    "Step",
    "Tracker",
    "__version__",
    "from_detections",
    "to_detections",
    "track",
    "update_together",
]


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'siamfda' has no attribute {name!r}")
    return getattr(importlib.import_module(f"siamfda.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
