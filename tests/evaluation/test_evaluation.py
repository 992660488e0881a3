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
from siamfda.evaluation import one_pass, reset
from siamfda.evaluation.results import read_result
from siamfda.labels.attributes import read_attributes
from siamfda.labels.sequences import find_sequences
from siamfda.settings import read_settings
from tests.helpers import SCENE, SEQUENCES, assert_refused, box_text, iou, needs_sequences, words, write_clip

TRUTH = np.array([SCENE.box(index) for index in range(40)]).round(2)
boxes = st.tuples(st.floats(0, 90), st.floats(0, 90), st.floats(1, 90), st.floats(1, 90)).map(np.array)


def write_sequence(folder, count, images="", truth="groundtruth.txt", lines=None, digits=8):
    folder = Path(folder)
    (folder / images).mkdir(parents=True, exist_ok=True)
    for index in range(count):
        cv2.imwrite(str(folder / images / f"{index + 1:0{digits}}.jpg"), SCENE.frame(index))
    (folder / truth).write_text(
        "".join(f"{box_text(row)}\n" for row in (TRUTH[:count] if lines is None else lines))
    )
    return folder


def overall(capfd):
    """The figures in the last row printed."""
    return [
        float("nan" if cell == "-" else cell) for cell in capfd.readouterr().out.splitlines()[-1].split()[1:]
    ]


@given(boxes, boxes)
def test_the_two_overlaps_agree(first, second):
    assert reset.overlap(first, second, (200, 200)) == pytest.approx(iou(first, second), abs=1e-9)
    assert iou(first, first) == pytest.approx(1) and 0 <= iou(first, second) <= 1 + 1e-9


def test_absent_frames_do_not_count_and_a_nan_result_fails():
    truth = np.array([[0, 0, 10, 10], [np.nan] * 4, [0, 0, 10, 10], [0, 0, 100, 100]])
    results = np.array([[0, 0, 10, 10], [5, 5, 5, 5], [np.nan] * 4, [21, 0, 100, 100]])
    expected = {"AUC": (20 + 0 + 14) / 63, "precision": 1 / 3, "norm. precision": 1 / 3}
    assert one_pass.curves(results, truth).figures() == pytest.approx(expected)


def test_otbs_quirks():
    write_sequence("otb/Jogging", 2, "img", "groundtruth_rect.1.txt")
    write_sequence("otb/Jogging", 2, "img", "groundtruth_rect.2.txt")
    write_sequence("otb/Human4", 2, "img", "groundtruth_rect.1.txt", lines=[])
    write_sequence("otb/Human4", 2, "img", "groundtruth_rect.2.txt")
    write_sequence("otb/Tiger1", 7, "img", "groundtruth_rect.txt")
    david = write_sequence("otb/David", 1, "img", "groundtruth_rect.txt", TRUTH[:2], digits=4)
    for number in range(2, 771):
        cv2.imwrite(str(david / f"img/{number:04}.jpg"), np.full((8, 8), 200 * (number == 300), np.uint8))
    Path("otb/tb_100.txt").write_text("Jogging-2\tOCC ,DEF\nHuman4-2\tOCC\n")
    Path("otb/anno/att").mkdir(parents=True)
    Path("otb/anno/att/tiger1.txt").write_text("1,0,0,1,0,0,0,0,0,0,0")
    sequences = {sequence.name: sequence for sequence in find_sequences(Path("otb"))}
    assert list(sequences) == ["David", "Human4", "Jogging.1", "Jogging.2", "Tiger1"]
    assert [frame.mean_colour[0] for frame in sequences["David"].frames()] == [200, 0]
    assert (
        np.allclose(sequences["Tiger1"].boxes, TRUTH[5:7] - (1, 1, 0, 0))
        and len(list(sequences["Tiger1"].frames())) == 2
    )
    attributes = read_attributes(Path("otb"), list(sequences.values()))
    assert attributes == {"DEF": ["Jogging.2"], "IV": ["Tiger1"], "OCC": ["Human4", "Jogging.2", "Tiger1"]}


def test_lasots_test_list_and_absences(capfd):
    for name in ("cat-1", "cat-2"):
        write_sequence(f"lasot/cat/{name}", 4, "img", lines=[*TRUTH[:2], [9, 9, 9, 9], [0, 0, 0, 0]])
    Path("lasot/cat/cat-2/full_occlusion.txt").write_text("0,0,1,0")
    Path("lasot/testing_set.txt").write_text("cat-2\n")
    assert main(["lasot"]) == 0
    assert overall(capfd)[1] == 1 and [path.name for path in Path("results").glob("*.txt")] == ["cat-2.txt"]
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
    ours, theirs = overall(capfd), experiment.report(["SiamFDA", "ours"])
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
    ours = one_pass.curves(results, TRUTH)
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
    accuracy, failures, robustness, _ = overall(capfd)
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
    run = reset.measure(read_result(Path("results/ours"), ours, "vot"), ours.regions, (640, 360))
    assert reset.expected_overlaps([run])[1 : len(curve)] == pytest.approx(curve[1:], abs=0.03)


def test_eao_averages_the_challenges_lengths():
    run = reset.Run(np.array([1, *[-1] * 199, 2, *[0] * 199]), np.array([0, *[0.5] * 199, *[0] * 200]))
    expected = np.mean([0.5 * min(199 / length, 1) for length in range(99, 356)])
    assert reset.figures([run], "vot2018") == pytest.approx(
        {"accuracy": 0.5, "failures": 1, "robustness": 0.25, "EAO": expected}
    )


def test_compare_search_and_lockstep(capfd):
    write_clip(Path("set/a.mp4"), 6)
    assert main(["set", "-o", "plain"]) == main(["set", "-o", "paper", "--preset", "vot2018"]) == 0
    auc = overall(capfd)[0]
    assert main(["set", "--compare", "plain", "paper"]) == 0 and overall(capfd)[0] == auc
    assert main(["set", "--search", "3"]) == 0
    best = capfd.readouterr().out.splitlines()[1].split()
    assert read_settings("results/settings.json").window == pytest.approx(float(best[1]), abs=1e-3)
    assert main(["set", "--device", "cpu", "--precision", "int8", "--against", "cpu,fp32"]) == 0
    cls_error, _, _, _, agreement, _ = overall(capfd)
    assert 0 < cls_error < 0.25 and agreement > 0.9


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ("none", "no data set"),
        ("empty", "no sequence"),
        ("set -o set", "would overwrite"),
        ("set --compare empty", "no result at"),
    ],
)
def test_refusals(arguments, phrase, capfd):
    write_clip(Path("set/a.mp4"), 2)
    Path("empty").mkdir()
    assert_refused(main(arguments.split()), capfd, phrase)


@needs_sequences
def test_the_bundled_model_on_otb15_agrees_with_the_reference_scorer(capfd):
    assert main(words(SEQUENCES / "otb15", "--device", "cpu", "--threads", "1")) == 0
    scores = runpy.run_path(str(SEQUENCES / "score.py"))["score_folder"](Path("results"), SEQUENCES / "otb15")
    auc, precision, _ = overall(capfd)
    assert (auc, precision) == pytest.approx(np.mean(list(scores.values()), 0), abs=6e-4)
    assert auc > 0.627  # the starter weights'


@needs_sequences
def test_the_real_layouts(capfd):
    assert main(words(SEQUENCES / "layouts/otb")) == 0 and overall(capfd)[0] > 0.5
    assert Path("results/Crossing.txt").read_text().startswith("205,151,17,50\n")
    assert main(words(SEQUENCES / "layouts/vot")) == 0 and overall(capfd)[0] > 0.3
    assert Path("results/baseline/bag/bag_001.txt").read_text().startswith("1\n")
