"""Data sets labelled with masks: DAVIS, VOC's segmented objects, and folders of images and masks."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from siamfda_train.datasets.track import CorruptError, Track, each

VOID = 255  # in an indexed mask: a border, or not labelled


def _read(path: Path) -> tuple[np.ndarray, bool]:
    """A mask's values, and whether they are palette indices, which OpenCV cannot return."""
    try:
        with Image.open(path) as image:
            indexed = image.mode == "P"
            return np.asarray(image if indexed else image.convert("L")), indexed
    except OSError:
        raise CorruptError(str(path)) from None


def _select(values: np.ndarray, value: int | None) -> np.ndarray:
    return (values > 127 if value is None else values == value).astype(np.uint8) * 255


def read_mask(path: Path, value: int | None) -> np.ndarray:
    return _select(_read(path)[0], value)


def _tracks(scene: str, pictures: Sequence[Path], masks: Sequence[Path]) -> Iterator[Track]:
    sightings: dict[int | None, dict[int, Sequence[int]]] = {}
    for frame, mask in enumerate(masks):
        values, indexed = _read(mask)
        present = np.flatnonzero(np.bincount(values.ravel())[1:VOID]) + 1
        for value in present.tolist() if indexed else [None]:
            box = cv2.boundingRect(_select(values, value))
            if box[2]:
                sightings.setdefault(value, {})[frame] = box
    for value, boxes in sightings.items():
        yield Track(
            scene,
            "object",
            [pictures[frame] for frame in boxes],
            np.array(list(boxes.values()), np.float32),
            np.array(list(boxes)),
            [masks[frame] for frame in boxes],
            value,
        )


def _stills(pictures: Path, masks: Path, skipped: list[str]) -> Iterator[Track]:
    by_stem = {path.stem: path for path in pictures.glob("*")}

    def read(mask: Path) -> Iterator[Track]:
        return _tracks(by_stem[mask.stem].name, [by_stem[mask.stem]], [mask])

    return each(sorted(masks.glob("*.png")), read, skipped)


def voc_masks(root: Path, skipped: list[str]) -> Iterator[Track]:
    return _stills(root / "JPEGImages", root / "SegmentationObject", skipped)


def mask_folders(root: Path, skipped: list[str]) -> Iterator[Track]:
    for folder in sorted(root.glob("*mask*")):
        yield from _stills(root / "images", folder, skipped)


def davis(root: Path, skipped: list[str]) -> Iterator[Track]:
    def read(folder: Path) -> Iterator[Track]:
        masks = sorted(folder.glob("*.png"))
        frames = root / "JPEGImages" / folder.parent.name / folder.name
        return _tracks(folder.name, [frames / f"{mask.stem}.jpg" for mask in masks], masks)

    return each(sorted(root.glob("Annotations/*/*/")), read, skipped)
