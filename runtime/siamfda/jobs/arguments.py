"""From the values that `track` takes to those of a job."""

import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from numbers import Integral
from pathlib import Path
from typing import Any

from siamfda.boxes import Box
from siamfda.errors import InputError
from siamfda.labels.starts import Start, parse_box
from siamfda.tracker import as_box
from siamfda.video.source import Position

FilePath = str | os.PathLike[str]
Place = int | str | timedelta
Boxes = Sequence[float] | Sequence[Sequence[float]] | Mapping[Any, Any] | FilePath | None


def as_source(source: object) -> str:
    if isinstance(source, str | os.PathLike):
        return os.fspath(source)
    if isinstance(source, Integral):
        return str(source)
    raise InputError(
        f"the source is a {type(source).__name__}; give a path, a URL or a camera's number, "
        "or pass frames of your own to siamfda.MultiTracker"
    )


def as_paths(paths: FilePath | Iterable[FilePath]) -> tuple[Path, ...]:
    return (Path(paths),) if isinstance(paths, str | os.PathLike) else tuple(map(Path, paths))


def as_position(place: object) -> Position:
    if isinstance(place, timedelta) and place >= timedelta(0):
        return Position(place.total_seconds(), in_seconds=True)
    return Position.parse(str(place))


def _in_pixels(values: Any) -> Box:
    return parse_box(",".join(map(str, as_box(values))))  # which refuses fractions of the frame


def _as_frame_number(frame: object) -> int:
    if not isinstance(frame, Integral) or int(frame) < 0:
        raise InputError(f"a keyframe is at {frame!r}; give a frame's number, from 0")
    return int(frame)


def _is_list_of_boxes(boxes: Any) -> bool:
    try:
        return not len(boxes) or (not isinstance(boxes[0], str) and len(boxes[0]) > 0)
    except TypeError:
        return False


def as_starts(boxes: Any) -> tuple[Start, ...]:
    """Targets without names are named "1", "2" and so on, as on the command line."""
    if boxes is None:
        return ()
    if not isinstance(boxes, Mapping):
        listed = boxes if _is_list_of_boxes(boxes) else [boxes]
        boxes = {str(number): box for number, box in enumerate(listed, 1)}
    if len(set(map(str, boxes))) < len(boxes):
        raise InputError(f"two of the names {list(boxes)} read the same in an output; rename one")
    starts = []
    for name, given in boxes.items():
        if isinstance(given, Mapping):
            for frame, box in given.items():
                starts.append(Start(_as_frame_number(frame), name, None if box is None else _in_pixels(box)))
        else:
            starts.append(Start(None, name, _in_pixels(given)))
    if not any(start.box for start in starts):
        raise InputError("there is no box to follow; give at least one")
    return tuple(sorted(starts, key=lambda start: start.frame or 0))
