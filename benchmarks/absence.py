"""How honest the statuses are, on clips made from real sequences by taking the target away for a while.

Usage: python -m benchmarks.absence SEQUENCES [PLAN]
"""

import itertools
import sys
from collections import Counter
from pathlib import Path

import cv2
import numpy as np

import siamfda
from siamfda.boxes import overlaps
from siamfda.evaluation.report import table
from siamfda.labels.layouts import find_sequences

BEFORE, ABSENT, AFTER = 30, 40, 40  # frames
REGAIN_WITHIN = 30
ON_TARGET = 0.2  # IoU; a `tracking` box with less is on something else


def patch(box, frame, margin):
    (x, y), size = box[:2] - margin * box[2:], (1 + 2 * margin) * box[2:]
    return np.s_[
        max(int(y), 0) : min(int(y + size[1]) + 1, len(frame)),
        max(int(x), 0) : min(int(x + size[0]) + 1, frame.shape[1]),
    ]


def covered(frame, box, other):
    frame, place = frame.copy(), patch(box, frame, 0.25)
    corner = other[: len(other) // 3, : other.shape[1] // 3]  # seldom that sequence's own target
    frame[place] = cv2.resize(corner, frame[place].shape[1::-1])
    return frame


def twin_adder(frames, boxes):
    """Pastes the first frame's target in the corner that the real one keeps furthest from."""
    twin, (height, width) = frames[0][patch(boxes[0], frames[0], 0.1)], frames[0].shape[:2]
    corners = itertools.product((0, width - twin.shape[1]), (0, height - len(twin)))
    centres = boxes[:, :2] + boxes[:, 2:] / 2 - np.array(twin.shape[1::-1]) / 2
    x, y = max(corners, key=lambda corner: np.hypot(*(centres - corner).T).min())

    def add(frame):
        frame = frame.copy()
        frame[y : y + len(twin), x : x + twin.shape[1]] = twin
        return frame

    return add


def clips(frames, boxes, others):
    """The real motion goes on during the absence, so the target returns somewhere else."""
    size, add_twin = frames[0].shape[1::-1], twin_adder(frames, boxes)
    absences = {
        "covered": lambda i: covered(frames[i], boxes[i], others[0]),
        "black": lambda i: np.zeros_like(frames[i]),
        "cut": lambda i: cv2.resize(others[i % len(others)], size),
        "twin": lambda i: covered(frames[i], boxes[i], others[0]),
    }
    for kind, absent in absences.items():
        clip = [absent(i) if BEFORE <= i < BEFORE + ABSENT else frame for i, frame in enumerate(frames)]
        yield kind, list(map(add_twin, clip)) if kind == "twin" else clip


def tally(model, clip, boxes, **rules):
    tracker = siamfda.Tracker(model, **rules)
    tracker.init(clip[0], boxes[0])
    found, results = zip((True, boxes[0]), *map(tracker.update, clip[1:]), strict=True)
    found, back = np.array(found), BEFORE + ABSENT
    right = found & (overlaps(np.array(results), boxes) > ON_TARGET)
    regained = back + np.argmax([*right[back:], True])
    visible = np.concatenate([found[1:BEFORE], found[regained:]])
    resumed = np.flatnonzero(found[1:] & ~found[:-1]) + 1
    return Counter(
        clips=1,
        absent_flagged=int((~found[BEFORE:back]).sum()),
        visible=len(visible),
        visible_flagged=int((~visible).sum()),
        regained=int(right[back : back + REGAIN_WITHIN].any()),
        false=int(any(BEFORE <= frame < back or not right[frame] for frame in resumed)),
    )


def measure(model, folder, **rules):
    sequences = find_sequences(folder)
    footage = [
        [frame.pixels() for frame in itertools.islice(s.frames(), BEFORE + ABSENT + AFTER)] for s in sequences
    ]
    totals = {}
    for index, (sequence, frames) in enumerate(zip(sequences, footage, strict=True)):
        boxes = sequence.boxes[: len(frames)]
        for kind, clip in clips(frames, boxes, footage[index - 1]):
            totals.setdefault(kind, Counter()).update(tally(model, clip, boxes, **rules))
    totals["all"] = sum(totals.values(), Counter())
    rows = {
        kind: {
            "clips": total["clips"],
            "absent, flagged": total["absent_flagged"] / (total["clips"] * ABSENT),
            "visible, flagged": total["visible_flagged"] / total["visible"],
            f"regained in {REGAIN_WITHIN}": total["regained"] / total["clips"],
            "clips with a false recovery": total["false"],
        }
        for kind, total in totals.items()
    }
    return table("absence", rows)


if __name__ == "__main__":
    print(measure(siamfda.Model(*sys.argv[2:]), Path(sys.argv[1])))
