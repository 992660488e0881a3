"""fda-export."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import siamfda
from siamfda.backends.verify import run_crops
from siamfda.plan import BUNDLED, Plan, read_plan
from siamfda.settings import PRESETS
from siamfda_export import footage
from siamfda_export.cli import main as export
from tests.helpers import DATA, assert_maps, assert_refused, words, write_clip, write_video


def test_the_bundled_model_exports_and_tracks_without_torch():
    code = "import sys; from siamfda_export.cli import main; from siamfda.cli.run import main as run\n"
    code += "assert not main(['--fp16']) and not run(['--engine', 'siamfda.plan', 'a.mp4'])\n"
    code += "assert 'torch' not in sys.modules"
    write_clip(Path("a.mp4"), 3)
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert run.returncode == 0 and "--weights" in run.stderr, run.stderr
    assert read_plan("siamfda.plan").fp16 and Path("siamfda.search.onnx").exists()


def test_blank_footage_is_named_as_the_cause_of_a_bad_calibration(capfd):
    black = write_video(Path("black.mp4"), [np.zeros((120, 160, 3), np.uint8)] * 3)
    assert_refused(
        export(words("--int8", "--calibrate", black, "--device", "cpu")), capfd, "black.mp4", "varied"
    )
    assert not Path("siamfda.plan").exists()


@pytest.fixture
def few_frames(monkeypatch):
    monkeypatch.setattr(footage, "FRAMES", 6)


def test_int8_and_settings_reach_the_plan(few_frames):
    options = words("--int8", "--calibrate", write_clip(Path("a.mp4"), 4), "--settings", "otb")
    assert export([*options, "--device", "cpu"]) == 0
    plan = read_plan("siamfda.plan")
    assert plan.settings == PRESETS["otb"] and plan.int8 and plan.ranges != read_plan().ranges
    assert b"QuantizeLinear" in Path("siamfda.search.onnx").read_bytes()


def test_a_released_checkpoint_exports_as_documented_and_keeps_int8(few_frames, capfd):
    import torch
    from safetensors.torch import load_file

    state = load_file(DATA / "starter.safetensors")  # and around it, what release 0.1.0's fda-train wrote
    rest = {"network": state, "optimizer": {"state": {}, "param_groups": []}, "position": {"pairs": 1}}
    torch.save({"format": 1, "state_dict": state, **rest}, "checkpoint.pt")
    assert export(["--weights", "checkpoint.pt", "--fp16", "--device", "cpu"]) == 0
    assert "engines" not in capfd.readouterr().err
    crops, expected = np.load(DATA / "siamfda_expected.npz"), np.load(DATA / "starter_expected.npz")
    for precision in ("fp32", "int8"):
        with siamfda.Model("siamfda.plan", device="cpu", precision=precision) as model:
            maps = run_crops(model.backend, crops["template"], crops["search"])
            assert_maps(maps, (expected["cls"], expected["loc"]), precision)
            assert model.plan.int8
    assert export(["--weights", "siamfda.plan", "--no-int8", "-o", "plain.plan", "--device", "cpu"]) == 0
    assert siamfda.Model("plain.plan", device="cpu").backend.precision == "fp32"


def test_the_joint_head_exports_in_every_precision(oracles, few_frames):
    from siamfda_export.checkpoint import save_weights
    from siamfda_export.config import LITE
    from siamfda_export.planning import untrained_network

    # Untrained backbones magnify any rounding, so this one is the starter's.
    network = untrained_network(replace(LITE, pruned=False), oracles("starter").network.backbone)
    save_weights(network, Path("joint.safetensors"))
    assert export(["--weights", "joint.safetensors", "--fp16", "--int8", "--device", "cpu"]) == 0
    with siamfda.Model("siamfda.plan", device="cpu", precision="int8") as model:
        maps = run_crops(model.backend, *model.plan.samples[:2])
        assert_maps(maps, model.plan.samples[2:], "int8")
        assert maps.features.shape == (2, 32, 13, 13)


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4", "a.h264"])
def test_calibration_samples_the_whole_video(few_frames, name):
    video = write_video(Path(name), [np.full((32, 32, 3), 4 * index, np.uint8) for index in range(60)])
    numbers = [frame.mean_colour[1] / 4 for frame in footage.video_frames(str(video))]
    assert numbers == pytest.approx([0, 10, 20, 30, 40, 50], abs=1.5)


def test_an_interrupted_export_leaves_the_old_files_whole(monkeypatch, tmp_path):
    files = [Path(f"siamfda.{ending}") for ending in ("plan", "template.onnx", "search.onnx")]
    for file in files:
        file.write_bytes(b"old")

    def interrupted(_):
        yield "manifest.json", b"{}"
        raise KeyboardInterrupt

    monkeypatch.setattr(Plan, "members", interrupted)
    assert export(["--device", "cpu"]) == 130
    assert {file.read_bytes() for file in files} == {b"old"} and not list(tmp_path.glob(".*"))


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        (["--weights", "none.pth"], "no checkpoint at none.pth"),
        (["--output", "none/a.plan"], "cannot write"),
        (["--output", BUNDLED], "would overwrite"),
        (["--calibrate", "a.mp4"], "give --int8"),
        (["--output", "."], "is a folder"),
        (["--engine", "a.plan"], "--weights"),
        (["--device", "gpu"], "no device"),
        (["--settings", "none.json"], "none.json"),
    ],
)
def test_export_refuses_in_one_line(arguments, phrase, capfd):
    assert_refused(export(words(*arguments)), capfd, phrase)
