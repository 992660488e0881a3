"""Turning the frames' times into counts of dropped frames."""

import math
import statistics
from dataclasses import dataclass, field

from siamfda.errors import InputError

KEPT_INTERVALS = 15


@dataclass
class Clock:
    last: float | None = None
    intervals: list[float] = field(default_factory=list)

    def dropped(self, time: float | None) -> int:
        if time is not None and not math.isfinite(time):
            raise InputError(f"the frame's time is {time}; give seconds, or None")
        last, self.last = self.last, None if time is None else float(time)
        if self.last is None or last is None or self.last <= last:
            return 0
        self.intervals = [*self.intervals[1 - KEPT_INTERVALS :], self.last - last]
        return max(round(self.intervals[-1] / statistics.median_low(self.intervals)) - 1, 0)
