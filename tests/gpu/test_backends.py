import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import siamfda
from siamfda._util.cache import cache_folder
from siamfda.backends.verify import run_crops
from siamfda.cli.check import main as check
from siamfda.frames.base import Window
from siamfda.plan import read_plan
from siamfda_export.cli import main as export
from siamfda_export.planning import sample_crops
from tests.gpu.loading import load
from tests.helpers import DATA, SCENE, assert_maps, iou


def test_the_check_passes_every_kernel_and_backend(capsys):
    status = check(["--frames", "1"])
    table = capsys.readouterr().out
    assert status == 0, table
    assert [line.split()[2] for line in table.splitlines() if line.startswith("kernels")] == ["ok", "ok"]


def test_the_check_goes_on_after_a_failure(emulated, monkeypatch, capsys):
    monkeypatch.setattr(emulated, "memory", 0)
    assert check(["--frames", "1"]) == 1
    table = capsys.readouterr().out
    assert "out of memory" in table and "cpu fp32" in table


@pytest.mark.parametrize(("name", "precision"), [("joint", "fp32"), ("siamfda", "fp16")])
def test_cudnn_matches_the_oracle(oracles, name, precision):
    oracle = oracles(name)
    with load(oracle.plan, precision=precision) as model:
        assert_maps(run_crops(model.backend, *oracle.crops), oracle.maps, precision)


def test_different_templates_batch_and_swap_slots(batched):
    templates, searches = sample_crops(batched.plan.geometry, 4)
    with siamfda.Model(device="cpu", precision="fp32") as reference:
        expected = run_crops(reference.backend, templates, searches)
    kernels = [batched.backend.template(Window.whole(crop)) for crop in templates]
    for order in ([0, 1, 2, 3], [2, 0]):
        maps = batched.backend.search([Window.whole(searches[i]) for i in order], [kernels[i] for i in order])
        assert_maps(maps, [part[order] for part in expected])
        assert np.allclose(maps.features, expected.features[order], atol=1e-3 * expected.features.std())
        kernels = [np.array(own, np.float32, order="C") for own in kernels]  # as from a saved state


def test_a_frame_is_one_replay_and_no_allocation(batched, emulated):
    tracker = siamfda.Tracker(batched)
    tracker.init(SCENE.frame(0), SCENE.box(0))
    before = emulated.launches, len(emulated.allocations), len(emulated.graphs)
    found, box = tracker.update(SCENE.frame(1))
    assert found and iou(box, SCENE.box(1)) > 0.7
    assert (emulated.launches - 1, len(emulated.allocations), len(emulated.graphs)) == before


def test_threads_share_a_model(batched):
    def follow(first):
        tracker = siamfda.Tracker(batched)
        tracker.init(SCENE.frame(first), SCENE.box(first))
        return tracker.update(SCENE.frame(first + 1))

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(follow, (0, 40, 80))) == list(map(follow, (0, 40, 80)))


def test_closing_and_failing_to_load_free_the_device(emulated, monkeypatch):
    before = set(emulated.allocations)
    load(tiny := read_plan(DATA / "format1.plan")).close()
    monkeypatch.setattr(emulated, "memory", sum(map(len, emulated.allocations.values())) + (150 << 20))
    with pytest.raises(siamfda.OutOfMemoryError):
        load(tiny)
    assert set(emulated.allocations) == before


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"sm": 61}, {}, "install the pascal extra"),
        ({"sm": 61}, {"backend": "tensorrt"}, "use the cudnn backend"),
        ({"sm": 35}, {}, "does not support"),
        ({"version": 11080}, {}, "update the driver"),
        ({}, {"device": "cuda:2"}, "there is no cuda:2"),
        ({}, {"precision": "int8"}, "does not run INT8"),
    ],
)
def test_what_is_named_and_unsupported_is_refused(emulated, monkeypatch, change, options, message):
    for name, value in change.items():
        monkeypatch.setattr(emulated, name, value)
    with pytest.raises(siamfda.BackendError, match=message):
        load(**options)


def test_auto_passes_over_what_fails_and_says_why(emulated, monkeypatch, caplog):
    monkeypatch.setattr(emulated, "sm", 61)
    with siamfda.Model() as model:
        assert model.backend.device == "cpu"
    assert "TensorRT 11 does not support" in caplog.text and "pascal extra" in caplog.text


def test_a_plan_carries_its_engines_and_a_spoilt_one_is_rebuilt(
    emulated, monkeypatch, tmp_path, caplog, capfd
):
    monkeypatch.setattr("shutil.which", lambda name: None)
    monkeypatch.setattr(
        siamfda.Model.__init__, "__kwdefaults__", siamfda.Model.__init__.__kwdefaults__ | {"max_batch": 1}
    )
    assert export([]) == 0
    assert "standard form, since the plugin library needs CMake" in capfd.readouterr().err
    plan = read_plan("siamfda.plan")
    assert len(plan.builds) == 2
    monkeypatch.setenv("SIAMFDA_CACHE", str(tmp_path / "empty"))
    caplog.clear()
    with caplog.at_level(logging.WARNING), load(plan, backend="auto") as model:
        assert (model.backend.name, model.backend.form, caplog.text) == ("tensorrt", "standard", "")
    load(replace(plan, builds=dict.fromkeys(plan.builds, b"spoilt")), backend="tensorrt").close()
    assert "building the search graph" in caplog.text
    assert set(plan.builds) <= {path.name for path in cache_folder().iterdir()}


def test_a_batch_uses_every_gpu(emulated):
    from siamfda.jobs.batch import local_models
    from siamfda.jobs.options import ModelOptions

    models = local_models(ModelOptions(backend="tensorrt", precision="fp32", max_batch=1))
    assert [model.backend.device[:6] for model in models] == ["cuda:0", "cuda:1"]
