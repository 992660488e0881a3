"""The way down from the best setup, with a failure injected at each step. The GPU backends are stand-ins."""

import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import siamfda
from siamfda.backends import cpu_features, loading
from siamfda.backends.base import Backend, Maps, Offer
from siamfda.backends.onnxruntime.reference import sample_features
from siamfda.backends.precision import bf16_wins_on_cpu, precisions_to_try
from siamfda.errors import BuildError, DeviceError, NotOfferedError, OutOfMemoryError
from siamfda.plan import read_plan
from tests.helpers import DATA

PLAN = replace(read_plan(DATA / "format1.plan"), int8=False)
OFFER = Offer(("fp32", "fp16"), ("fp16",), ("fused", "standard"), versions=("a GPU",))
RUNGS = [
    (precision, form, features)
    for features in (True, False)
    for precision in ("fp16", "fp32")
    for form in ("fused", "standard")
]


class StandIn(Backend):
    """It answers with the plan's own sample maps, unless `fault` names a step at which it fails."""

    def __init__(self, setup, fault):
        if fault == "build":
            raise BuildError("no implementation")
        if fault == "library":
            raise TypeError("pybind11::init(): factory function returned nullptr")
        if fault == "memory":
            raise OutOfMemoryError("the GPU is out of memory")
        self.name, self.device, self.precision, self.form = (
            setup.backend,
            "cuda:0",
            setup.precision,
            setup.form,
        )
        self.rung, self.fault = (setup.precision, setup.form, setup.features), fault

    def template(self, window):
        return np.zeros(1)

    def search(self, windows, templates):
        if self.fault == "enqueue":
            raise DeviceError("the launch failed")
        features = (
            sample_features(PLAN)[:1] * (2 if self.fault == "features" else 1) if self.rung[2] else None
        )
        return Maps(
            PLAN.samples.cls[:1], PLAN.samples.loc[:1] * (np.nan if self.fault == "check" else 1), features
        )


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    """`faults` are TensorRT's, by rung. `tried` collects the rungs that it was asked to load."""
    state = SimpleNamespace(faults={}, tried=[])

    def load(plan, setup):
        if setup.backend != "tensorrt":
            return StandIn(setup, None)
        state.tried.append(rung := (setup.precision, setup.form, setup.features))
        return StandIn(setup, state.faults.get(rung))

    for name in ("tensorrt", "cudnn"):
        monkeypatch.setitem(
            sys.modules, f"siamfda.backends.{name}.offer", SimpleNamespace(offer=lambda _: OFFER)
        )
        monkeypatch.setitem(sys.modules, f"siamfda.backends.{name}.backend", SimpleNamespace(load=load))
    monkeypatch.setattr(loading, "require_driver", lambda: None)
    monkeypatch.setenv("SIAMFDA_CACHE", str(tmp_path / "cache"))
    return state


@pytest.mark.parametrize("fault", ["build", "library", "enqueue", "check"])
@pytest.mark.parametrize("failed", [1, 2, 4, 7])
def test_each_failure_leads_to_the_next_rung(gpu, caplog, fault, failed):
    gpu.faults = dict.fromkeys(RUNGS[:failed], fault)
    backend = siamfda.Model(PLAN).backend
    assert (backend.name, backend.rung, gpu.tried) == ("tensorrt", RUNGS[failed], RUNGS[: failed + 1])
    assert caplog.text.count("passed over") == failed


def test_wrong_features_are_given_up_and_the_speed_is_kept(gpu):
    gpu.faults = dict.fromkeys(RUNGS, "features")
    assert siamfda.Model(PLAN).backend.rung == ("fp16", "fused", False)


@pytest.mark.parametrize(("fault", "tries"), [("check", len(RUNGS)), ("memory", 1)])
def test_the_next_backend_follows_the_last_rung(gpu, caplog, fault, tries):
    gpu.faults = dict.fromkeys(RUNGS, fault)
    assert (siamfda.Model(PLAN).backend.name, len(gpu.tried)) == ("cudnn", tries)
    assert caplog.text.count("passed over") == 1


@pytest.mark.parametrize(
    "error", [OSError("nvinfer.dll is missing"), ImportError("no tensorrt"), TypeError()]
)
def test_a_library_that_cannot_start_is_passed_over(gpu, error):
    def offer(_):
        raise error

    sys.modules["siamfda.backends.tensorrt.offer"].offer = offer
    assert siamfda.Model(PLAN).backend.name == "cudnn"
    with pytest.raises(siamfda.BackendError, match="tensorrt"):
        siamfda.Model(PLAN, backend="tensorrt")


def test_what_is_named_is_never_swapped(gpu):
    gpu.faults = {rung: "check" for rung in RUNGS if rung[0] == "fp16"}
    with pytest.raises(siamfda.BackendError, match="failed its check"):
        siamfda.Model(PLAN, backend="tensorrt", precision="fp16")
    assert {rung[0] for rung in gpu.tried} == {"fp16"}


def test_a_failed_build_is_not_repeated_until_it_is_forgotten(gpu):
    gpu.faults = {RUNGS[0]: "build", RUNGS[1]: "enqueue"}
    siamfda.Model(PLAN)
    gpu.faults, gpu.tried[:] = {}, []
    assert siamfda.Model(PLAN).backend.rung == RUNGS[1] and gpu.tried == [RUNGS[1]]
    loading.forget_failed_builds()
    assert siamfda.Model(PLAN).backend.rung == RUNGS[0]


def test_the_last_resort_is_always_tried(gpu):
    gpu.faults = dict.fromkeys(RUNGS, "build")
    with pytest.raises(siamfda.BackendError, match="no implementation"):
        siamfda.Model(PLAN, backend="tensorrt")
    gpu.faults = {}
    assert siamfda.Model(PLAN, backend="tensorrt").backend.rung == RUNGS[-1]


def test_auto_takes_what_is_both_permitted_and_faster():
    offer = Offer(("fp32", "fp16", "int8"), ("int8", "fp16"))
    assert precisions_to_try("auto", replace(PLAN, int8=True), offer, "") == ["int8", "fp16", "fp32"]
    assert precisions_to_try("auto", replace(PLAN, fp16=False), offer, "") == ["fp32"]
    assert precisions_to_try("int8", PLAN, offer, "") == ["int8"]
    with pytest.raises(NotOfferedError, match="no INT8 calibration"):
        precisions_to_try("int8", replace(PLAN, ranges={}), offer, "")


def test_openvino_is_chosen_only_for_a_large_network_on_a_cpu_with_bf16(monkeypatch):
    large = replace(PLAN, graphs={"search": bytes(33 << 20)})
    monkeypatch.setattr(cpu_features, "has_fast_int8", lambda: True)
    monkeypatch.setattr(cpu_features, "has_fast_bf16", lambda: True)
    plans = large, PLAN, replace(large, fp16=False), replace(large, int8=True)
    assert [*map(bf16_wins_on_cpu, plans)] == [True, False, False, False]
    monkeypatch.setattr(cpu_features, "has_fast_bf16", lambda: False)
    assert not bf16_wins_on_cpu(large)


def test_the_cpu_runs_when_openvino_cannot(monkeypatch):
    monkeypatch.setattr(loading, "bf16_wins_on_cpu", lambda plan: True)
    monkeypatch.setitem(sys.modules, "siamfda.backends.openvino.offer", None)
    assert siamfda.Model(PLAN, device="cpu").backend.name == "onnxruntime"
