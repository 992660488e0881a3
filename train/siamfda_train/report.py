"""What a run leaves to look at: its curves and a contact sheet of pairs."""

import csv
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure

from siamfda._util.files import replacing
from siamfda_train.pairs import Pair

LOG = "log.csv"
COLUMNS = ("pairs", "minutes", "loss", "iou", "validation_loss", "validation_iou", "validation_auc")
PANELS = (("loss", "validation_loss"), ("iou", "validation_iou"), ("validation_auc",))
SHEET_COLUMNS = 4


def write_curves(history: list[dict[str, float]], folder: Path) -> None:
    """Not every row has every column: clips are tracked at only some checkpoints, and before the first."""
    columns = [column for column in COLUMNS if any(column in row for row in history)]
    with replacing(folder / LOG) as scratch, scratch.open("w", newline="") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows(history)
    panels = [panel for panel in PANELS if panel[0] in columns]
    figure = Figure(figsize=(5 * len(panels), 4))
    figure.subplots_adjust(left=0.06, right=0.98, top=0.95, bottom=0.12)
    for axes, panel in zip(figure.subplots(1, len(panels)), panels, strict=True):
        for column in panel:
            points = [(row["pairs"], row[column]) for row in history if column in row]
            axes.plot(*zip(*points, strict=True), ".-", label=column.replace("_", " "))
        axes.set_xlabel("pairs")
        axes.legend()
    with replacing(folder / "curves.png") as scratch:
        figure.savefig(scratch)


def write_contact_sheet(pairs: Sequence[Pair], path: Path) -> None:
    """Each template beside its search crop; the box is green for the target and red for another object."""
    tiles = []
    for pair in pairs:
        size = len(pair.search)
        left, top, right, bottom = (pair.box + size / 2).round().astype(int).tolist()
        colour = (0, 255, 0) if pair.positive else (0, 0, 255)
        search = cv2.rectangle(pair.search.copy(), (left, top), (right - 1, bottom - 1), colour)
        template = np.pad(pair.template, ((0, size - len(pair.template)), (8, 2), (0, 0)))
        tiles.append(np.hstack([template, search]))
    rows = [np.hstack(tiles[start : start + SHEET_COLUMNS]) for start in range(0, len(tiles), SHEET_COLUMNS)]
    path.write_bytes(cv2.imencode(".jpg", np.vstack(rows))[1].tobytes())
