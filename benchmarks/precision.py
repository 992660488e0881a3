"""What INT8 costs in AUC, apart from luck.

One changed cell can lose a sequence, so a single pass says little. Here both precisions track each sequence
from the same first boxes, each moved by up to half a pixel.

Usage: python -m benchmarks.precision SEQUENCES [PLAN]
"""

import sys
from pathlib import Path

import numpy as np

import siamfda
from siamfda.evaluation.one_pass import curves
from siamfda.labels.sequences import find_sequences

STARTS = 32


def scores(model, sequence, shifts):
    """The AUC from each start."""
    frames, targets = sequence.frames(), siamfda.MultiTracker(model)
    first = next(frames)
    rows = [
        [
            targets.add(name, first, sequence.boxes[0] + (*shift, 0, 0)).box
            for name, shift in enumerate(shifts)
        ]
    ]
    rows += [[result.box for result in targets.update(frame).values()] for frame in frames]
    return [curves(boxes, sequence.boxes).success.mean() for boxes in np.array(rows).transpose(1, 0, 2)]


if __name__ == "__main__":
    sequences = find_sequences(Path(sys.argv[1]))
    shifts = np.random.default_rng(0).uniform(-0.5, 0.5, (len(sequences), STARTS, 2))
    means = {}
    for precision in ("fp32", "int8"):
        with siamfda.Model(*sys.argv[2:], device="cpu", precision=precision) as model:
            runs = means[precision] = np.mean(
                [scores(model, *pair) for pair in zip(sequences, shifts, strict=True)], 0
            )
        print(f"{precision}: AUC {runs.mean():.4f} on average, from {runs.min():.3f} to {runs.max():.3f}")
    cost = means["fp32"] - means["int8"]
    print(f"INT8 costs {cost.mean():.4f}, with a standard error of {cost.std(ddof=1) / STARTS**0.5:.4f}")
