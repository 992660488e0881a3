"""Scoring folders of results: tables and plots."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from siamfda.evaluation import one_pass, reset
from siamfda.evaluation.one_pass import Curves
from siamfda.labels.sequences import Sequence

Figures = dict[str, float]


class Scores:
    """One tracker's results on a set. `year` picks the lengths over which VOT's EAO averages."""

    def __init__(self, protocol: str, year: str) -> None:
        self.protocol, self.year = protocol, year
        self.by_name: dict[str, Any] = {}
        self.curves: list[Curves] = []

    def add(self, sequence: Sequence, entries: list[np.ndarray]) -> None:
        if self.protocol == "vot":
            self.by_name[sequence.name] = reset.measure(entries, sequence.regions, sequence.frame_size)
            return
        self.curves.append(one_pass.curves(np.array(entries), sequence.boxes))
        self.by_name[sequence.name] = self.curves[-1]
        if self.protocol == "got10k":
            self.by_name[sequence.name] = one_pass.got10k_overlaps(
                np.array(entries), sequence.boxes, sequence.frame_size
            )

    def figures(self, names: list[str] | None = None) -> Figures:
        parts = [self.by_name[name] for name in names or self.by_name]
        if self.protocol == "vot":
            return reset.figures(parts, self.year)
        return (
            one_pass.got10k_figures(np.concatenate(parts))
            if self.protocol == "got10k"
            else Curves.mean(parts).figures()
        )

    def headline(self) -> float:
        figures = self.figures()
        return next(figures[name] for name in ("AUC", "AO", "EAO") if name in figures)


def table(title: str, rows: Mapping[str, Figures]) -> str:
    def cell(value: float) -> str:
        return str(value) if isinstance(value, int) else "-" if math.isnan(value) else f"{value:.3f}"

    columns = list(next(iter(rows.values())))
    lines = [[title, *columns], *([name, *map(cell, row.values())] for name, row in rows.items())]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    return "\n".join("  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in lines)


def tables(trackers: Mapping[str, Scores], attributes: Mapping[str, list[str]]) -> str:
    """By sequence and attribute: one tracker's every figure, or several trackers' first."""
    only, *others = trackers.values()

    def row(names: list[str]) -> Figures:
        if not others:
            return only.figures(names)
        return {label: next(iter(scores.figures(names).values())) for label, scores in trackers.items()}

    measure = f" ({next(iter(only.figures()))})" if others else ""
    parts = [table(f"sequence{measure}", {name: row([name]) for name in only.by_name})]
    if attributes:
        parts.append(
            table(
                f"attribute{measure}",
                {f"{key} ({len(names)})": row(names) for key, names in attributes.items()},
            )
        )
    parts.append(table("overall", {label: scores.figures() for label, scores in trackers.items()}))
    return "\n\n".join(parts)


def plot(trackers: Mapping[str, Scores], path: Path) -> None:
    from matplotlib.figure import Figure

    panels = [
        ("Success", "overlap threshold", one_pass.OVERLAPS),
        ("Precision", "centre error threshold (pixels)", one_pass.PIXELS),
        ("Normalised precision", "centre error threshold (share of size)", one_pass.SHARES),
    ]
    figure = Figure(figsize=(14, 4.2), layout="constrained")
    for index, (axes, (title, label, thresholds)) in enumerate(
        zip(figure.subplots(1, 3), panels, strict=True)
    ):
        means = {name: Curves.mean(scores.curves) for name, scores in trackers.items()}
        lines = [axes.plot(thresholds, curves[index])[0] for curves in means.values()]
        legend = axes.legend(
            lines, [f"{name} [{list(c.figures().values())[index]:.3f}]" for name, c in means.items()]
        )
        for text in legend.get_texts():
            text.set_parse_math(False)  # a folder's name may hold dollar signs
        axes.set(title=title, xlabel=label, ylim=(0, 1), xlim=(0, thresholds[-1]))
        axes.grid(alpha=0.3)
    figure.savefig(path)
