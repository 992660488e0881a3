"""Labelled sequences, in the layouts of OTB, LaSOT, TNL2K, GOT-10k and VOT, or as videos with box files."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from siamfda._util.folders import IMAGE_FOLDERS
from siamfda.errors import InputError
from siamfda.frames.base import Frame
from siamfda.labels.text import read_text
from siamfda.labels.truth import Truth, first_tracked_frame, read_truth, truth_files
from siamfda.video.folders import natural_key
from siamfda.video.opening import open_source

VIDEO_ENDINGS = {".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".wmv"}
ABSENCE_FILES = ("full_occlusion.txt", "out_of_view.txt", "absence.label")
MAX_DEPTH = 3  # LaSOT nests sequences in classes


@dataclass(frozen=True)
class Sequence:
    name: str
    location: Path  # a video, or a folder
    truth: Path

    @cached_property
    def target(self) -> Truth:
        return read_truth(self.truth)[0]

    @property
    def first(self) -> int:
        return first_tracked_frame(self.truth)

    @cached_property
    def regions(self) -> list[np.ndarray]:
        """Each tracked frame's box or polygon, 0-based."""
        polygons = self.target.polygons
        return [np.array(polygons.get(number, box)) for number, box in enumerate(self.boxes, self.first)]

    @cached_property
    def boxes(self) -> np.ndarray:
        """[frames, 4]; NaN where the target is absent."""
        boxes, _ = self.target.at(np.arange(self.first, self.target.last_frame + 1))
        for name, absent in (*((name, 1) for name in ABSENCE_FILES), ("cover.label", 0)):
            if (path := self.location / name).is_file():
                flags = np.array(re.findall(r"\d+", read_text(path)), int)[: len(boxes)]
                boxes[1 + np.flatnonzero(flags[1:] == absent)] = np.nan
        return boxes

    @property
    def layout(self) -> str:
        """The protocol of the set that it is laid out as."""
        if len(self.regions[0]) > 4 or (self.location / "sequence").is_file():
            return "vot"
        return (
            "got10k" if (self.location / "meta_info.ini").exists() or "GOT-10k" in self.name else "one-pass"
        )

    @property
    def labelled(self) -> bool:
        """GOT-10k's test set gives the first box alone."""
        return len(self.regions) > 1

    @cached_property
    def frame_size(self) -> tuple[int, int]:
        frame = next(self.frames())
        return frame.width, frame.height

    def __str__(self) -> str:
        return str(self.truth)

    def frames(self) -> Iterator[Frame]:
        first = self.first
        shots = (
            shot for shot in open_source(str(self.location.absolute())).shots(first) if shot.number >= first
        )
        count = 0
        for shot in itertools.islice(shots, len(self.regions) if self.labelled else None):
            count += 1
            yield shot.frame
        if count < len(self.regions):
            raise InputError(
                f"{self.location} has {count} frames for {len(self.regions)} boxes; check the download"
            )


def _at(path: Path, depth: int) -> Iterator[Sequence]:
    if not path.is_dir():
        if path.suffix.lower() in VIDEO_ENDINGS:
            yield from (Sequence(path.stem, path, truth) for truth in truth_files(path))
    elif truths := truth_files(path):
        for number, truth in enumerate(truths, 1):
            yield Sequence(path.resolve().name + (f".{number}" if truths[1:] else ""), path, truth)
    elif depth < MAX_DEPTH and path.name not in IMAGE_FOLDERS:
        for child in sorted(path.iterdir(), key=natural_key):
            if not child.name.startswith("."):
                yield from _at(child, depth + 1)


def all_sequences(root: Path) -> list[Sequence]:
    if not root.exists():
        raise InputError(f"there is no data set at {root}; check the path")
    return list(_at(root, 0))


def lasot_test_names(root: Path) -> set[str]:
    listing = root / "testing_set.txt"
    return set(read_text(listing).split()) if listing.is_file() else set()


def find_sequences(root: Path) -> list[Sequence]:
    """All under `root` or, where LaSOT's list of its test set is there, those."""
    wanted = lasot_test_names(root)
    sequences = [sequence for sequence in all_sequences(root) if not wanted or sequence.name in wanted]
    if not sequences:
        raise InputError(f"{root} holds no sequence with ground truth; docs/evaluation.md lists the layouts")
    seen: dict[str, Sequence] = {}
    for sequence in sequences:
        if (other := seen.setdefault(sequence.name, sequence)) is not sequence:
            raise InputError(f"{other.location} and {sequence.location} share a name; evaluate them apart")
        if not len(sequence.boxes) or np.isnan(sequence.boxes[0]).any():
            raise InputError(f"{sequence.truth} starts with no box; label the first frame")
    return sequences
