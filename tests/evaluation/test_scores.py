"""The figures, their standard errors, and what a search reports."""

from pathlib import Path

import numpy as np
import pytest

from siamfda.evaluation import one_pass, tuning
from siamfda.evaluation.protocols import Protocol, Run
from siamfda.evaluation.scores import Scores, differences
from siamfda.labels.layouts import Clip
from siamfda.labels.scoring import UNTRACKED, Trace
from tests.labels.files import saved

ONE_PASS = Protocol("one-pass")


def runs_on(videos, table="frame,x,y,w,h\n0,0,0,100,100\n"):
    truth = saved(table, "truth.csv")
    return [
        Run(Clip(f"s{n}", Path(video), truth).sequences()[0], "forward") for n, video in enumerate(videos)
    ]


def scores_with(runs, widths):
    """A box of each width, on a true box of 100."""
    traces = (Trace.of(np.array([[0.0, 0, width, 100]])) for width in widths)
    return Scores(ONE_PASS, {r: ONE_PASS.measure(t, r.sequence) for r, t in zip(runs, traces, strict=True)})


def test_wrong_unsure_and_calibration_count_the_right_frames():
    rows = "".join(f"{frame},0,0,100,100\n" for frame in (0, 1, 2, 3, 4, 6))  # frame 5 has no label
    (run,) = runs_on("a", f"frame,x,y,w,h\n{rows}7,,,,\n8,0,0,100,100\n")
    widths = [100, 60, 60, 30, 5, 5, np.nan, 100, 100]
    statuses = ["tracking", "tracking", "occluded", *["tracking"] * 3, UNTRACKED, "tracking", "lost"]
    scores = [np.nan, 0.95, 0.15, 1.0, 0.31, 0.9, np.nan, 0.39, 0.0]
    trace = Trace(np.array([[0, 0, width, 100] for width in widths]), np.array(scores), np.array(statuses))
    tally = ONE_PASS.measure(trace, run.sequence)
    figures = ONE_PASS.figures([tally])
    assert (figures["wrong"], figures["unsure"]) == (2 / 5, 2 / 4)
    assert figures["precision"] == 4 / 6
    assert {band: row for band, row in one_pass.calibration([tally]).items() if row["frames"]} == {
        "0.1 to 0.2": {"frames": 1, "right": 1, "off target": 0},
        "0.3 to 0.4": {"frames": 2, "right": 0, "off target": 1},
        "0.9 to 1.0": {"frames": 2, "right": 0.5, "off target": 0},
    }


def test_the_standard_error_of_a_mean_is_the_paired_one():
    runs, random = runs_on("abcdefg"), np.random.default_rng(0)
    first, second = (scores_with(runs, random.uniform(10, 100, 7)) for _ in range(2))
    gains = np.array([second.headline([run]) - first.headline([run]) for run in runs])
    result = differences(second, first)
    assert result["AUC"] == pytest.approx((gains.mean(), gains.std(ddof=1) / 7**0.5))
    assert str(result["wrong"]) == "-"  # other trackers have no statuses


def test_targets_in_one_video_count_as_one_video():
    runs = runs_on("aaa")
    difference = differences(scores_with(runs, [90, 80, 70]), scores_with(runs, [11, 11, 11]))["AUC"]
    assert difference.value > 0.5 and str(difference).endswith("+/- ?")


def test_a_search_that_only_finds_luck_reports_no_gain():
    runs = runs_on("abc")

    def gain(*widths):
        trials = [tuning.Trial(n, None, scores_with(runs, one)) for n, one in enumerate(widths)]
        assert tuning.ranked(trials)[0].number != 0
        return tuning.gain_on_other_videos(trials).value

    assert gain([51, 51, 51], [99, 41, 41], [41, 99, 41], [41, 41, 99]) == pytest.approx(-2 / 21)
    assert gain([51, 51, 51], [61, 61, 61]) == pytest.approx(2 / 21)
