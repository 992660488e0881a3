"""Which images of a folder are its frames, and in what order."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path

import cv2
import numpy as np

from siamfda._util.folders import IMAGE_FOLDERS
from siamfda.errors import InputError
from siamfda.frames.conversion import FrameConverter

JPEG_ENDINGS, TIFF_ENDINGS = {".jpg", ".jpeg"}, {".tif", ".tiff"}
ENDINGS = JPEG_ENDINGS | TIFF_ENDINGS | {".png", ".bmp", ".webp", ".ppm", ".pgm"}

_WHOLE_NUMBER = re.compile(r"([0-9]+)")
_DECIMAL_NUMBER = re.compile(r"([0-9]+(?:\.[0-9]+)?)")
_DECIMAL_PARTS = re.compile(r"([a-z]?)([0-9]+)\.([0-9]+)")
_MASK_WORD = re.compile(
    r"(?<![a-z])(alpha|annotations?|depth|gt|labels?|masks?|matte|seg(mentation)?)(?![a-z])"
)


def natural_key(path: Path) -> list[Decimal | str]:
    return _split_numbers(path.name, _WHOLE_NUMBER)


def _split_numbers(name: str, number: re.Pattern[str]) -> list[Decimal | str]:
    return [Decimal(part) if index % 2 else part for index, part in enumerate(number.split(name.lower()))]


def _holds_decimals(stems: Sequence[str]) -> bool:
    """Whether 7.05 and 7.1 are times. They may also be two counters, as in take7.9 and take7.10."""
    numbers = [found for stem in stems for found in _DECIMAL_PARTS.findall(stem)]
    fractions = [fraction for _, _, fraction in numbers]
    if any(len(digits) > 1 and digits.endswith("0") for digits in fractions):
        return False  # a fraction has a trailing zero only at a fixed width, where both orders agree
    if any(len(digits) > 1 and digits.startswith("0") for digits in fractions):
        return True
    return len({whole for _, whole, _ in numbers}) > 1 or not any(letter for letter, _, _ in numbers)


def _numbers(path: Path) -> tuple[str, ...]:
    return tuple(_WHOLE_NUMBER.findall(path.stem))


def _without_masks(images: list[Path]) -> list[Path]:
    """A mask has its frame's name in a lossless format, or its frame's number beside a word that says so."""
    jpeg_stems = {path.stem for path in images if path.suffix.lower() in JPEG_ENDINGS}
    mask_endings = {path.suffix.lower() for path in images if path.stem in jpeg_stems} - JPEG_ENDINGS
    images = [path for path in images if path.suffix.lower() not in mask_endings]
    worded = {path for path in images if _MASK_WORD.search(path.stem.lower())}
    frame_numbers = {_numbers(path) for path in images if path not in worded} - {()} if worded else set()
    return [path for path in images if path not in worded or _numbers(path) not in frame_numbers]


def _without_strays(images: list[Path]) -> list[Path]:
    """Where nearly all are named alike, the rest are covers and thumbnails."""
    patterns = [_DECIMAL_NUMBER.sub("0", path.stem.lower()) for path in images]
    for usual, count in Counter(patterns).most_common(1):
        if count > len(images) * 2 / 3:
            return [path for path, pattern in zip(images, patterns, strict=True) if pattern == usual]
    return images


def _refuse_two_series(images: list[Path]) -> None:
    by_numbers = defaultdict(list)
    for path in images:
        by_numbers[_numbers(path)].append(path)
    twins = [paths for numbers, paths in by_numbers.items() if numbers and len(paths) > 1]
    if len(twins) > max(len(by_numbers) / 2, 1):
        first, second = twins[0][:2]
        raise InputError(
            f"{first.parent} holds two series of images, such as {first.name} and {second.name}; "
            "put the frames in a folder of their own"
        )


def list_images(folder: Path) -> list[Path]:
    """The frames in order: those of a benchmark's image folder, or else the folder's own."""
    folder = next((folder / name for name in IMAGE_FOLDERS if (folder / name).is_dir()), folder)
    images = [
        path for path in folder.iterdir() if path.suffix.lower() in ENDINGS and not path.name.startswith(".")
    ]
    images = _without_strays(_without_masks(images))
    number = _DECIMAL_NUMBER if _holds_decimals([path.stem.lower() for path in images]) else _WHOLE_NUMBER
    images.sort(key=lambda path: _split_numbers(path.name, number))
    _refuse_two_series(images)
    return images


def read_pixels(path: Path) -> np.ndarray | None:
    """Grey or BGR, at the file's own depth and turned as its EXIF says; None if it cannot be decoded."""
    try:
        return cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH)
    except (OSError, cv2.error):
        return None


def read_image(path: Path) -> np.ndarray | None:
    """One image by itself, as 8-bit BGR; None if it cannot be decoded."""
    pixels, converter = read_pixels(path), FrameConverter()
    return None if pixels is None else converter.convert(converter.eight_bit(pixels)).pixels()
