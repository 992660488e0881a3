"""What INT8 costs in AUC, apart from luck.

One changed cell can lose a sequence, so a single pass says little. Here both precisions track each sequence
from the same first boxes, each moved by up to half a pixel.

Usage: python -m benchmarks.precision SEQUENCES [PLAN]
"""

import sys
from pathlib import Path

import numpy as np

import siamfda
from siamfda.jobs.loop import Pass, follow
from siamfda.labels.layouts import find_sequences
from siamfda.labels.scoring import curves
from siamfda.labels.starts import Start

STARTS = 32


def scores(model, sequence, shifts):
    """The AUC from each start."""
    boxes = [siamfda.Box(*(sequence.boxes[0] + (*shift, 0, 0))) for shift in shifts]
    passes = [Pass(siamfda.MultiTracker(model), [Start(None, "target", box)]) for box in boxes]
    tracked = np.full((len(passes), len(sequence), 4), np.nan)
    for timed in follow(sequence.timed_frames(), *passes):
        tracked[:, timed.number - sequence.first] = [one.tracker.results["target"].box for one in passes]
    return [curves(track, sequence.boxes).success.mean() for track in tracked]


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
