"""Readers of data sets as they are downloaded."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from siamfda.errors import InputError
from siamfda_train.datasets import masks, stills, videos
from siamfda_train.datasets.track import MIN_SIDE, Track

READERS: dict[str, Callable[[Path, list[str]], Iterator[Track]]] = {
    "got10k": videos.sequences,
    "lasot": videos.sequences,
    "video": videos.sequences,
    "results": videos.results,
    "vid": videos.vid,
    "youtube": videos.youtube,
    "det": stills.det,
    "coco": stills.coco,
    "yolo": stills.yolo,
    "voc": stills.voc,
    "voc-heads": stills.voc_heads,
    "voc-masks": masks.voc_masks,
    "davis": masks.davis,
    "masks": masks.mask_folders,
}


@dataclass(frozen=True)
class Source:
    tracks: list[Track]
    weight: float  # its share of the pairs, relative to the others'


def read_source(kind: str, root: Path, weight: float, skipped: list[str]) -> Source:
    if kind not in READERS:
        raise InputError(f"there is no kind of data set called {kind}; choose from {', '.join(READERS)}")
    if not root.exists():
        raise InputError(f"there is no data set at {root}; check the path")
    tracks = [
        track
        for track in READERS[kind](root, skipped)
        if len(track.boxes) and (track.relative or track.boxes[:, 2:].min(1).max() >= MIN_SIDE)
    ]
    if not tracks:
        cause = f"; {len(skipped)} labels are corrupt, such as {skipped[-1]}" if skipped else ""
        raise InputError(
            f"{root} yields no object when read as {kind}{cause}; docs/training.md lists the layouts"
        )
    return Source(tracks, weight)
