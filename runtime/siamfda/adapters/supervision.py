"""Results as `supervision.Detections`, and its detections as starting boxes."""

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from siamfda.boxes import Box
from siamfda.errors import InputError, NotInstalledError
from siamfda.results import Result

if TYPE_CHECKING:
    from supervision import Detections


def to_detections(results: Mapping[Any, Result], *, unseen: bool = False) -> "Detections":
    """The targets that are `tracking`, or with `unseen` all of them. `data` holds `name` and `status`.

    A target's `tracker_id` is its name if all names are whole numbers, and else its place in `results`.
    """
    try:
        from supervision import Detections
    except ImportError:
        raise NotInstalledError("supervision is not installed; run pip install supervision") from None
    numbered = all(isinstance(name, int | np.integer) for name in results)
    rows = [
        (name if numbered else place, name, result)
        for place, (name, result) in enumerate(results.items())
        if unseen or result.found
    ]
    return Detections(
        xyxy=np.array([result.box.xyxy for _, _, result in rows], float).reshape(-1, 4),
        confidence=np.array([result.score for _, _, result in rows], float),
        class_id=np.zeros(len(rows), int),  # its annotators need one
        tracker_id=np.array([number for number, _, _ in rows], int),
        data={
            "name": np.array([str(name) for _, name, _ in rows], str),
            "status": np.array([result.status for _, _, result in rows], str),
        },
    )


def from_detections(detections: "Detections") -> dict[Hashable, Box]:
    """Boxes by name: `data["name"]` where there is one, else `tracker_id`, else a count from 0."""
    numbers = range(len(detections)) if detections.tracker_id is None else detections.tracker_id.tolist()
    names: list[Hashable] = list(numbers)
    given = [str(name) for name in detections.data.get("name", [])]
    if given and given != [str(number) for number in names]:
        names = list(given)
    if len(set(names)) < len(names):
        raise InputError(
            f"two detections have the same name or tracker_id, among {names}; make them distinct"
        )
    corners = detections.xyxy.tolist()
    return {
        name: Box(x, y, right - x, bottom - y)
        for name, (x, y, right, bottom) in zip(names, corners, strict=True)
    }
