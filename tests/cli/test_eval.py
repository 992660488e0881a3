"""fda-eval, end to end."""

import math
from pathlib import Path

import numpy as np
import pytest

from siamfda.cli.eval import main
from siamfda.evaluation import report, tuning
from siamfda.settings import read_rules, read_settings
from siamfda.video.file import VideoFile
from siamfda.video.source import DamageError
from tests.evaluation.printed import overall, printed_tables
from tests.helpers import SCENE, assert_refused, box_text, write_clip, write_video

pytestmark = pytest.mark.usefixtures("no_plots")


@pytest.fixture
def no_plots(monkeypatch):
    monkeypatch.setattr(report, "plot", lambda *_: None)


def evaluate(command, capfd):
    assert main(f"{command} --device cpu".split()) == 0
    return printed_tables(capfd.readouterr().out)


def boxes_in(folder):
    paths = [path for path in Path(folder).rglob("*.txt") if "time" not in path.name]
    return {path.relative_to(folder): path.read_text() for path in paths}


def test_each_start_begins_on_its_own_true_box_and_covers_the_clip(capfd):
    write_clip(Path("set/a.mp4"), 5)
    tables = evaluate("set --starts all --calibration", capfd)
    for folder, frame in ((".", 0), ("backward", 4), ("middle", 2)):
        boxes = np.loadtxt(f"results/{folder}/a.txt", delimiter=",")
        exact = np.isclose(boxes, np.loadtxt("set/a.txt", delimiter=",")).all(1)
        assert np.flatnonzero(exact).tolist() == [frame]
    assert list(tables["start"]) == ["forward", "backward", "middle"]
    assert all(row["AUC"] > 0.6 and row["wrong"] == 0 for row in tables["start"].values())
    assert sum(row["frames"] for row in tables["score in results"].values()) == 12


def test_results_do_not_depend_on_other_clips_or_on_workers(capfd):
    write_clip(Path("set/a.mp4"), 3, first=50)
    write_clip(Path("set/b.mp4"), 4)
    evaluate("set/b.mp4 -o alone", capfd)
    evaluate("set -o together", capfd)
    evaluate("set -o spread --workers 2", capfd)
    assert boxes_in("alone").items() < boxes_in("together").items() == boxes_in("spread").items()


def test_compare_gives_every_difference_a_standard_error(capfd):
    write_clip(Path("set/a.mp4"), 3)
    write_clip(Path("set/b.mp4"), 3, first=50)
    auc = evaluate("set -o ours", capfd)["overall"]["ours"]["AUC"]
    Path("perfect").mkdir()
    for name in "ab":
        Path(f"perfect/{name}.txt").write_text(Path(f"set/{name}.txt").read_text())
    tables = evaluate("set --compare ours perfect", capfd)
    gain, error = map(float, tables["less ours"]["perfect"]["AUC"].split("+/-"))
    gains = [row["perfect"] - row["ours"] for row in tables["sequence (AUC)"].values()]
    assert tables["overall"]["ours"]["AUC"] == auc and math.isnan(tables["overall"]["perfect"]["wrong"])
    assert (gain, error) == pytest.approx((np.mean(gains), abs(gains[0] - gains[1]) / 2), abs=0.002)


def test_a_table_of_several_targets_is_scored_on_its_labelled_frames(capfd):
    write_clip(Path("set/a.mp4"), 6).with_suffix(".txt").unlink()
    keys = (("early", 0), ("early", 3), ("late", 2), ("late", 5))
    rows = "".join(f"{name},{frame},{box_text(SCENE.box(frame))}\n" for name, frame in keys)
    Path("set/a.csv").write_text(f"name,frame,x,y,w,h\n{rows}")
    scored = evaluate("set", capfd)["sequence"]
    assert list(scored) == ["a.early", "a.late"] and all(row["AUC"] > 0.7 for row in scored.values())


def test_frames_after_damage_meet_their_own_truth(monkeypatch, capfd):
    write_clip(Path("set/a.mp4"), 6)
    Path("set/a.txt").write_text(
        "".join(f"{'500,5,20,20' if n in (2, 3) else box_text(SCENE.box(n))}\n" for n in range(6))
    )
    read = VideoFile._read

    def read_with_a_gap(*arguments):
        yield from (timed for timed in read(*arguments) if timed.number not in (2, 3))
        raise DamageError("a.mp4 is damaged near frame 2")

    monkeypatch.setattr(VideoFile, "_read", read_with_a_gap)
    assert main(["set", "--device", "cpu"]) == 1
    printed = capfd.readouterr()
    assert printed_tables(printed.out)["overall"]["results"]["precision"] == 1
    assert "damaged near frame 2" in printed.err
    assert main(["set", "--compare", "results"]) == 0 and overall(capfd)["precision"] == 1


def test_a_rerun_replaces_its_results_and_never_ground_truth(capfd):
    write_clip(Path("set/a.mp4"), 2)
    truth = write_clip(Path("other/a.mp4"), 2, first=9).with_suffix(".txt")
    before = truth.read_text()
    assert evaluate("set", capfd) == evaluate("set", capfd)
    assert_refused(main(["set", "-o", "other"]), capfd, "would overwrite")
    assert truth.read_text() == before


def test_a_search_saves_its_best_trial(capfd):
    write_clip(Path("set/a.mp4"), 3)
    ranks = evaluate("set --search 3", capfd)["rank"]
    best, *others = ranks.values()
    assert read_settings("results/settings.json").window == pytest.approx(best["window"], abs=1e-3)
    assert len(others) == 2 and all(best["AUC"] >= row["AUC"] for row in others)
    assert sum("in use" in rank for rank in ranks) == 1


def test_a_search_tunes_the_named_rules(monkeypatch, capfd):
    monkeypatch.setattr(tuning, "ranked", lambda trials: trials[::-1])  # so that a drawn trial is saved
    write_clip(Path("set/a.mp4"), 3)
    drawn, in_use = evaluate("set --search 2 --tune rate,anchor,coasting_frames", capfd)["rank"].values()
    rules, settings = read_rules("results/settings.json"), read_settings("results/settings.json")
    assert (rules.anchor, rules.coasting_frames) == (drawn["anchor"], drawn["coasting_frames"])
    assert rules.anchor != in_use["anchor"] and settings.rate == drawn["rate"] != in_use["rate"]
    assert set(rules.changed()) <= {"anchor", "coasting_frames"}


def test_against_compares_precisions_and_outlasts_a_lost_target(capfd):
    write_clip(Path("set/a.mp4"), 4)
    figures = evaluate("set --precision int8 --against cpu,fp32", capfd)["overall"]["cpu,fp32"]
    assert 0 < figures["cls error"] < 0.25 and figures["box IoU"] > 0.85

    write_video(Path("gone.mp4"), [SCENE.frame(0), *[np.zeros_like(SCENE.frame(0))] * 20])
    Path("gone.txt").write_text(f"{box_text(SCENE.box(0))}\n" * 21)
    figures = evaluate("gone.mp4 --precision fp32 --no-recover --against cpu,fp32", capfd)["overall"]
    assert (figures["cpu,fp32"]["worst cls"], figures["cpu,fp32"]["box IoU"]) == (0, 1)


def test_against_follows_the_preset(capfd):
    write_clip(Path("set/a.mp4"), 12)
    command = "set --precision int8 --against cpu,fp32"
    assert evaluate(command, capfd) != evaluate(f"{command} --preset otb", capfd)


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ("none", "no data set"),
        ("empty", "no sequence"),
        ("set -o set", "would overwrite"),
        ("set --compare empty", "no result at"),
        ("set --search 2 --tune speed", "choose from settings, rules, window"),
        ("set --search 2 --tune rules --preset otb", "drop --preset"),
        ("set --protocol vot --starts all", "--protocol one-pass"),
    ],
)
def test_refusals(arguments, phrase, capfd):
    write_clip(Path("set/a.mp4"), 2)
    Path("empty").mkdir()
    assert_refused(main(arguments.split()), capfd, phrase)
