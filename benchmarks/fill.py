"""How well --fill labels real sequences from keyframes, beside tracking forward and interpolating.

Usage: python -m benchmarks.fill SEQUENCES... [--engine PLAN] [--every FRAMES]

The keyframes are true boxes: one in every 100 frames, and the last. They are left out of the scores.
"""

import argparse
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from tabulate import tabulate

import siamfda
from siamfda.boxes import overlaps
from siamfda.labels.layouts import find_sequences

OFF_TARGET = 0.1  # overlap


def keyframe_rows(sequence, every):
    """Where the target is absent, the next frame that shows it is taken."""
    present = np.flatnonzero(sequence.present)
    wanted = np.searchsorted(present, [*range(0, len(sequence), every), len(sequence)])
    return np.unique(present[wanted.clip(max=len(present) - 1)])


def tracked(sequence, rows, model, fill):
    """Each frame's box, and whether the summary lists the frame for review."""
    keyframes = {sequence.first + row: sequence.boxes[row] for row in rows}
    run = siamfda.track(
        sequence.location, {"a": keyframes}, model, start=sequence.first, end=sequence.last, fill=fill
    )
    boxes, listed = np.full((len(sequence), 4), np.nan), np.zeros(len(sequence), bool)
    for step in run:
        if step.results:
            boxes[step.frame - sequence.first] = step.results["a"].box
    for stretch in run.summary.targets["a"].review:
        listed[stretch.first - sequence.first : stretch.last - sequence.first + 1] = True
    return boxes, listed


def interpolated(sequence, rows):
    frames = np.arange(len(sequence))
    return np.column_stack([np.interp(frames, rows, side) for side in sequence.boxes[rows].T]), None


def mean_and_error(values):
    return f"{np.mean(values):.3f} ± {np.std(values, ddof=1) / np.sqrt(len(values)):.3f}"


def measure(sequences, model, every):
    methods = {
        "linear interpolation": interpolated,
        "forward tracking": lambda sequence, rows: tracked(sequence, rows, model, fill=False),
        "--fill": lambda sequence, rows: tracked(sequence, rows, model, fill=True),
    }
    scores, reviews, seconds = defaultdict(list), defaultdict(list), defaultdict(float)
    for sequence in sequences:
        rows = keyframe_rows(sequence, every)
        scored = np.setdiff1d(np.flatnonzero(sequence.present), rows)
        for name, method in methods.items():
            began = time.process_time()
            boxes, listed = method(sequence, rows)
            seconds[name] += time.process_time() - began
            scores[name].append(overlaps(boxes, sequence.boxes)[scored])
            if listed is not None:
                reviews[name].append(listed[scored])
    lines = []
    for name, clips in scores.items():
        off_target = np.mean([(clip < OFF_TARGET).mean() for clip in clips])
        line = [name, mean_and_error([clip.mean() for clip in clips]), f"{off_target:.1%}"]
        if reviews[name]:
            listed, off = np.concatenate(reviews[name]), np.concatenate(clips) < OFF_TARGET
            line += [f"{listed.mean():.0%}", f"{listed[off].mean():.0%}" if off.any() else ""]
            line.append(f"{seconds[name] / seconds['forward tracking']:.2f}x")
        lines.append(line)
    columns = ("", "mean overlap", "off target", "listed for review", "of those off target", "CPU time")
    print(tabulate(lines, columns, disable_numparse=True))
    gains = [a.mean() - b.mean() for a, b in zip(scores["--fill"], scores["forward tracking"], strict=True)]
    print(f"Over {len(gains)} sequences, --fill gains {mean_and_error(gains)} on forward tracking.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="+", type=Path, metavar="SEQUENCES")
    parser.add_argument("--engine", metavar="PLAN")
    parser.add_argument("--every", type=int, default=100, metavar="FRAMES")
    options = parser.parse_args()
    with siamfda.Model(options.engine, threads=1) as loaded:
        measure([one for folder in options.folders for one in find_sequences(folder)], loaded, options.every)
