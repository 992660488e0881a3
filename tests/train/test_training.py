"""fda-train, end to end."""

import gzip
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file

import siamfda
from siamfda_export.checkpoint import BUNDLED_WEIGHTS, load_network, read_state
from siamfda_export.cli import main as export
from siamfda_export.config import LITE, SIAMFDA
from siamfda_export.network import Network
from siamfda_train import loop, setup
from siamfda_train.cli import main
from siamfda_train.freezing import set_stage
from siamfda_train.optimizer import learning_rate
from siamfda_train.recipe import read_recipe
from siamfda_train.start import IMAGENET_MEAN, IMAGENET_STD, load_imagenet
from tests.helpers import DATA, assert_refused, command, execute, free_port, posix_only, read_rows, write_clip

LOG = Path("run/log.csv")


@pytest.fixture(autouse=True)
def few_extra_pairs(monkeypatch):
    """The contact sheet and the validation pairs would take longer than these runs."""
    monkeypatch.setattr(setup, "VALIDATION_BATCHES", 1)
    monkeypatch.setattr(setup, "SHEET_ROWS", 1)
    monkeypatch.setattr(setup, "PRUNING_CROPS", 8)


def arguments(recipe, *settings):
    if not Path("a.mp4").exists():
        write_clip(Path("a.mp4"), 8)
    start = ["--weights", "lite"] if recipe == "finetune" else ["--set", "backbone=''"]
    changes = [word for setting in ("schedule.batch=2", *settings) for word in ("--set", setting)]
    return [
        recipe,
        *start,
        "--data",
        "video",
        "a.mp4",
        "--output",
        "run",
        "--validation-frames",
        "0",
        *changes,
    ]


def test_a_new_network_trains_and_exports():
    assert main(arguments("lite", "schedule.pairs=12")) == 0
    assert read_rows(LOG)[-1]["pairs"] == "12"
    assert all(Path("run", name).stat().st_size for name in ("pairs.jpg", "curves.png"))
    assert export(["--weights", "run/weights.safetensors", "--device", "cpu"]) == 0
    assert load_network(Path("run/weights.safetensors")).config == LITE
    assert siamfda.Model("siamfda.plan", device="cpu").geometry == LITE.geometry


def test_fine_tuning_keeps_the_shape_of_earlier_weights():
    assert (
        main([*arguments("finetune", "schedule.pairs=2"), "--weights", str(DATA / "starter.safetensors")])
        == 0
    )
    before, after = (load_network(path) for path in (DATA / "starter.safetensors", Path("run/checkpoint.pt")))
    assert after.config == before.config


def test_fine_tuning_changes_only_what_is_not_frozen():
    assert main(arguments("finetune", "schedule.pairs=6")) == 0
    before, after = read_state(BUNDLED_WEIGHTS), read_state(Path("run/checkpoint.pt"))
    changed = {key for key in before if not torch.equal(before[key], after[key])}
    assert {"head.predict.bias", "backbone.blocks.3.1.pw_proj.conv.weight"} <= changed
    assert not [key for key in changed if "conv_stem" in key or "running" in key]


def test_the_papers_recipe_unfreezes_in_stages():
    schedule, network = read_recipe("paper").schedule, Network(SIAMFDA)
    assert [learning_rate(schedule, epoch / 20) for epoch in (0, 5, 12.5, 20)] == pytest.approx(
        [1e-3, 5e-3, 5e-4, 5e-5]
    )
    for backbone_trains, layers in ((False, set()), (True, {"layer2", "layer3", "layer4"})):
        set_stage(network, schedule, backbone_trains)
        assert {
            name.split(".")[0] for name, p in network.backbone.named_parameters() if p.requires_grad
        } == layers


def test_the_papers_recipe_runs_with_its_ablations():
    ablations = (
        "model.context=non-local",
        "model.se=false",
        "loss.labels=ellipse",
        "model.backbone=mobilenetv4",
        "model.width=32",
    )
    assert main(arguments("paper", "schedule.pairs=8", *ablations)) == 0
    config = load_network(Path("run/weights.safetensors")).config
    assert (config.context, config.se, config.width) == ("non-local", False, 32)


def test_an_imagenet_backbone_takes_bgr_bytes():
    network, image = Network(SIAMFDA).eval(), 255 * torch.rand(1, 3, 31, 31)
    state = {
        key: (value[:, :, 1:2, 1:2] if "downsample.0" in key and value.shape[-1] == 3 else value).clone()
        for key, value in network.backbone.state_dict().items()
    }
    save_file(state, "imagenet.safetensors")
    with torch.no_grad():
        expected = network.backbone.bn1(
            network.backbone.conv1(
                ((image - IMAGENET_MEAN[:, None, None]) / IMAGENET_STD[:, None, None]).flip(1)
            )
        )
        load_imagenet(network, Path("imagenet.safetensors"))
        assert torch.allclose(network.backbone.bn1(network.backbone.conv1(image)), expected, atol=1e-4)
    assert not network.backbone.layer4[0].downsample[0].weight[:, :, 0].any()


@posix_only
def test_a_killed_run_resumes(capfd):
    with subprocess.Popen(
        command("fda-train", *arguments("finetune", "schedule.checkpoint_minutes=0"))
    ) as run:
        while run.poll() is None and not LOG.exists():
            time.sleep(0.05)
        run.send_signal(signal.SIGKILL)
    reached = torch.load("run/checkpoint.pt")["position"]["pairs"]
    assert main(arguments("finetune", f"schedule.pairs={reached + 4}")) == 0
    assert f"resuming at {reached} pairs" in capfd.readouterr().err
    assert [int(row["pairs"]) for row in read_rows(LOG)][-2:] == [reached, reached + 4]


def test_two_processes_stop_together_at_the_time_budget():
    launch = (
        "--nproc-per-node",
        "2",
        "--master-addr",
        "127.0.0.1",
        "--master-port",
        free_port(),
        "-m",
        "siamfda_train",
    )
    run = execute("torchrun", *launch, *arguments("lite", "schedule.unfreeze=0.5"), "--minutes", "0.05")
    assert run.returncode == 0 and run.stderr.count("trained on") == 1, run.stderr
    assert float(read_rows(LOG)[-1]["minutes"]) >= 0.05


def test_validation_clips_are_tracked_before_and_after(capfd):
    write_clip(Path("held/b.mp4"), 3, first=30), write_clip(Path("held/c.mp4"), 3, first=60)
    more = ["--validate", "held", "--validation-frames", "12"]
    assert main(arguments("finetune", "schedule.pairs=2") + more) == 0
    first, last = read_rows(LOG)
    assert (first["pairs"], last["pairs"]) == ("0", "2") and float(first["validation_auc"]) > 0.6
    before, after = (float(row["validation_auc"]) for row in (first, last))
    said = re.search(r"went from (\S+) to (\S+), .* over 2 videos", capfd.readouterr().err)
    assert list(map(float, said.groups())) == pytest.approx([before, after], abs=1e-3)


def test_a_finished_run_refuses_new_data(capfd):
    words = arguments("finetune", "schedule.pairs=2")
    assert main(words) == 0 and "trained on 2 pairs" in capfd.readouterr().err
    assert main(words) == 0 and "nothing is left to train" in capfd.readouterr().err
    write_clip(Path("a.mp4"), 8, first=20)
    assert_refused(main(words), capfd, "is finished, and had other data,")


def test_a_recipe_that_builds_on_finetune_needs_weights(capfd):
    Path("mine.toml").write_text('base = "finetune"')
    assert_refused(main(arguments("mine.toml")), capfd, "--weights")


def test_a_new_run_keeps_weights_that_lie_in_its_folder(capfd):
    Path("run").mkdir()
    Path("run/weights.safetensors").write_text("mine")
    assert_refused(main(arguments("finetune")), capfd, "would overwrite")


def test_a_checkpoint_of_release_0_1_0_resumes_in_its_own_shape(capfd, caplog):
    with gzip.open(DATA / "checkpoint-0.1.0.pt.gz") as file:
        state = torch.load(file)
    starter = read_state(DATA / "starter.safetensors")
    for part in ("state_dict", "network"):
        state[part] = {key: starter.get(key, tensor) for key, tensor in state[part].items()}
    Path("run").mkdir()
    torch.save(state, "run/checkpoint.pt")
    assert main(arguments("finetune", "schedule.pairs=4")) == 0
    assert "resuming at 2 pairs" in capfd.readouterr().err and not caplog.text
    assert [row["pairs"] for row in read_rows(LOG)] == ["2", "4"]
    assert (
        load_network(Path("run/weights.safetensors")).config
        == load_network(DATA / "starter.safetensors").config
    )
    _, optimizer = torch.load("run/checkpoint.pt")["optimizer"]
    assert {int(moments["step"]) for moments in optimizer["state"].values()} == {2}


def test_a_nan_loss_leaves_the_last_checkpoint(monkeypatch, capfd):
    assert main(arguments("finetune", "schedule.pairs=2")) == 0
    good, losses = Path("run/checkpoint.pt").read_bytes(), loop.losses
    monkeypatch.setattr(loop, "losses", lambda cls, *rest: losses(cls * torch.nan, *rest))
    assert main(arguments("finetune", "schedule.pairs=8")) == 1
    assert "the loss turned nan" in capfd.readouterr().err and Path("run/checkpoint.pt").read_bytes() == good


@pytest.mark.parametrize(
    ("more", "phrase"),
    [
        ("--set model.contxt=fda", "no setting model.contxt"),
        ("--set schedule.batch=many", "schedule.batch"),
        ("--set schedule.frozen=(", "schedule.frozen"),
        ("--set loss.labels=circle", "adaptive, ellipse"),
        ("--data voc .", "yields no object"),
        ("--data imagenet .", "no kind"),
        ("--data voc . heavy", "weight"),
    ],
)
def test_refusals(more, phrase, capfd):
    assert_refused(main(arguments("lite") + more.split()), capfd, phrase)
