"""How the GPU libraries are set up, with stand-ins for what needs a GPU."""

import sys
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest

import siamfda
from siamfda.backends import loading
from siamfda.backends.onnxruntime import cuda_provider, offer
from siamfda.backends.onnxruntime.session import CPU, CUDA
from siamfda.backends.verify import run_crops
from siamfda.plan import read_plan
from tests.helpers import DATA, assert_maps

PLAN = read_plan(DATA / "format1.plan")


@pytest.fixture
def provider(monkeypatch):
    """ONNX Runtime's CUDA provider, played by its CPU provider."""
    state = SimpleNamespace(loads=True, options=[], batches={})

    class PosingSession(onnxruntime.InferenceSession):
        def __init__(self, graph, options, providers, **more):
            self.on_gpu = providers != [CPU]
            state.options += [providers[0][1]] if self.on_gpu else []
            super().__init__(graph, options, [CPU], **more)

        def get_providers(self):
            return [CUDA if self.on_gpu and state.loads else CPU]

        def run(self, names, feeds):
            state.batches.setdefault(self, set()).update(map(len, feeds.values()))
            return super().run(names, feeds)

    monkeypatch.setattr(onnxruntime, "InferenceSession", PosingSession)
    monkeypatch.setattr(loading, "require_driver", lambda: None)
    monkeypatch.setattr(offer, "has_cuda_provider", lambda: True)
    monkeypatch.setattr(offer, "_has_fast_fp16", lambda gpu: True)
    monkeypatch.setattr(cuda_provider, "count_gpus", lambda: 2)
    monkeypatch.setattr(cuda_provider, "preload_cuda", lambda: None)
    return state


@pytest.mark.parametrize(("precision", "tensor_cores"), [("fp32", 0), ("fp16", 1)])
def test_a_cuda_session_keeps_one_batch_size(provider, precision, tensor_cores):
    model = siamfda.Model(PLAN, backend="onnxruntime", device="cuda", precision=precision, max_batch=4)
    for count in (3, 5):
        samples = [part[np.arange(count) % 2] for part in PLAN.samples]
        maps = run_crops(model.backend, *samples[:2])
        assert_maps(maps, samples[2:], precision)
        assert len(maps.features) == count
    assert all(len(sizes) == 1 for sizes in provider.batches.values())
    assert {options["use_tf32"] for options in provider.options} == {tensor_cores}
    assert model.backend.gpu_count == 2


def test_a_cuda_provider_that_falls_back_to_the_cpu_is_noticed(provider):
    provider.loads = False
    with pytest.raises(siamfda.BackendError, match="did not load"):
        siamfda.Model(PLAN, backend="onnxruntime", device="cuda")


def test_cudnn_is_loaded_before_its_frontend_is_imported(monkeypatch):
    pytest.importorskip("cuda.bindings")
    from siamfda.backends.cudnn import offer

    def load_library(name):
        if name == "cudnn":
            sys.modules["cudnn"] = "a frontend that is bound to it"

    monkeypatch.setitem(sys.modules, "cudnn", None)  # importing it now would fail
    monkeypatch.setattr(offer.pathfinder, "load_nvidia_dynamic_lib", load_library)
    monkeypatch.setattr(offer.importlib, "import_module", sys.modules.get)
    assert offer._import_frontend() == "a frontend that is bound to it"
