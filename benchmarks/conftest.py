"""Each group is one comparison. The run ends with a table of medians, 99th percentiles and ratios."""

import gc
import timeit
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

ROWS = defaultdict(dict)  # by group, then name: seconds a round, and whether it is a peer
NOTES = []


def pytest_addoption(parser):
    parser.addoption(
        "--peers", type=Path, help="the folder with the weights of OpenCV's TrackerNano and TrackerVit"
    )


@pytest.fixture
def timed(benchmark):
    def run(group, name, work, rounds, peer=False, warmup=2, per=1):
        """`per` is how many frames a round holds."""
        benchmark.group = group
        benchmark.pedantic(work, rounds=rounds, warmup_rounds=warmup)
        if benchmark.stats:
            seconds = np.array(benchmark.stats.stats.data) / per
            benchmark.extra_info["p99"] = np.quantile(seconds, 0.99)
            ROWS[group][name] = (seconds, peer)

    return run


@pytest.fixture
def side_by_side(benchmark):
    def run(group, steps, turns, length, per=1):
        """Contenders take turns of `length` frames, so that a busy machine slows all alike.

        Names that do not start with "siamfda" are peers. A turn's first fifth is not counted.
        `per` is how many frames a step holds. Returns each one's median.
        """
        seconds = defaultdict(list)

        def turn():
            for name, step in steps.items():
                seconds[name] += timeit.repeat(
                    step, "gc.enable()", number=1, repeat=length, globals={"gc": gc}
                )[length // 5 :]

        benchmark.group = group
        benchmark.pedantic(turn, rounds=turns)
        for name in seconds:
            times = np.array(seconds[name]) / per
            benchmark.extra_info[name] = {"median": np.median(times), "p99": np.quantile(times, 0.99)}
            ROWS[group][name] = (times, not name.startswith("siamfda"))
        return {name: np.median(times) for name, (times, _) in ROWS[group].items()}

    return run


@pytest.fixture
def note():
    return NOTES.append


@pytest.fixture(scope="session")
def paper_checkpoint(tmp_path_factory):
    import torch

    from tests.seeded import seeded_state

    torch.save(seeded_state("siamfda"), path := tmp_path_factory.mktemp("paper") / "model.pth")
    return path


@pytest.fixture(scope="session")
def paper(paper_checkpoint):
    """The seeded network of the paper's shape, and its plan."""
    from siamfda_export.checkpoint import load_network
    from siamfda_export.planning import make_plan

    network = load_network(paper_checkpoint)
    return network, replace(make_plan(network), fp16=True)


def pytest_terminal_summary(terminalreporter):
    write = terminalreporter.write_line
    for group, rows in ROWS.items():
        write(f"\n{group:44} median ms     p99 ms   best peer / this")
        best = min((np.median(seconds) for seconds, peer in rows.values() if peer), default=None)
        for name, (seconds, _) in rows.items():
            median, tail = np.quantile(seconds, (0.5, 0.99))
            write(
                f"  {name:40} {1000 * median:11.4f} {1000 * tail:10.4f}"
                + (f"   {best / median:.2f}x" if best else "")
            )
    for line in NOTES:
        write(line)
