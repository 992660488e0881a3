"""fda-eval: score the tracker on a benchmark, compare results, search settings, or compare backends."""

import argparse
import importlib.util
import json
import sys
import time
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from siamfda._util.files import refuse_overwriting, replacing
from siamfda.backends.base import PRECISIONS
from siamfda.cli.parser import Parser, model_options, rule_options
from siamfda.errors import InputError
from siamfda.evaluation import lockstep, one_pass, reset, tuning
from siamfda.evaluation.report import Scores, plot, table, tables
from siamfda.evaluation.results import read_result, result_path, write_result
from siamfda.labels.attributes import read_attributes
from siamfda.labels.sequences import Sequence, find_sequences
from siamfda.model import Model
from siamfda.tracker import MultiTracker

SHOWN_TRIALS = 10


def _say(message: object) -> None:
    print(message, file=sys.stderr)


def _progress(sequences: list[Sequence]) -> Iterable[Sequence]:
    return tqdm(sequences, unit=" sequences", leave=False, disable=None)


def _track(options: argparse.Namespace, sequences: list[Sequence]) -> None:
    paths = [result_path(options.output, sequence, options.protocol) for sequence in sequences]
    refuse_overwriting(paths, [sequence.truth for sequence in sequences])
    with Model(**model_options(options)) as model:
        _say(model)
        tracker = MultiTracker(model, **rule_options(options))
        for sequence in _progress(sequences):
            began = time.perf_counter()
            entries = (
                reset.track(tracker, sequence)
                if options.protocol == "vot"
                else list(one_pass.track([tracker], sequence)[0])
            )
            write_result(options.output, sequence, options.protocol, entries, time.perf_counter() - began)
    _say(f"results are in {options.output}")


def _report(options: argparse.Namespace, sequences: list[Sequence], folders: list[Path]) -> None:
    trackers = {str(folder): Scores(options.protocol, options.eao) for folder in folders}
    for folder, scores in trackers.items():
        for sequence in sequences:
            scores.add(sequence, read_result(Path(folder), sequence, options.protocol))
    print(tables(trackers, read_attributes(options.dataset, sequences)))
    if options.protocol == "vot":
        return
    if importlib.util.find_spec("matplotlib") is None:
        _say("for plots, run in the checkout: pip install '.[eval]'")
    else:
        plot(trackers, path := options.output / ("comparison.png" if options.compare else "plots.png"))
        _say(f"plots are in {path}")


def _search(options: argparse.Namespace, sequences: list[Sequence]) -> None:
    with Model(**model_options(options)) as model:
        trials = tuning.search(
            model, _progress(sequences), options.protocol, options.eao, options.search, rule_options(options)
        )
    best = list(trials)[:SHOWN_TRIALS]
    print(table("rank", {str(rank): asdict(s) | trials[s].figures() for rank, s in enumerate(best, 1)}))
    with replacing(path := options.output / "settings.json") as scratch:
        scratch.write_text(json.dumps(asdict(best[0])))
    weights = f" --weights {options.engine}" if options.engine else ""
    _say(f"to keep the best: fda-export{weights} --settings {path} --output tuned.plan")


def _against(options: argparse.Namespace, sequences: list[Sequence]) -> None:
    loading = model_options(options)
    changed: dict[str, Any] = loading | dict.fromkeys(("backend", "device", "precision"), "auto")
    for word in options.against.split(","):
        changed[
            "precision" if word in PRECISIONS else "device" if word.startswith(("cpu", "cuda")) else "backend"
        ] = word
    with Model(**changed) as reference, Model(**loading) as other:
        _say(f"{other}\nagainst {reference}")
        rows = {
            sequence.name: lockstep.compare(reference, other, sequence) for sequence in _progress(sequences)
        }
    rows["overall"] = np.concatenate(list(rows.values()))
    print(table("sequence", {name: lockstep.figures(part) for name, part in rows.items() if len(part)}))


def _evaluate(options: argparse.Namespace) -> None:
    sequences = find_sequences(options.dataset)
    layouts = {sequence.layout for sequence in sequences}
    if options.protocol is None and len(layouts) > 1 and not options.against:
        raise InputError(
            f"{options.dataset} mixes sets ({', '.join(sorted(layouts))}); give one, or --protocol"
        )
    options.protocol = options.protocol or layouts.pop()
    options.eao = options.eao or ("vot2019" if options.preset == "vot2019" else "vot2018")
    labelled = all(sequence.labelled for sequence in sequences)
    if not labelled and (options.compare or options.search or options.protocol == "vot"):
        raise InputError(
            f"{options.dataset} has sequences with a first box alone, which cannot be scored here"
        )
    if options.search is not None and not 1 <= options.search <= 1000:
        raise InputError("--search takes from 1 to 1000 trials")
    if options.against:
        _against(options, sequences)
        return
    options.output.mkdir(parents=True, exist_ok=True)
    if options.search:
        _search(options, sequences)
        return
    if not options.compare:
        _track(options, sequences)
    if labelled:
        _report(options, sequences, options.compare or [options.output])
    else:
        _say("this set's ground truth is withheld; zip the results for its server")


def main(argv: list[str] | None = None) -> int:
    parser = Parser("fda-eval", description="Score the tracker on a benchmark.")
    add = parser.add_argument
    add(
        "dataset", type=Path, help="OTB, LaSOT, TNL2K, GOT-10k or VOT as downloaded, or videos with box files"
    )
    add("--output", "-o", type=Path, default=Path("results"), metavar="DIR", help="for results and plots")
    add("--protocol", choices=("one-pass", "got10k", "vot"), help="default: the set's own")
    add("--eao", choices=tuple(reset.EAO_LENGTHS), help="whose lengths EAO averages over (default: vot2018)")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode(
        "--compare",
        type=Path,
        nargs="+",
        metavar="DIR",
        help="score these folders of results, and track nothing",
    )
    mode("--search", type=int, metavar="TRIALS", help="search the four tracker settings")
    mode(
        "--against",
        metavar="REFERENCE",
        help="compare step by step with such as fp32 or onnxruntime,cpu,fp32",
    )
    parser.add_model_options()
    parser.add_rule_options()
    return parser.run(_evaluate, argv)
