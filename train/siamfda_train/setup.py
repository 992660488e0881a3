"""From a command's options to a finished run."""

import math
import os
import shlex
import sys
import zlib
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import torch
from torch import distributed
from torch.utils.data import default_collate

from siamfda.errors import InputError
from siamfda.labels.layouts import find_sequences
from siamfda_export.checkpoint import load_network
from siamfda_export.network import Network
from siamfda_train.datasets import Source, read_source
from siamfda_train.loop import CHECKPOINT, SKIPPED, WEIGHTS, Trainer
from siamfda_train.pairs import PairSet
from siamfda_train.pruning import pruned
from siamfda_train.recipe import Recipe
from siamfda_train.report import LOG, SHEET_COLUMNS, write_contact_sheet
from siamfda_train.start import new_network, trained_network
from siamfda_train.validation import Clips, sequences_of, split, verdict

SHEET_ROWS = 6
PRUNING_CROPS = 128
VALIDATION_BATCHES = 8
VALIDATION_FRAMES_LITE, VALIDATION_FRAMES_RESNET = 2000, 400  # they are tracked on the CPU


@dataclass(frozen=True)
class RunOptions:
    data: list[list[str]]  # each set's kind, path and perhaps weight
    weights: Path | None
    folder: Path
    workers: int | None = None
    validate: Path | None = None
    validation_frames: int | None = None


def _say(message: str) -> None:
    if not distributed.is_initialized() or distributed.get_rank() == 0:
        print(message, file=sys.stderr)


def _source(words: list[str], skipped: list[str]) -> Source:
    try:
        kind, path, weight = words if len(words) == 3 else (*words, "1")
        if not 0 < float(weight) < math.inf:
            raise ValueError
    except ValueError:
        raise InputError(f"cannot read --data {' '.join(words)}; give KIND PATH and maybe a weight") from None
    return read_source(kind, Path(path), float(weight), skipped)


def _join_processes() -> torch.device:
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True
    if distributed.is_torchelastic_launched():
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    return device


def _check_start(recipe: Recipe, options: RunOptions) -> None:
    folder, weights = options.folder, options.weights
    if weights is not None and weights.resolve() in (
        (folder / name).resolve() for name in (WEIGHTS, CHECKPOINT)
    ):
        raise InputError(f"the run would overwrite its own start, {weights}; choose another --output")
    if (folder / CHECKPOINT).exists():
        return
    if recipe.needs_weights and weights is None:
        raise InputError("fine-tuning needs a start; pass --weights FILE, or --weights lite")
    for path in (folder / WEIGHTS, folder / LOG):
        if path.exists():
            raise InputError(f"a new run would overwrite {path}; choose another --output, or delete it")


def _network(recipe: Recipe, options: RunOptions, sources: list[Source]) -> Network:
    """A resumed run has its checkpoint's shape, whatever the recipe and the bundled model are today."""
    if (checkpoint := options.folder / CHECKPOINT).exists():
        return load_network(checkpoint)
    model, weights = recipe.model, options.weights
    network = trained_network(weights, model) if weights else new_network(model, recipe.backbone)
    if not (model.pruned and network.config.lite) or network.config.pruned:
        return network
    pairs = PairSet(sources, recipe.pairs, network.config.geometry, recipe.seed)
    return pruned(network, default_collate([pairs[index].search for index in range(PRUNING_CROPS)]))


def _checksums(recipe: Recipe, options: RunOptions, sources: list[Source]) -> dict[str, int]:
    """Of what decides a run's result, apart from its length."""
    data = 0
    for source in sources:
        data = zlib.crc32(repr(source.weight).encode(), data)
        for track in source.tracks:
            data = zlib.crc32(os.fsencode(track.scene) + track.boxes.tobytes(), data)
    endless = replace(recipe, schedule=replace(recipe.schedule, pairs=0, minutes=0, checkpoint_minutes=0))
    return {
        "data": data,
        "recipe": zlib.crc32(repr(endless).encode()),
        "--weights": zlib.crc32(os.fsencode(options.weights or "")),
    }


def _check_resuming(trainer: Trainer, inputs: dict[str, int]) -> None:
    """A run that is given something new must not report success and train nothing."""
    before, folder = trainer.position.inputs, trainer.folder
    changed = " and ".join(name for name in inputs if before.get(name) != inputs[name])
    if trainer.progress >= 1 and changed:
        cause = f", and had other {changed}" if before else ""
        raise InputError(
            f"the run in {folder} is finished{cause}, so nothing was trained; choose another --output, "
            f"with --weights {folder / WEIGHTS} to build on it"
        )
    if before and changed:
        _say(f"the run in {folder} began with other {changed}; it goes on from its checkpoint")
    trainer.position.inputs = inputs


def _clips(options: RunOptions, network: Network, splits: list[tuple[Source, Source]]) -> Clips:
    frames = options.validation_frames
    if frames is None:
        frames = VALIDATION_FRAMES_LITE if network.config.lite else VALIDATION_FRAMES_RESNET
    if options.validate:
        return Clips.within(find_sequences(options.validate), frames)
    unseen = [track for training, held_out in splits if held_out is not training for track in held_out.tracks]
    clips = Clips.within(sequences_of(unseen), frames)
    if frames and not clips.sequences:
        _say("the data has no video to spare for tracking; to see whether training helps, pass --validate")
    return clips


def _conclude(trainer: Trainer, trained: bool) -> None:
    position, folder = trainer.position, trainer.folder
    if names := position.skipped:
        _say(f"skipped {len(set(names))} corrupt, all listed in {folder / SKIPPED}; the first is {names[0]}")
    if position.latest_scores:
        _say(verdict(position.first_scores, position.latest_scores))
    done = "trained on" if trained else "nothing is left to train: the run had ended at"
    _say(f"{done} {position.pairs:,} pairs; next: fda-export --weights {shlex.quote(str(folder / WEIGHTS))}")


def train(recipe: Recipe, options: RunOptions) -> None:
    _check_start(recipe, options)
    cv2.setNumThreads(0)
    torch.manual_seed(recipe.seed)
    skipped: list[str] = []
    sources = [_source(words, skipped) for words in options.data]
    splits = [split(source, cut_videos=options.validate is None) for source in sources]
    sources_to_train = [training for training, _ in splits]
    network = _network(recipe, options, sources_to_train)
    geometry = network.config.geometry
    pairs = PairSet(sources_to_train, recipe.pairs, geometry, recipe.seed)
    fixed = PairSet([held_out for _, held_out in splits], recipe.pairs, geometry, recipe.seed + 1)
    validation = [fixed[index] for index in range(VALIDATION_BATCHES * recipe.schedule.batch)]

    device = _join_processes()
    trainer = Trainer(network, recipe, _clips(options, network, splits), options.folder, device)
    position, unfinished = trainer.position, trainer.progress < 1
    _check_resuming(trainer, _checksums(recipe, options, sources))
    if unfinished:
        options.folder.mkdir(parents=True, exist_ok=True)
        position.skipped += skipped + [name for pair in validation for name in pair.skipped.splitlines()]
        objects = sum(len(training.tracks) for training, _ in splits)
        start = f", resuming at {position.pairs:,} pairs" if position.pairs else ""
        _say(f"training {network.config.name} on {objects:,} objects, on {device}{start}")
        if trainer.rank == 0:
            write_contact_sheet(
                [pairs[n] for n in range(SHEET_ROWS * SHEET_COLUMNS)], options.folder / "pairs.jpg"
            )
            if options.weights and trainer.clips.sequences and not position.pairs:
                trainer.track_before_training()
        default_workers = 8 if device.type == "cuda" else 0
        trainer.run(pairs, validation, default_workers if options.workers is None else options.workers)
    _conclude(trainer, trained=unfinished)
    if distributed.is_initialized():
        distributed.destroy_process_group()
