"""fda-eval and the adapters, against the field's own toolkits."""

import runpy
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from siamfda.cli.eval import main
from siamfda.evaluation import reset
from siamfda.evaluation.protocols import Protocol, Run
from siamfda.evaluation.results import read_result
from siamfda.labels.layouts import find_sequences
from siamfda.labels.scoring import curves
from tests.evaluation.printed import overall
from tests.helpers import SEQUENCES, iou, needs_sequences, words
from tests.labels.footage import TRUTH, write_sequence

boxes = st.tuples(st.floats(0, 90), st.floats(0, 90), st.floats(1, 90), st.floats(1, 90)).map(np.array)


@given(boxes, boxes)
def test_the_two_overlaps_agree(first, second):
    assert reset.overlap(first, second, (200, 200)) == pytest.approx(iou(first, second), abs=1e-9)
    assert iou(first, first) == pytest.approx(1) and 0 <= iou(first, second) <= 1 + 1e-9


def test_absent_frames_do_not_count_and_a_nan_result_fails():
    truth = np.array([[0, 0, 10, 10], [np.nan] * 4, [0, 0, 10, 10], [0, 0, 100, 100]])
    results = np.array([[0, 0, 10, 10], [5, 5, 5, 5], [np.nan] * 4, [21, 0, 100, 100]])
    expected = {"AUC": (20 + 0 + 14) / 63, "precision": 1 / 3, "norm. precision": 1 / 3}
    assert curves(results, truth).figures() == pytest.approx(expected)


def test_lasots_test_list_and_absences(capfd):
    for name in ("cat-1", "cat-2"):
        write_sequence(f"lasot/cat/{name}", 4, "img", lines=[*TRUTH[:2], [9, 9, 9, 9], [0, 0, 0, 0]])
    Path("lasot/cat/cat-2/full_occlusion.txt").write_text("0,0,1,0")
    Path("lasot/testing_set.txt").write_text("cat-2\n")
    assert main(["lasot"]) == 0
    assert overall(capfd)["precision"] == 1 and [path.name for path in Path("results").glob("*.txt")] == [
        "cat-2.txt"
    ]
    assert cv2.imread("results/plots.png") is not None


def test_got10ks_toolkit_runs_our_adapter_and_agrees_with_our_figures(capfd, model):
    experiments = pytest.importorskip("got10k.experiments")
    from siamfda.adapters.got10k import Got10kTracker

    folder = write_sequence("got/val/GOT-10k_Val_000001", 10, lines=[*TRUTH[:7], *(TRUTH[7:10] + 12)])
    (folder.parent / "list.txt").write_text(folder.name)
    (folder / "meta_info.ini").write_text("[METAINFO]\nresolution: (640, 360)\n")
    for name, flags in (("cover", "8880888888"), ("absence", "0001000000"), ("cut_by_image", "0" * 10)):
        (folder / f"{name}.label").write_text("\n".join(flags))
    experiment = experiments.ExperimentGOT10k("got", "val")
    experiment.run(Got10kTracker(model))
    capfd.readouterr()
    assert main(["got/val", "-o", "results/GOT-10k/ours"]) == 0
    ours, theirs = list(overall(capfd).values()), experiment.report(["SiamFDA", "ours"])
    assert ours[:2] == pytest.approx([theirs["ours"]["overall"][name] for name in ("ao", "sr")], abs=6e-4)
    assert 0.6 < theirs["SiamFDA"]["overall"]["ao"] == pytest.approx(ours[0], abs=0.02)


def test_otb_curves_are_the_got10k_toolkits():
    toolkit, metrics = pytest.importorskip("got10k.experiments"), pytest.importorskip("got10k.utils.metrics")
    results, otb = (
        TRUTH + np.random.default_rng(0).normal(0, 9, TRUTH.shape),
        toolkit.ExperimentOTB.__new__(toolkit.ExperimentOTB),
    )
    otb.nbins_iou, otb.nbins_ce = 21, 51
    success, precision = otb._calc_curves(
        metrics.rect_iou(results, TRUTH), metrics.center_error(results, TRUTH)
    )
    ours = curves(results, TRUTH)
    assert np.allclose(ours.success, success) and np.allclose(ours.precision, precision)


def test_the_vot_toolkit_runs_our_adapter_and_agrees_with_our_figures(capfd):
    supervised = pytest.importorskip("vot.analysis.supervised")
    from vot.workspace import Workspace

    truth = np.vstack([TRUTH[:16], np.add(TRUTH[16:19], (300, 0, 0, 0)), TRUTH[19:]])  # a forced failure
    polygons = [[x, y + 3, x + w - 3, y, x + w, y + h - 3, x + 3, y + h] for x, y, w, h in truth]
    (write_sequence("sequences/beetle", 40, "color", lines=polygons) / "sequence").write_text(
        "channels.color=color/%08d.jpg\n"
    )
    Path("sequences/list.txt").write_text("beetle\n")
    Path("config.yaml").write_text("registry: [./trackers.ini]\nstack: stack.yaml\n")
    Path("stack.yaml").write_text(
        "experiments:\n  baseline: {type: supervised, repetitions: 1, skip_initialize: 5}\n"
    )
    Path("trackers.ini").write_text(
        f"[served]\nprotocol = trax\ncommand = {sys.executable} -m siamfda.adapters.vot\n"
        "timeout = 120\n[ours]\nprotocol = trax\ncommand = none\n"
    )
    assert main(["sequences", "-o", "results/ours"]) == 0
    accuracy, failures, robustness, _ = overall(capfd).values()
    assert (failures, robustness) == (1, 2.5)

    workspace = Workspace.load(".")
    experiment, sequence = workspace.stack["baseline"], workspace.dataset["beetle"]
    experiment.execute(workspace.registry["served"], sequence)
    for name in ("served", "ours"):
        analysed = supervised.AccuracyRobustness().subcompute(
            experiment, workspace.registry[name], sequence, []
        )
        assert analysed[:2] == pytest.approx((accuracy, failures), abs=0.03)  # it counts whole pixels
    (curve,) = supervised.EAOCurve().subcompute(experiment, workspace.registry["ours"], [sequence], [])
    (ours,) = find_sequences(Path("sequences"))
    trajectory = read_result(Path("results/ours"), Run(ours, "forward"), Protocol("vot"))
    run = reset.measure(trajectory, ours.regions, (640, 360))
    assert reset.expected_overlaps([run])[1 : len(curve)] == pytest.approx(curve[1:], abs=0.03)


def test_eao_averages_the_challenges_lengths():
    run = reset.Overlaps(np.array([1, *[-1] * 199, 2, *[0] * 199]), np.array([0, *[0.5] * 199, *[0] * 200]))
    expected = np.mean([0.5 * min(199 / length, 1) for length in range(99, 356)])
    assert reset.figures([run], "vot2018") == pytest.approx(
        {"accuracy": 0.5, "failures": 1, "robustness": 0.25, "EAO": expected}
    )


@needs_sequences
def test_the_bundled_model_on_otb15_agrees_with_the_reference_scorer(capfd):
    assert main(words(SEQUENCES / "otb15", "--device", "cpu", "--threads", "1")) == 0
    scores = runpy.run_path(str(SEQUENCES / "score.py"))["score_folder"](Path("results"), SEQUENCES / "otb15")
    auc, precision, *_ = overall(capfd).values()
    assert (auc, precision) == pytest.approx(np.mean(list(scores.values()), 0), abs=6e-4)
    assert auc > 0.627  # the starter weights'


@needs_sequences
def test_the_real_layouts(capfd):
    assert main(words(SEQUENCES / "layouts/otb")) == 0 and overall(capfd)["AUC"] > 0.5
    assert Path("results/Crossing.txt").read_text().startswith("205,151,17,50\n")
    assert main(words(SEQUENCES / "layouts/vot")) == 0 and overall(capfd)["accuracy"] > 0.3
    assert Path("results/baseline/bag/bag_001.txt").read_text().startswith("1\n")
