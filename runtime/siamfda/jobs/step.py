"""What a run gives for each frame."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from siamfda.jobs.loop import Update
from siamfda.labels.line_formats import rows
from siamfda.results import Result
from siamfda.video.drawing import Drawing, Painter
from siamfda.video.source import TimedFrame


@dataclass(frozen=True, eq=False)
class Step:
    frame: int  # from 0; numbers are missing where frames were dropped
    time: float  # seconds from the source's first frame
    results: dict[Any, Result]
    load_frame: Callable[[], TimedFrame] = field(repr=False)
    drawing: Drawing = field(repr=False)
    categories: Mapping[str, str] = field(repr=False)  # each target's class, where its table gives one
    keyframes: frozenset[str] = frozenset()  # the targets whose box here was given, not tracked
    disputed: frozenset[str] = frozenset()  # with `fill`, those about which the two passes disagree

    @cached_property
    def image(self) -> np.ndarray:
        """The frame as BGR. It is a copy, which is yours to draw on."""
        return np.array(self.load_frame().frame.pixels(), order="C")

    def drawn(self) -> np.ndarray:
        """The frame as BGR, with the results drawn on it."""
        return Painter(self.drawing).image(self.load_frame(), self.named_results())

    def rows(self) -> list[dict[str, Any]]:
        """A dictionary for each target, with the CSV's columns."""
        return rows(self.frame, self.time, self.results, self.categories)

    def named_results(self) -> dict[str, Result]:
        """The results with their names as text. In Python, a name may also be a number or a tuple."""
        return {str(name): result for name, result in self.results.items()}

    def _repr_jpeg_(self) -> bytes:
        """What a notebook shows."""
        return cv2.imencode(".jpg", self.drawn())[1].tobytes()


# What a job in progress yields. An update must be passed to `advance` before the job goes on. None says that
# no frame is ready.
Event = Update | Step | None
