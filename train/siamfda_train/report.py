"""What a run leaves to look at: its curves and a contact sheet of pairs."""

import csv
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure

from siamfda._util.files import replacing
from siamfda_train.pairs import Pair

SHEET_COLUMNS = 4


def write_curves(history: list[dict[str, float]], folder: Path) -> None:
    with replacing(folder / "log.csv") as scratch, scratch.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(history[0]))
        writer.writeheader()
        writer.writerows(history)
    figure = Figure(figsize=(10, 4), layout="constrained")
    pairs = [row["pairs"] for row in history]
    for axes, name in zip(figure.subplots(1, 2), ("loss", "iou"), strict=True):
        for column in (name, f"validation_{name}"):
            axes.plot(pairs, [row[column] for row in history], ".-", label=column.replace("_", " "))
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
