"""fda-export."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import siamfda
from siamfda.plan import BUNDLED, Plan, read_plan
from siamfda.settings import PRESETS
from siamfda_export.cli import main as export
from tests.helpers import DATA, assert_refused, words, write_clip, write_video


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


def test_int8_and_settings_reach_the_plan():
    options = words(
        "--weights", DATA / "starter.safetensors", "--int8", "--calibrate", write_clip(Path("a.mp4"), 4)
    )
    assert export([*options, "--settings", "otb", "--device", "cpu"]) == 0
    assert read_plan("siamfda.plan").settings == PRESETS["otb"]
    assert siamfda.Model("siamfda.plan", device="cpu", precision="int8").backend.precision == "int8"


def test_an_interrupted_export_leaves_the_old_plan_whole(monkeypatch, tmp_path):
    Path("siamfda.plan").write_bytes(b"old")

    def interrupted(_):
        yield "manifest.json", b"{}"
        raise KeyboardInterrupt

    monkeypatch.setattr(Plan, "members", interrupted)
    assert export(["--device", "cpu"]) == 130
    assert Path("siamfda.plan").read_bytes() == b"old" and not list(tmp_path.glob(".*"))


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
