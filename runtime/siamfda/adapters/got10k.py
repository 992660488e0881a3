"""For the got10k toolkit: `ExperimentOTB(root).run(Got10kTracker())`."""

from typing import Any

import numpy as np
from got10k.trackers import Tracker as ToolkitTracker

from siamfda.tracker import Tracker


class Got10kTracker(ToolkitTracker):
    """Takes `Tracker`'s arguments. Give `origin=1` for OTB, whose boxes count pixels from 1."""

    def __init__(self, *engine: Any, name: str = "SiamFDA", origin: int = 0, **options: Any) -> None:
        super().__init__(name, is_deterministic=True)
        self.tracker, self.shift = Tracker(*engine, **options), np.array([origin, origin, 0, 0])

    def init(self, image: Any, box: np.ndarray) -> None:
        self.tracker.init(image, box - self.shift)

    def update(self, image: Any) -> np.ndarray:
        return self.shift + self.tracker.update(image)[1]
