"""fda-train: train a tracker's weights from a recipe and data sets."""

import argparse
from pathlib import Path

from siamfda.cli.parser import Parser, require_extra
from siamfda.errors import InputError


def _train(options: argparse.Namespace) -> None:
    if min(options.workers or 0, options.validation_frames or 0) < 0:
        raise InputError("--workers and --validation-frames cannot be below zero")
    require_extra("train", "torch", "safetensors", "matplotlib", "huggingface_hub", "tomli")
    from siamfda_train.recipe import read_recipe
    from siamfda_train.setup import RunOptions, train

    overrides = options.set + ([f"schedule.minutes={options.minutes}"] if options.minutes is not None else [])
    train(
        read_recipe(options.recipe, tuple(overrides)),
        RunOptions(
            options.data,
            options.weights,
            options.output,
            options.workers,
            options.validate,
            options.validation_frames,
        ),
    )


def main(argv: list[str] | None = None) -> int:
    parser = Parser(
        "fda-train",
        "Train or fine-tune SiamFDA. Running the same command again resumes the run.",
        [
            "fda-train finetune --weights lite --data video samples --minutes 1",
            "fda-train paper --data got10k GOT-10k --data coco COCO 0.5 -o runs/paper",
        ],
    )
    add = parser.add_argument
    add("recipe", help="paper, lite, finetune, or a TOML file")
    add(
        "--data",
        action="append",
        nargs="+",
        required=True,
        metavar=("KIND PATH", "WEIGHT"),
        help="a data set and its relative share of the pairs; repeat it for more. KIND is video for your "
        "own labelled videos, and docs/training.md lists the others",
    )
    add(
        "--weights", type=Path, metavar="FILE", help="a checkpoint to start from, or lite for the bundled one"
    )
    add(
        "--output",
        "-o",
        type=Path,
        default=Path("runs/siamfda"),
        metavar="DIR",
        help="the run's folder (default: runs/siamfda)",
    )
    add("--minutes", type=float, help="a time budget for training, to which the schedule is fitted")
    add(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="change one setting of the recipe, such as schedule.batch=16",
    )
    add(
        "--validate",
        type=Path,
        metavar="PATH",
        help="labelled videos to track before and during training (default: a held-out part of the data)",
    )
    add(
        "--validation-frames",
        type=int,
        metavar="N",
        help="how many frames to track each time, or 0 for none (default: 2000, and 400 for ResNet-50)",
    )
    add("--workers", type=int, metavar="N", help="processes that make pairs (default: 8 for a GPU, else 0)")
    return parser.run(_train, argv)
