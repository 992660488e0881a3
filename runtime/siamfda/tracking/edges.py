"""Targets that the frame's edge cuts."""

from siamfda.boxes import Box
from siamfda.frames.base import Frame

LEAVING, GONE = 0.7, 0.25  # shares of a box that are still in the picture
TOUCHING = 0.08  # a side this near the edge, in the box's own widths or heights, may be cut by it


def share_in_view(box: Box, frame: Frame) -> float:
    """Of as much of the box as the frame could hold."""
    inside = box.shared_area(Box(0, 0, frame.width, frame.height))
    return inside / (min(box.w, frame.width) * min(box.h, frame.height))


def part_in_view(box: Box, frame: Frame) -> Box | None:
    if box.x >= 0 and box.y >= 0 and box.x + box.w <= frame.width and box.y + box.h <= frame.height:
        return box
    left, top = max(box.x, 0.0), max(box.y, 0.0)
    w, h = min(box.x + box.w, frame.width) - left, min(box.y + box.h, frame.height) - top
    return Box(left, top, w, h) if w > 0 and h > 0 else None


def _cut_end(start: float, length: float, limit: int) -> int:
    """-1 if the start of a span is at the frame's edge, 1 if its end is, and 0 for neither or both."""
    return (start + (1 + TOUCHING) * length > limit) - (start < TOUCHING * length)


def completed(box: Box, expected: Box, frame: Frame) -> Box:
    """A match at the frame's edge, extended beyond it to the expected shape.

    The network boxes only what it sees. Were that followed, a target on its way out would seem to shrink
    and stop at the edge, and whatever stayed there would be taken for it.
    """
    across, down = _cut_end(box.x, box.w, frame.width), _cut_end(box.y, box.h, frame.height)
    w = max(box.w, expected.w * (1 if down else box.h / expected.h)) if across else box.w
    h = max(box.h, expected.h * (1 if across else box.w / expected.w)) if down else box.h
    return Box(box.x - (w - box.w if across < 0 else 0), box.y - (h - box.h if down < 0 else 0), w, h)
