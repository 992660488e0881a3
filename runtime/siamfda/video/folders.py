"""A folder of images as a video."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from siamfda._util.folders import IMAGE_FOLDERS
from siamfda.errors import InputError
from siamfda.frames.base import ArrayFrame, check_size
from siamfda.frames.yuv import Display
from siamfda.video.base import Shot, Source

ENDINGS = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm"}


def natural_key(path: Path) -> list[int | str]:
    return [
        int(part) if index % 2 else part
        for index, part in enumerate(re.split(r"([0-9]+)", path.name.lower()))
    ]


def list_images(folder: Path) -> list[Path]:
    """The frames in natural order: those of a benchmark's image folder, or else the folder's own."""
    folder = next((folder / name for name in IMAGE_FOLDERS if (folder / name).is_dir()), folder)
    images = [
        path for path in folder.iterdir() if path.suffix.lower() in ENDINGS and not path.name.startswith(".")
    ]
    # Where nearly all are named alike, the rest are covers and thumbnails.
    patterns = [re.sub(r"[0-9]+", "0", path.stem.lower()) for path in images]
    for usual, count in Counter(patterns).most_common(1):
        if count > len(images) * 2 / 3:
            images = [path for path, pattern in zip(images, patterns, strict=True) if pattern == usual]
    return sorted(images, key=natural_key)


def read_image(path: Path) -> np.ndarray | None:
    """BGR, turned as its EXIF says; None if it cannot be decoded."""
    try:
        return cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)
    except (OSError, cv2.error):
        return None


class ImageFolder(Source):
    def __init__(self, folder: Path, rate: float) -> None:
        self.name, self.rate, self.images = str(folder), rate, list_images(folder)
        self.count = len(self.images)
        if not self.images:
            raise InputError(f"{folder} holds no images; give a folder of frames, or a video file")

    def shots(self, start: int = 0) -> Iterator[Shot]:
        display, corrupt = None, []
        for number, path in enumerate(self.images[start:], start):
            image = read_image(path)
            if image is None:
                corrupt.append(path)
                if display is None:  # the starting box is of this frame, and of no other
                    break
                continue
            check_size(*image.shape[1::-1])
            display = display or Display(image.shape[1], image.shape[0])
            yield Shot(number, number / self.rate, ArrayFrame(display.show(image)))
        if corrupt:
            more = f" and {len(corrupt) - 1} more" if corrupt[1:] else ""
            raise InputError(f"{corrupt[0]}{more} cannot be decoded; replace or remove what is damaged")
