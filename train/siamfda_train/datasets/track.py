"""What every data set is read into."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar
from xml.etree.ElementTree import ParseError

import cv2
import numpy as np

from siamfda.errors import InputError
from siamfda.labels.sequences import Sequence as LabelledSequence

MIN_SIDE = 12  # pixels; smaller objects are little but blur
Item = TypeVar("Item")


class CorruptError(Exception):
    """An image that cannot be decoded. The message is its name."""


@dataclass(frozen=True, eq=False, slots=True)
class Track:
    """One object in one still, or in frames of one video."""

    scene: str  # tracks of one scene are held out for validation together
    category: str
    pictures: Sequence[Path | bytes]  # image files, or their contents
    boxes: np.ndarray  # [n, 4] x, y, w, h, 0-based
    frames: np.ndarray  # [n] rising frame numbers
    masks: Sequence[Path] = ()
    mask_value: int | None = None  # the object's index in its masks; None for black and white
    relative: bool = False  # the boxes are shares of the picture's size
    sequence: LabelledSequence | None = None  # the footage that it is from, if that can be tracked


def still(picture: Path, category: str, box: Sequence[float], relative: bool = False) -> Track:
    boxes = np.array(box, np.float32).reshape(1, 4)
    if not np.isfinite(boxes).all():
        raise ValueError("a box is not finite")
    return Track(picture.name, category, (picture,), boxes, np.zeros(1, int), relative=relative)


def decode(picture: Path | bytes) -> np.ndarray:
    try:
        content = picture if isinstance(picture, bytes) else picture.read_bytes()
        # Data sets label the stored pixels, whatever their EXIF says.
        image = cv2.imdecode(
            np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION
        )
    except (OSError, cv2.error):
        image = None
    if image is None:
        raise CorruptError(str(picture))
    return image


def each(
    items: Iterable[Item], read: Callable[[Item], Iterable[Track]], skipped: list[str]
) -> Iterator[Track]:
    """The tracks of every item; one with a corrupt label is named in `skipped` instead."""
    for item in items:
        try:
            yield from list(read(item))
        except InputError as error:  # it names the file and the cause
            skipped.append(str(error))
        except (CorruptError, ParseError, OSError, ValueError, LookupError, TypeError):
            skipped.append(str(item))
