"""What to blur so that a target cannot be recognised. Every choice errs on the side of hiding more."""

import math
from collections import deque
from collections.abc import Iterable, Mapping

from siamfda.boxes import Box
from siamfda.results import Result

PADDING = 0.35  # on each side, as a share of the geometric mean of the box's sides
HOLD_SECONDS = 0.3  # for which earlier boxes stay covered, since a tracker's box may slip or shrink at once
CELLS = 4  # across and down; a face is recognisable from about a dozen
MOST_STRETCHES_NAMED = 8


def enclosing(boxes: Iterable[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*(box.xyxy for box in boxes), strict=True)
    return Box(min(lefts), min(tops), max(rights) - min(lefts), max(bottoms) - min(tops))


def _padded(box: Box) -> Box:
    padding = PADDING * math.sqrt(box.w * box.h)
    return Box(box.x - padding, box.y - padding, box.w + 2 * padding, box.h + 2 * padding)


class Cover:
    """Follows the targets of one video from frame to frame."""

    def __init__(self) -> None:
        self._seen: dict[str, deque[tuple[float, Box]]] = {}  # each target's latest sightings
        self._lost: dict[str, list[list[int]]] = {}  # the first and last frame of each stretch
        self._lost_now: set[str] = set()

    def areas(self, number: int, time: float, results: Mapping[str, Result]) -> list[Box]:
        """A target that is not seen stays covered from where it was last seen to where it is expected."""
        self._seen = {name: self._seen.get(name, deque()) for name in results}
        areas = []
        for name, result in results.items():
            seen = self._seen[name]
            if result.found:
                seen.append((time, result.box))
                while seen[0][0] < time - HOLD_SECONDS:
                    seen.popleft()
            areas.append(enclosing(map(_padded, [result.box, *(box for _, box in seen)])))
            if result.status == "lost":
                stretches = self._lost.setdefault(name, [])
                if name not in self._lost_now:
                    stretches.append([number, number])
                stretches[-1][1] = number
        self._lost_now = {name for name, result in results.items() if result.status == "lost"}
        return areas

    def notes(self) -> list[str]:
        return [
            f"blur may not cover {name}, which was lost in frames {_describe(stretches)}"
            for name, stretches in self._lost.items()
        ]


def _describe(stretches: list[list[int]]) -> str:
    """Past the limit, the remaining stretches are joined into one, so that no frame goes unnamed."""
    named, rest = stretches[: MOST_STRETCHES_NAMED - 1], stretches[MOST_STRETCHES_NAMED - 1 :]
    texts = [f"{first}-{last}" if last > first else str(first) for first, last in named + rest[:1]]
    if len(rest) > 1:
        texts[-1] = f"and {len(rest)} times in {rest[0][0]}-{rest[-1][1]}"
    return ", ".join(texts)
