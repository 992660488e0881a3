"""The SiamFDA visual tracker: given a box in one frame, follow that object through a video."""

from siamfda.choice import Box
from siamfda.errors import BackendError, DeviceError, InputError, OutOfMemoryError, PlanError, SiamFDAError
from siamfda.model import Model
from siamfda.settings import Settings
from siamfda.target import Result
from siamfda.tracker import MultiTracker, Tracker, update_together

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
    "Settings",
    "SiamFDAError",
    "Tracker",
    "update_together",
]
