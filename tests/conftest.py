from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pytest
from hypothesis import settings

import siamfda
from tests.helpers import DATA

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SIAMFDA_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("DISPLAY", raising=False)
        yield


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def model():
    with siamfda.Model(device="cpu") as loaded:
        yield loaded


class Oracle(NamedTuple):
    network: Any
    plan: Any
    crops: tuple[np.ndarray, np.ndarray]
    maps: tuple[np.ndarray, np.ndarray]


@pytest.fixture(scope="session")
def oracles(tmp_path_factory):
    """By name: "siamfda", "siamban", "starter", or "joint", which is untrained and has torch's own maps."""
    import torch

    from siamfda_export.checkpoint import load_network
    from siamfda_export.config import LITE
    from siamfda_export.planning import make_plan, untrained_network
    from tests.seeded import seeded_state

    @cache
    def oracle(name):
        if name == "joint":
            plan = make_plan(network := untrained_network(LITE))
            return Oracle(network, plan, plan.samples[:2], plan.samples[2:])
        expected, path = np.load(DATA / f"{name}_expected.npz"), DATA / "starter.safetensors"
        crops = expected if name != "starter" else np.load(DATA / "siamfda_expected.npz")
        if name != "starter":
            state, path = seeded_state(name), tmp_path_factory.mktemp(name) / "model.pth"
            wrapped = {"epoch": 20, "state_dict": {f"module.{key}": value for key, value in state.items()}}
            torch.save(wrapped if name == "siamfda" else state, path, _use_new_zipfile_serialization=False)
        network, cls = load_network(path), expected["cls"]
        logits = cls[:, 1:] - cls[:, :1] if name == "siamban" else cls
        return Oracle(
            network, make_plan(network), (crops["template"], crops["search"]), (logits, expected["loc"])
        )

    return oracle
