"""Scores as printed tables and as plots."""

import math
from collections.abc import Mapping
from pathlib import Path

from tabulate import tabulate

from siamfda._util.files import replacing_output
from siamfda.evaluation import one_pass
from siamfda.evaluation.protocols import Run
from siamfda.evaluation.scores import Scores, differences
from siamfda.labels.scoring import OVERLAPS, PIXELS, SHARES, Curves


def table(title: str, rows: Mapping[str, Mapping[str, object]]) -> str:
    def cell(value: object) -> str:
        if isinstance(value, float):
            return "-" if math.isnan(value) else f"{value:.3f}"
        return str(value)

    columns = list(next(iter(rows.values())))
    lines = [[name, *map(cell, row.values())] for name, row in rows.items()]
    alignment = ["left", *["right"] * len(columns)]
    return tabulate(lines, [title, *columns], "plain", disable_numparse=True, colalign=alignment)


def _breakdown(title: str, trackers: Mapping[str, Scores], groups: Mapping[str, list[Run]]) -> str:
    """One tracker's every figure. Of several, one figure, and its difference from the first tracker's."""
    (_, base), *others = trackers.items()
    if not others:
        return table(title, {name: base.figures(runs) for name, runs in groups.items()})
    figure = "accuracy" if base.protocol.resets else base.protocol.headline  # EAO needs a whole set
    rows: dict[str, dict[str, object]] = {}
    for name, runs in groups.items():
        rows[name] = {label: scores.figures(runs)[figure] for label, scores in trackers.items()}
        if title != "sequence":  # one video has no standard error
            rows[name] |= {f"{label} gains": differences(one, base, runs)[figure] for label, one in others}
    return table(f"{title} ({figure})", rows)


def tables(trackers: Mapping[str, Scores], runs: list[Run], attributes: Mapping[str, list[str]]) -> list[str]:
    by_sequence: dict[str, list[Run]] = {}
    by_start: dict[str, list[Run]] = {}
    for run in runs:
        by_sequence.setdefault(run.sequence.name, []).append(run)
        by_start.setdefault(run.start, []).append(run)
    by_attribute = {
        f"{attribute} ({len(names)})": [run for name in names for run in by_sequence[name]]
        for attribute, names in attributes.items()
    }
    parts = [_breakdown("sequence", trackers, by_sequence)]
    if by_attribute:
        parts.append(_breakdown("attribute", trackers, by_attribute))
    if len(by_start) > 1:
        parts.append(_breakdown("start", trackers, by_start))
    parts.append(table("overall", {label: scores.figures() for label, scores in trackers.items()}))
    (first, base), *others = trackers.items()
    if others:
        parts.append(table(f"less {first}", {label: differences(one, base) for label, one in others}))
    return parts


def calibration_tables(trackers: Mapping[str, Scores]) -> list[str]:
    return [table(f"score in {label}", one_pass.calibration(one.parts())) for label, one in trackers.items()]


def plot(trackers: Mapping[str, Scores], path: Path) -> None:
    from matplotlib.figure import Figure

    panels = [
        ("Success", "overlap threshold", OVERLAPS),
        ("Precision", "centre error threshold (pixels)", PIXELS),
        ("Normalised precision", "centre error threshold (share of size)", SHARES),
    ]
    means = {name: Curves.mean(part.curves for part in one.parts()) for name, one in trackers.items()}
    figure = Figure(figsize=(14, 4.2))
    figure.subplots_adjust(left=0.04, right=0.98, bottom=0.12, wspace=0.15)
    for index, axes in enumerate(figure.subplots(1, 3)):
        title, label, thresholds = panels[index]
        lines = [axes.plot(thresholds, curves[index])[0] for curves in means.values()]
        names = [f"{name} [{list(curves.figures().values())[index]:.3f}]" for name, curves in means.items()]
        for text in axes.legend(lines, names).get_texts():
            text.set_parse_math(False)  # a folder's name may hold dollar signs
        axes.set(title=title, xlabel=label, ylim=(0, 1), xlim=(0, thresholds[-1]))
        axes.grid(alpha=0.3)
    with replacing_output(path) as scratch:
        figure.savefig(scratch)
