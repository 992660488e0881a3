"""The real GPU backends, with one of their parts made to fail."""

import sys

import numpy as np
import pytest

import siamfda
from siamfda._util.cache import cache_folder, delete_entries
from siamfda.backends.verify import run_crops
from siamfda.frames.base import Window
from siamfda.plan import read_plan
from tests.gpu.loading import load
from tests.helpers import DATA, assert_maps

TINY = read_plan(DATA / "format1.plan")


@pytest.fixture
def tensorrt(emulated):
    """The stand-in, with a plugin library and nothing built."""
    from siamfda.backends.tensorrt.plugin import plugin_path

    trt, plugin = sys.modules["tensorrt"], plugin_path(11, emulated.sm)
    plugin.parent.mkdir(parents=True, exist_ok=True)
    plugin.write_bytes(b"a library")
    delete_entries("tensorrt")
    yield trt
    plugin.unlink()
    trt.failing.clear()
    delete_entries("failed-build")


def has_features(model):
    return run_crops(model.backend, *(crops[:1] for crops in model.plan.samples[:2])).features is not None


@pytest.mark.parametrize("step", ["build", "enqueue", "check"])
def test_a_failing_plugin_gives_way_to_the_standard_form(tensorrt, step):
    with load(TINY, backend="tensorrt", precision="fp32") as model:
        assert model.backend.form == "fused"
    delete_entries("tensorrt")
    tensorrt.failing[step].append("plugin_version")
    with load(TINY, backend="tensorrt", precision="fp32") as model:
        assert model.backend.form == "standard" and has_features(model)
    builds = len(tensorrt.builds)
    load(TINY, backend="tensorrt", precision="fp32").close()
    assert len(tensorrt.builds) == builds


@pytest.mark.parametrize(("sm", "word"), [(86, "half/"), (61, "QuantizeLinear")])
def test_a_low_precision_that_does_not_build_gives_way_to_fp32(
    tensorrt, emulated, monkeypatch, caplog, sm, word
):
    monkeypatch.setattr(emulated, "sm", sm)
    monkeypatch.setattr("siamfda.backends.tensorrt.offer.MAJOR", 8 if sm == 61 else 11)
    tensorrt.failing["build"].append(word)
    with load(TINY, backend="auto") as model:
        assert (model.backend.name, model.backend.precision) == ("tensorrt", "fp32")
    assert "cannot build" in caplog.text


def test_a_tensorrt_that_does_not_start_gives_way_to_cudnn(tensorrt, monkeypatch, caplog):
    monkeypatch.setattr(tensorrt, "Runtime", lambda: None)  # calling it with a logger raises TypeError
    with load(TINY, backend="auto", precision="fp32") as model:
        assert model.backend.name == "cudnn" and "TensorRT did not start" in caplog.text


def test_a_failing_depthwise_kernel_gives_way_to_cudnns(emulated, monkeypatch):
    monkeypatch.setattr(emulated, "skipped_kernel", "depthwise")
    with load(precision="fp32") as model:
        assert model.backend.form == "cudnn-depthwise" and has_features(model)


def test_failing_features_are_done_without(emulated, monkeypatch):
    monkeypatch.setattr(emulated, "skipped_kernel", "widen")
    with load(TINY, precision="fp32") as model:
        assert model.backend.form == "fused" and not has_features(model)


@pytest.mark.parametrize("backend", ["cudnn", "tensorrt"])
def test_a_failing_crop_kernel_gives_way_to_the_hosts_crop(emulated, monkeypatch, caplog, backend):
    monkeypatch.setattr(emulated, "skipped_kernel", "crop")
    with load(TINY, 2, backend=backend, precision="fp32") as model:
        assert_maps(run_crops(model.backend, *TINY.samples[:2]), TINY.samples[2:])
    assert "the host crops every frame" in caplog.text


def test_video_that_the_kernel_crops_wrongly_is_cropped_on_the_host(monkeypatch, caplog):
    from siamfda.backends.pipeline.crops import _AsVideo
    from siamfda.backends.pipeline.uploads import WindowUploads

    def wrongly(self, yuv, bounds):
        return stage(self, yuv._replace(steps=[(1, 1)] * 3), bounds)

    stage, frame = WindowUploads._stage_yuv, _AsVideo(TINY.samples.search[0])
    monkeypatch.setattr(WindowUploads, "_stage_yuv", wrongly)
    with load(TINY, precision="fp32") as model:
        template = model.template(Window.whole(TINY.samples.template[0]))
        maps = model.search([Window(frame, 0, 0, frame.width, (0, 0, 0))], [template])
    assert_maps(maps, [part[:1] for part in TINY.samples[2:]])
    assert "the host crops video" in caplog.text


def test_timings_beside_a_broken_capture_are_not_kept(emulated, monkeypatch):
    delete_entries("cudnn")
    monkeypatch.setattr(emulated, "captures_to_break", 1)
    with load(TINY, precision="fp32") as model:
        assert not model.backend.builds and not list(cache_folder().glob("cudnn-*"))


def test_a_graph_that_cannot_be_captured_is_launched_plainly(emulated, monkeypatch, caplog):
    load(TINY, precision="fp32").close()  # so that nothing needs timing
    monkeypatch.setattr(emulated, "captures_to_break", 1000)
    with load(TINY, precision="fp32") as model:
        assert "one by one" in caplog.text and has_features(model)


def test_a_missing_wait_is_caught(emulated, monkeypatch):
    load(TINY, precision="fp32").close()
    with load(TINY, precision="fp32") as model:
        monkeypatch.setattr(model.backend.gpu, "wait", lambda: None)
        maps = run_crops(model.backend, *(crops[1:] for crops in TINY.samples[:2]))
    assert not np.allclose(maps.loc, TINY.samples.loc[1:], rtol=1e-3)


def test_a_named_precision_that_fails_is_an_error(tensorrt):
    tensorrt.failing["build"].append("half/")
    with pytest.raises(siamfda.BackendError, match="build"):
        load(TINY, backend="tensorrt", precision="fp16")
