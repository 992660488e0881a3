"""fda-train: train a tracker's weights from a recipe and data sets."""

import argparse
from pathlib import Path

from siamfda.cli.parser import Parser, require_extra


def _train(options: argparse.Namespace) -> None:
    require_extra("train", "torch", "safetensors", "matplotlib", "huggingface_hub", "tomli")
    from siamfda_train.setup import train

    overrides = options.set + ([f"schedule.minutes={options.minutes}"] if options.minutes is not None else [])
    train(options.recipe, tuple(overrides), options.data, options.weights, options.output, options.workers)


def main(argv: list[str] | None = None) -> int:
    parser = Parser("fda-train", description="Train SiamFDA. Running the same command again resumes.")
    parser.add_argument("recipe", help="paper, lite, finetune, or a TOML file")
    parser.add_argument(
        "--data",
        action="append",
        nargs="+",
        required=True,
        metavar=("KIND PATH", "WEIGHT"),
        help="a data set and its relative share of the pairs; repeat for more",
    )
    parser.add_argument(
        "--weights", type=Path, help="a checkpoint to start from, or 'lite' for the bundled one"
    )
    parser.add_argument("--output", type=Path, default=Path("runs/siamfda"), help="the run's folder")
    parser.add_argument("--minutes", type=float, help="a time budget, to which the schedule is fitted")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="change the recipe")
    parser.add_argument("--workers", type=int, help="loader processes (default: 8 for a GPU, else none)")
    return parser.run(_train, argv)
