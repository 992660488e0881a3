"""A folder of images, or a TIFF stack, as a video."""

import math
from collections.abc import Iterable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from siamfda.errors import InputError
from siamfda.frames.base import ArrayFrame, check_size
from siamfda.frames.conversion import FrameConverter
from siamfda.frames.yuv import Display
from siamfda.video.folders import TIFF_ENDINGS, list_images, read_pixels
from siamfda.video.source import DamageError, Frames, Position, Source, TimedFrame

# TIFF's tags, and the bit of the first that marks a page as a preview of another.
SUBFILE_TYPE, BITS_PER_SAMPLE, REDUCED_IMAGE = 254, 258, 1
PILLOW_ERRORS = (OSError, EOFError, SyntaxError, TypeError, ValueError)


class Picture(NamedTuple):
    path: Path
    page: int | None = None  # in a stack

    def __str__(self) -> str:
        return str(self.path) if self.page is None else f"page {self.page + 1} of {self.path}"


def _pictures_in(path: Path) -> list[Picture]:
    if path.suffix.lower() not in TIFF_ENDINGS:
        return [Picture(path)]
    from PIL import Image, ImageSequence

    pages: list[Picture] = []
    try:
        with Image.open(path) as stack:
            for number, page in enumerate(ImageSequence.Iterator(stack)):
                if not getattr(page, "tag_v2", {}).get(SUBFILE_TYPE, 0) & REDUCED_IMAGE:
                    pages.append(Picture(path, number))
    except (*PILLOW_ERRORS, Image.DecompressionBombError):
        # Reading the page at which the list broke off reports the damage in its turn.
        pages.append(Picture(path, len(pages)))
    return pages if len(pages) > 1 else [Picture(path)]


class _PictureReader(ExitStack):
    """Keeps a stack open between its pages, since finding a page anew means walking through all before it."""

    _stack: tuple[Path, Any] | None = None

    def read(self, picture: Picture) -> np.ndarray | None:
        if picture.page is None:
            return read_pixels(picture.path)
        from PIL import Image

        try:
            if self._stack is None or self._stack[0] != picture.path:
                self.close()
                self._stack = picture.path, self.enter_context(Image.open(picture.path))
            page: Any = self._stack[1]
            page.seek(picture.page)
            if page.mode == "L" or page.mode.startswith(("I", "F")):
                return np.asarray(page)
            if page.tag_v2.get(BITS_PER_SAMPLE, (1,))[0] > 8:  # Pillow would keep only the upper 8 of each
                flags = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH
                return cv2.imreadmulti(str(picture.path), picture.page, 1, flags=flags)[1][0]
            return cv2.cvtColor(np.asarray(page.convert("RGB")), cv2.COLOR_RGB2BGR)
        except (*PILLOW_ERRORS, IndexError, Image.DecompressionBombError):
            return None


class Images(Source):
    seekable = True

    def __init__(self, path: Path, rate: float) -> None:
        self.path, self.name, self.rate = path, str(path), rate
        files = list_images(path) if path.is_dir() else [path]
        self._pictures = [picture for file in files for picture in _pictures_in(file)]
        self.images = files if path.is_dir() and len(files) == len(self._pictures) else []  # one a frame
        self.count, self.duration = len(self._pictures), len(self._pictures) / rate
        if not self._pictures:
            raise InputError(f"{path} holds no images; give a folder of frames, or a video file")

    @cached_property
    def _display(self) -> Display:
        with _PictureReader() as reader:
            first = next(pixels for pixels in map(reader.read, self._pictures) if pixels is not None)
        return Display(first.shape[1], first.shape[0])

    def _read(self, start: Position, end: Position) -> Frames:
        # A time is typed to the microsecond, as the outputs give it.
        first = math.ceil((start.value - 5e-7) * self.rate) if start.in_seconds else start.value
        last = (end.value + 5e-7) * self.rate if end.in_seconds else end.value
        numbers = range(max(int(first), 0), int(min(last + 1, len(self._pictures))))
        return self._read_numbers(numbers, needs_first=True)

    def _read_backward(self, first: int, last: int) -> Frames:
        return self._read_numbers(reversed(range(len(self._pictures))[first : last + 1]), needs_first=False)

    def _read_numbers(self, numbers: Iterable[int], needs_first: bool) -> Frames:
        converter, damaged = FrameConverter(), []
        with _PictureReader() as reader:
            for count, number in enumerate(numbers):
                pixels = reader.read(self._pictures[number])
                if pixels is None:
                    damaged.append(self._pictures[number])
                    if needs_first and not count:  # the starting box is of this frame, and of no other
                        break
                    continue
                check_size(pixels.shape[1], pixels.shape[0])
                frame = ArrayFrame(self._display.show(converter.eight_bit(pixels)))
                yield TimedFrame(number, number / self.rate, frame)
        if damaged:
            more = f" and {len(damaged) - 1} more" if len(damaged) > 1 else ""
            raise DamageError(f"{damaged[0]}{more} cannot be decoded; replace or remove what is damaged")
