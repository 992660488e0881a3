"""A sequence: one labelled target in a video or a folder of images."""

import math
import re
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from siamfda.errors import InputError
from siamfda.frames.base import Frame
from siamfda.labels.text import read_text
from siamfda.labels.truth import Truth
from siamfda.video.opening import open_source
from siamfda.video.source import END, DamageError, Source, TimedFrame

# The benchmarks' files with a flag for each frame, and the flag that means "absent".
ABSENCE_FLAGS = {"full_occlusion.txt": 1, "out_of_view.txt": 1, "absence.label": 1, "cover.label": 0}
DECODING_THREADS = 2  # many sequences may be read at once


@dataclass(frozen=True, eq=False)
class Sequence:
    """Its arrays have a row for each frame from `first` to `last`."""

    name: str
    location: Path  # a video, or a folder
    truth: Path
    target: Truth
    first: int
    last: int

    def __str__(self) -> str:
        return str(self.truth)

    def __len__(self) -> int:
        return self.last - self.first + 1

    @cached_property
    def _labels(self) -> tuple[np.ndarray, np.ndarray]:
        numbers = np.arange(self.first, self.last + 1)
        boxes, absent = self.target.at(numbers)
        for name, flag in ABSENCE_FLAGS.items():
            if (path := self.location / name).is_file():
                flags = np.array(re.findall(r"\d+", read_text(path)), int)
                # The benchmarks start on frame 0 whatever its flag says.
                absent |= np.isin(numbers, 1 + np.flatnonzero(flags[1:] == flag))
        boxes[absent] = np.nan
        return boxes, absent

    @property
    def boxes(self) -> np.ndarray:
        """[frames, 4]; NaN where the target is absent, or the frame has no label."""
        return self._labels[0]

    @property
    def absent(self) -> np.ndarray:
        """[frames] whether the labels say that the target cannot be seen."""
        return self._labels[1]

    @property
    def present(self) -> np.ndarray:
        """[frames] whether there is a box."""
        return ~np.isnan(self.boxes[:, 0])

    @property
    def regions(self) -> list[np.ndarray]:
        """Each frame's polygon where the labels give one, and else its box."""
        polygons = self.target.polygons
        return [np.array(polygons.get(number, box)) for number, box in enumerate(self.boxes, self.first)]

    @property
    def layout(self) -> str:
        """The protocol of the set that it is laid out as."""
        if self.first in self.target.polygons or (self.location / "sequence").is_file():
            return "vot"
        is_got10k = (self.location / "meta_info.ini").exists() or "GOT-10k" in self.name
        return "got10k" if is_got10k else "one-pass"

    @property
    def labelled(self) -> bool:
        """GOT-10k's test set gives the first box alone."""
        return len(self.target.frames) > 1

    @cached_property
    def frame_size(self) -> tuple[int, int]:
        frame = next(self.frames())
        return frame.width, frame.height

    def _open(self) -> Source:
        return open_source(str(self.location.absolute()), threads=DECODING_THREADS)

    def frames(self) -> Iterator[Frame]:
        """The pictures alone, for footage that is known to be whole."""
        return (timed.frame for timed in self.timed_frames())

    def timed_frames(
        self, begin: int | None = None, backward: bool = False
    ) -> Generator[TimedFrame, None, None]:
        """From frame `begin` to the sequence's end, or back to its start.

        Where footage is damaged, frames' numbers are missing, and DamageError follows the last frame.
        """
        if backward:
            top = self.last if begin is None else begin
            frames = self._open().backward(self.first, top)
        else:
            top = self.last
            frames = self._open().frames(
                self.first if begin is None else begin, top if self.labelled else END
            )
        highest = -math.inf
        with closing(frames):
            for timed in frames:
                highest = max(highest, timed.number)
                yield timed
        needed = self.first + np.flatnonzero(self.present[: top - self.first + 1]).max(initial=0)
        if highest < needed:
            raise InputError(
                f"{self.location} ends before frame {needed}, for which {self.truth} has a box; "
                "check that the two belong together, and are whole"
            )

    def shortfall(self) -> str | None:
        """A note for the user if a file with a line for each frame has fewer lines than there are frames."""
        if not (self.labelled and self.target.line_a_frame):
            return None
        source, after = self._open(), self.target.last_frame + 1
        if source.count is None or source.count > after:  # a container's count may be wrong, so look
            with suppress(DamageError), closing(source.frames(after)) as frames:
                if next(frames, None):
                    return (
                        f"{self.truth} ends at frame {after - 1}, before {self.location} does; "
                        "the later frames are not used"
                    )
        return None
