"""From a command's options to a finished run."""

import math
import os
import sys
import zlib
from dataclasses import replace
from pathlib import Path

import cv2
import torch
from torch import distributed

from siamfda.errors import InputError
from siamfda_train.datasets import Source, read_source
from siamfda_train.loop import SKIPPED, WEIGHTS, Trainer
from siamfda_train.pairs import PairSet
from siamfda_train.recipe import read_recipe
from siamfda_train.report import SHEET_COLUMNS, write_contact_sheet
from siamfda_train.start import new_network, trained_network

HOLD_OUT_ONE_IN = 50  # scenes
VALIDATION_BATCHES = 8


def _source(words: list[str], skipped: list[str]) -> Source:
    try:
        kind, path, weight = words if len(words) == 3 else (*words, "1")
        if not 0 < float(weight) < math.inf:
            raise ValueError
    except ValueError:
        raise InputError(f"cannot read --data {' '.join(words)}; give KIND PATH and maybe a weight") from None
    return read_source(kind, Path(path), float(weight), skipped)


def _split(source: Source) -> tuple[Source, Source]:
    """For training and for validation. A set with too few scenes to spare one serves as both."""
    parts: tuple[list, list] = ([], [])
    for track in source.tracks:
        parts[zlib.crc32(track.scene.encode()) % HOLD_OUT_ONE_IN == 0].append(track)
    if not all(parts):
        return source, source
    return replace(source, tracks=parts[0]), replace(source, tracks=parts[1])


def _join_processes() -> torch.device:
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True
    if distributed.is_torchelastic_launched():
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    return device


def train(
    name: str,
    overrides: tuple[str, ...],
    data: list[list[str]],
    weights: Path | None,
    folder: Path,
    workers: int | None,
) -> None:
    recipe = read_recipe(name, overrides)
    if name == "finetune" and weights is None:
        raise InputError("fine-tuning needs a start; pass --weights FILE, or --weights lite")
    if weights is not None and weights.resolve() == (folder / WEIGHTS).resolve():
        raise InputError(f"the run would overwrite its own start, {weights}; choose another --output")
    cv2.setNumThreads(0)
    torch.manual_seed(recipe.seed)
    skipped: list[str] = []
    training, held_out = zip(*(_split(_source(words, skipped)) for words in data), strict=True)
    network = (
        trained_network(weights, recipe.model.fade) if weights else new_network(recipe.model, recipe.backbone)
    )
    geometry = network.config.geometry
    pairs = PairSet(list(training), recipe.pairs, geometry, recipe.seed)
    fixed = PairSet(list(held_out), recipe.pairs, geometry, recipe.seed + 1)
    validation = [fixed[index] for index in range(VALIDATION_BATCHES * recipe.schedule.batch)]

    device = _join_processes()
    folder.mkdir(parents=True, exist_ok=True)
    trainer = Trainer(network, recipe, folder, device)
    trainer.position.skipped += skipped + [name for pair in validation for name in pair.skipped.splitlines()]
    if trainer.rank == 0:
        write_contact_sheet([pairs[index] for index in range(6 * SHEET_COLUMNS)], folder / "pairs.jpg")
        objects = sum(len(source.tracks) for source in training)
        start = f", resuming at {trainer.position.pairs:,} pairs" if trainer.position.pairs else ""
        print(f"training {network.config.name} on {objects:,} objects, on {device}{start}", file=sys.stderr)
    trainer.run(pairs, validation, (8 if device.type == "cuda" else 0) if workers is None else workers)
    if trainer.rank == 0:
        if names := trainer.position.skipped:
            print(
                f"skipped {len(set(names))} corrupt, such as {names[0]}: see {folder / SKIPPED}",
                file=sys.stderr,
            )
        print(
            f"trained on {trainer.position.pairs:,} pairs; next: fda-export --weights {folder / WEIGHTS}",
            file=sys.stderr,
        )
    if distributed.is_initialized():
        distributed.destroy_process_group()
