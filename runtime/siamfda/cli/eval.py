"""fda-eval: score the tracker on labelled footage, compare results, search settings, or compare backends."""

import argparse
import importlib.util
import json
import shlex
import sys
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from siamfda._util.files import refuse_overwriting, replacing_output
from siamfda.backends.base import PRECISIONS
from siamfda.cli.parser import Parser, parsed_model_options, parsed_tracker_options
from siamfda.errors import InputError
from siamfda.evaluation import lockstep, report, reset, tuning
from siamfda.evaluation.benchmark import score_folder, track_set
from siamfda.evaluation.protocols import PROTOCOLS, Protocol, Run
from siamfda.evaluation.results import result_files
from siamfda.evaluation.workers import Workers
from siamfda.jobs.labelled import STARTS
from siamfda.jobs.options import ModelOptions
from siamfda.labels.attributes import read_attributes
from siamfda.labels.layouts import find_sequences
from siamfda.labels.sequences import Sequence

SHOWN_TRIALS, MAX_TRIALS = 10, 1000


def _say(message: object) -> None:
    print(message, file=sys.stderr)


def _plot_path(options: argparse.Namespace, protocol: Protocol) -> Path | None:
    if protocol.resets or importlib.util.find_spec("matplotlib") is None:
        return None
    return options.output / ("comparison.png" if options.compare else "plots.png")


def _prepare_output(options: argparse.Namespace, runs: list[Run], paths: list[Path | None]) -> None:
    refuse_overwriting(filter(None, paths), {run.sequence.truth for run in runs})
    options.output.mkdir(parents=True, exist_ok=True)


def _track(options: argparse.Namespace, runs: list[Run], protocol: Protocol, damage: list[str]) -> None:
    paths = [path for run in runs for path in result_files(options.output, run, protocol)]
    _prepare_output(options, runs, [*paths, _plot_path(options, protocol)])
    with closing(Workers([parsed_model_options(options)], options.workers)) as workers:
        _say(workers.models[0])
        track_set(workers, runs, protocol, parsed_tracker_options(options), options.output, damage)
    _say(f"results are in {options.output}")


def _report(options: argparse.Namespace, runs: list[Run], protocol: Protocol) -> None:
    folders = options.compare or [options.output]
    trackers = {str(folder): score_folder(folder, runs, protocol) for folder in folders}
    sequences = list(dict.fromkeys(run.sequence for run in runs))
    parts = report.tables(trackers, runs, read_attributes(options.dataset, sequences))
    print(*parts, *(report.calibration_tables(trackers) if options.calibration else ()), sep="\n\n")
    if path := _plot_path(options, protocol):
        _prepare_output(options, runs, [path])
        report.plot(trackers, path)
        _say(f"plots are in {path}")
    elif not protocol.resets:
        _say("for plots, run in the checkout: pip install '.[eval]'")


def _search(options: argparse.Namespace, runs: list[Run], protocol: Protocol, damage: list[str]) -> None:
    names, path = (
        tuning.tuned_names(options.tune or "settings", options.preset),
        options.output / "settings.json",
    )
    _prepare_output(options, runs, [path])
    with closing(Workers([parsed_model_options(options)], options.workers)) as workers:
        drawn = tuning.draw_trials(workers.models[0], parsed_tracker_options(options), names, options.search)
        trials = tuning.search(workers, runs, protocol, drawn, damage)
    ranking = tuning.ranked(trials)
    rows = {}
    for rank, trial in enumerate(ranking, 1):
        if rank <= SHOWN_TRIALS or trial.number == 0:
            label = f"{rank} (in use)" if trial.number == 0 else str(rank)
            rows[label] = {name: trial.values()[name] for name in names} | trial.scores.figures()
    print(report.table("rank", rows))
    if gain := tuning.gain_on_other_videos(trials):
        print(f"\non videos that had no say in the choice, the search changes {protocol.headline} by {gain}")
    else:
        _say("one video cannot show whether the best trial is better on others too; label several")
    with replacing_output(path) as scratch:
        scratch.write_text(json.dumps(ranking[0].saved(), indent=2) + "\n")
    weights = ["--weights", options.engine] if options.engine else []
    words = ["fda-export", *weights, "--settings", str(path), "--output", "tuned.plan"]
    _say(f"to keep the best: {shlex.join(words)}")


def _reference(text: str, tested: ModelOptions) -> ModelOptions:
    reference = ModelOptions(tested.plan, threads=tested.threads)
    for word in text.lower().replace(",", " ").split():
        if word in PRECISIONS:
            reference = replace(reference, precision=word)
        elif word.startswith(("cpu", "cuda")):
            reference = replace(reference, device=word)
        else:
            reference = replace(reference, backend=word)
    return reference


def _against(options: argparse.Namespace, sequences: list[Sequence], damage: list[str]) -> None:
    tested = parsed_model_options(options)
    with closing(Workers([_reference(options.against, tested), tested], options.workers)) as workers:
        _say(f"{workers.models[1]}\nagainst {workers.models[0]}")
        compare = partial(lockstep.compare, parsed_tracker_options(options))
        answers = dict(workers.run(compare, sequences, len))
    damage += [message for _, messages in answers.values() for message in messages]
    rows = {sequence.name: lockstep.figures([answers[sequence][0]]) for sequence in sequences}
    overall = lockstep.figures(answers[sequence][0] for sequence in sequences)
    print(report.table("sequence", rows), report.table("overall", {options.against: overall}), sep="\n\n")


def _protocol(options: argparse.Namespace, sequences: list[Sequence]) -> Protocol:
    """The protocol to follow. Options that do not fit it or the set are refused."""
    layouts = sorted({sequence.layout for sequence in sequences})
    if options.protocol is None and len(layouts) > 1:
        raise InputError(f"{options.dataset} mixes sets ({', '.join(layouts)}); give one, or --protocol")
    year = options.eao or ("vot2019" if options.preset == "vot2019" else "vot2018")
    protocol = Protocol(options.protocol or layouts[0], year)
    other_starts = options.starts != ["forward"]
    needs_labels = options.compare or options.search or options.calibration or protocol.resets or other_starts
    for sequence in sequences:
        if needs_labels and not sequence.labelled:
            raise InputError(f"{sequence.truth} holds a first box alone, which cannot be scored; label more")
    if (other_starts and protocol.name != "one-pass") or (options.calibration and protocol.resets):
        option = "--starts" if other_starts else "--calibration"
        raise InputError(f"the {protocol.name} protocol has no {option}; add --protocol one-pass")
    return protocol


def _evaluate(options: argparse.Namespace) -> int:
    if options.tune is not None and not options.search:
        raise InputError("--tune says what a search changes; add --search TRIALS")
    sequences, damage = find_sequences(options.dataset), list[str]()
    for note in filter(None, map(Sequence.shortfall, sequences)):
        _say(note)
    if options.against:
        _against(options, sequences, damage)
    else:
        protocol = _protocol(options, sequences)
        runs = [Run(sequence, start) for sequence in sequences for start in options.starts]
        if options.search:
            _search(options, runs, protocol, damage)
        else:
            if not options.compare:
                _track(options, runs, protocol, damage)
            if all(sequence.labelled for sequence in sequences):
                _report(options, runs, protocol)
            else:
                _say("some sequences have a first box alone, so nothing is scored; a test server takes a zip")
    for message in sorted(set(damage)):
        _say(f"fda-eval: {message} (the lost frames are not scored)")
    return 1 if damage else 0


def _starts(text: str) -> list[str]:
    names = STARTS if text == "all" else text.replace(",", " ").split()
    if not names or not set(names) <= set(STARTS):
        raise argparse.ArgumentTypeError(f"{text!r} is not all, or a list of {', '.join(STARTS)}")
    return [name for name in STARTS if name in names]


def _count(text: str, most: int = MAX_TRIALS) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= most):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to {most}")
    return int(text)


def main(argv: list[str] | None = None) -> int:
    parser = Parser(
        "fda-eval",
        "Score the tracker on a benchmark or on your own labelled videos.",
        ["fda-eval samples --starts all --calibration", "fda-eval samples --compare results other-results"],
    )
    add = parser.add_argument
    add("dataset", type=Path, help="OTB, LaSOT, TNL2K, GOT-10k or VOT as downloaded, or videos with labels")
    add(
        "--output",
        "-o",
        type=Path,
        default=Path("results"),
        metavar="DIR",
        help="the folder for results and plots (default: results)",
    )
    add(
        "--starts",
        type=_starts,
        default="forward",
        metavar="LIST",
        help="track each target forward from its first box, backward from its last, or both ways from its "
        "middle; a list with commas, or all (default: forward, as the benchmarks do)",
    )
    add("--calibration", action="store_true", help="also print how often a box is right at each score")
    add("--protocol", choices=PROTOCOLS, help="how to run and score the tracker (default: the set's own)")
    add("--eao", choices=tuple(reset.EAO_LENGTHS), help="whose lengths EAO averages over (default: vot2018)")
    add("--workers", type=_count, metavar="N", help="processes that track (default: one for each core)")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode(
        "--compare",
        type=Path,
        nargs="+",
        metavar="DIR",
        help="track nothing, and score these folders of results against the first of them",
    )
    mode("--search", type=_count, metavar="TRIALS", help="try this many settings, and save the best")
    mode(
        "--against",
        metavar="REFERENCE",
        help="compare the network's maps with another backend's or precision's, such as cpu,fp32",
    )
    add(
        "--tune",
        metavar="LIST",
        help="what --search may change: settings, rules, or single names from either (default: settings)",
    )
    parser.add_model_options()
    parser.add_rule_options()
    return parser.run(_evaluate, argv)
