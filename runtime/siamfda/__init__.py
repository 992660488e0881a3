"""The SiamFDA visual tracker: given a box in one frame, follow that object through a video."""

from siamfda.boxes import Box
from siamfda.errors import BackendError, DeviceError, InputError, OutOfMemoryError, PlanError, SiamFDAError
from siamfda.model import Model
from siamfda.results import Result
from siamfda.settings import Settings
from siamfda.tracker import MultiTracker, Tracker, update_together

__version__ = "0.1.0"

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
