"""The torch network, and reading checkpoints into it."""

import pickle
from pathlib import Path

import pytest
import torch

from siamfda import PlanError
from siamfda.settings import PRESETS
from siamfda_export.checkpoint import load_network, read_state, save_weights
from siamfda_export.config import LITE, SIAMBAN, SIAMFDA
from siamfda_export.network import Network
from siamfda_export.planning import run_network
from tests.helpers import DATA, assert_maps


@pytest.mark.parametrize("name", ["siamfda", "siamban", "starter"])
def test_torch_matches_the_oracle(oracles, name):
    oracle = oracles(name)
    assert_maps(run_network(oracle.network, *oracle.crops), oracle.maps)


def test_the_model_and_its_settings_are_recognised(oracles):
    assert (oracles("siamfda").network.config, oracles("siamban").network.config) == (SIAMFDA, SIAMBAN)
    assert oracles("siamfda").plan.settings == PRESETS["vot2018"]
    assert oracles("siamban").plan.settings.window == 0.46325328


def test_our_own_weights_keep_their_shape():
    save_weights(Network(LITE), Path("own.safetensors"))
    assert load_network(Path("own.safetensors")).config == LITE


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("neck.gam3.theta.weight", None, "lacks the tensor neck.gam3.theta.weight"),
        ("head.fc_search.0.weight", None, "lacks the tensor head.fc_search.0.weight"),
        (
            "head.box2.cls.conv_kernel.0.weight",
            torch.zeros(8, 64, 3, 3),
            r"conv_kernel.0.weight .* \[8, 64, 3, 3\]",
        ),
        ("head.loc_scale", torch.full([3], torch.nan), "head.loc_scale .* NaN"),
        ("head.mask.weight", torch.zeros(1), "has the tensor head.mask.weight"),
    ],
)
def test_a_wrong_tensor_is_named(key, value, message):
    state = read_state(DATA / "starter.safetensors") | {key: value}
    torch.save({name: tensor for name, tensor in state.items() if tensor is not None}, "bad.pth")
    with pytest.raises(PlanError, match=message):
        load_network(Path("bad.pth"))


class MakesAFile:
    def __reduce__(self):
        return open, ("ran", "w")


@pytest.mark.parametrize("name", ["model.pth", "model.safetensors"])
@pytest.mark.parametrize(
    "content", [b"", b"<html>Sign in</html>", b"PK\x03\x04cut", pickle.dumps(MakesAFile(), 2)]
)
def test_what_is_no_checkpoint_is_refused_and_never_run(name, content):
    Path(name).write_bytes(content)
    with pytest.raises(PlanError, match="not a checkpoint"):
        load_network(Path(name))
    assert not Path("ran").exists()
