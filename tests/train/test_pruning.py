"""Pruning the backbone."""

from dataclasses import replace

import numpy as np
import torch

from siamfda.backends.verify import relative_error
from siamfda_export.checkpoint import load_network
from siamfda_export.planning import run_network, sample_crops
from siamfda_train.pruning import pruned
from tests.helpers import DATA


def test_channels_that_others_predict_are_pruned_without_loss():
    network, random = load_network(DATA / "starter.safetensors"), np.random.default_rng(0)
    state = network.state_dict()
    layers = {"conv_stem|bn1": 16, "blocks.2.5.pw_exp": 256}
    layers |= {"blocks.3.0.pw_exp|blocks.3.0.dw_mid": 288, "blocks.3.1.pw_exp|blocks.3.1.dw_mid": 256}
    for names, count in layers.items():  # each channel becomes a copy of one of `count`, in a random order
        prefixes = tuple(f"backbone.{name}." for name in names.split("|"))
        keys = [key for key in state if key.startswith(prefixes) and state[key].ndim]
        originals = random.permutation(len(state[keys[0]])) % count
        state |= {key: state[key][originals] for key in keys}
    network.load_state_dict(state)
    templates, searches = sample_crops(network.config.geometry, 10)

    result = pruned(network, torch.tensor(searches[:8]))
    assert result.config == replace(network.config, pruned=True)
    before, after = (run_network(one, templates[8:], searches[8:]) for one in (network, result))
    assert all(relative_error(*maps) < 0.01 for maps in zip(after, before, strict=True))
