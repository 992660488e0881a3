"""From the network's maps to the few objects that they show."""

from dataclasses import dataclass

from siamfda.boxes import Box
from siamfda.tracking.anchor import Anchor
from siamfda.tracking.matching import Answer

FLOOR = 0.25  # the share of the best score under which a cell is ignored
MAX_CELLS = 48
MAX_PEAKS = 5
SAME_OBJECT = 0.4  # the overlap of two cells' boxes above which they mean one object


@dataclass(eq=False)
class Peak:
    """One object in one window."""

    box: Box
    score: float
    answer: Answer
    # `Target.judge` sets these two. Each is 1 for a match that is as good as the target's usual.
    evidence: float = 0.0  # to choose among peaks
    confidence: float = 0.0  # to decide whether the chosen one is the target at all


def find_peaks(answer: Answer, anchor: Anchor) -> list[Peak]:
    """Best first. The cells that mean one object vote on its box, each with the square of its score."""
    # For so few cells, floats are quicker than arrays.
    scores, side, stride = answer.scores.tolist(), answer.geometry.map_size, answer.geometry.stride
    floor = FLOOR * max(scores)
    cells = sorted([(score, cell) for cell, score in enumerate(scores) if score > floor], reverse=True)
    groups: list[list[tuple[float, Box]]] = []
    for score, cell in cells[:MAX_CELLS]:
        left, top, right, bottom = answer.sides[:, cell].tolist()
        x, y = (cell % side - side // 2) * stride, (cell // side - side // 2) * stride
        box = Box(x - left, y - top, left + right, top + bottom)  # in crop pixels from the crop's centre
        for group in groups:
            if box.overlap(group[0][1]) > SAME_OBJECT:
                group.append((score, box))
                break
        else:
            groups.append([(score, box)])
    return [Peak(anchor.correct(_vote(group, answer)), group[0][0], answer) for group in groups[:MAX_PEAKS]]


def _vote(group: list[tuple[float, Box]], answer: Answer) -> Box:
    """The weighted mean box, in the frame."""
    x = y = w = h = total = 0.0
    for score, (left, top, width, height) in group:
        weight = score * score
        x, y, w, h = x + weight * left, y + weight * top, w + weight * width, h + weight * height
        total += weight
    total *= answer.scale
    return Box(answer.centre[0] + 0.5 + x / total, answer.centre[1] + 0.5 + y / total, w / total, h / total)
