"""Two backends or precisions, compared step by step from identical states.

One changed cell alters the rest of a track, so whole runs say little about how far two engines agree.
"""

import numpy as np

from siamfda.backends.verify import relative_error
from siamfda.boxes import Box, overlaps
from siamfda.labels.sequences import Sequence
from siamfda.model import Model
from siamfda.tracking.matching import Chooser
from siamfda.tracking.watchful import WatchfulTarget


def compare(reference: Model, other: Model, sequence: Sequence) -> np.ndarray:
    """For each frame: the errors of `cls` and `loc`, and the two boxes' IoU. The reference leads."""
    frames, plan = sequence.frames(), reference.plan
    first, box, choose = next(frames), Box(*sequence.boxes[0].tolist()), Chooser(plan.geometry)
    targets = {
        model: WatchfulTarget(model, first, box, plan.settings, recover=False) for model in (reference, other)
    }
    rows = []
    for frame in frames:
        probes = targets[reference].probes(frame, 0)
        expected, maps = (
            model.backend.search([probes[0].window], [t.kernels]) for model, t in targets.items()
        )
        leading, following = choose(expected, probes), choose(maps, probes)
        agreement = overlaps(np.array(leading[0].box), np.array(following[0].box))
        rows.append((*map(relative_error, maps[:2], expected[:2]), agreement))
        targets[reference].observe(frame, leading)
    return np.array(rows).reshape(-1, 3)


def figures(rows: np.ndarray) -> dict[str, float]:
    cls, loc, agreement = rows.T
    return {
        "cls error": cls.mean(),
        "worst cls": cls.max(),
        "loc error": loc.mean(),
        "worst loc": loc.max(),
        "box IoU": agreement.mean(),
        "IoU < 0.8": (agreement < 0.8).mean(),
    }
