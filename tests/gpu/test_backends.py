import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest

import siamfda
from siamfda._util.cache import cache_folder
from siamfda.backends.verify import run_crops
from siamfda.cli.check import main as check
from siamfda.errors import NotInstalledError
from siamfda.frames.accepting import as_frame
from siamfda.frames.base import Window
from siamfda.frames.yuv import Display, YuvFrame
from siamfda.plan import read_plan
from siamfda_export.cli import main as export
from siamfda_export.planning import sample_crops
from tests.helpers import SCENE, assert_maps, iou


def load(plan=None, max_batch=1, **options):
    try:
        return siamfda.Model(plan, max_batch=max_batch, **{"backend": "cudnn", "device": "cuda"} | options)
    except NotInstalledError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module", params=["cudnn", "tensorrt"])
def batched(request):
    with load(max_batch=3, backend=request.param, precision="fp32") as model:
        yield model


def on_device(gpu, stored, axes=(0, 1, 2)):
    with gpu.current():
        address = gpu.constant(stored)
    shown = np.ascontiguousarray(stored).transpose(axes[: stored.ndim])
    interface = {
        "shape": shown.shape,
        "strides": shown.strides,
        "typestr": "|u1",
        "data": (address, False),
        "version": 3,
    }
    return SimpleNamespace(__cuda_array_interface__=interface)


def test_the_check_passes_every_kernel_and_backend(capsys):
    status = check(["--frames", "3"])
    table = capsys.readouterr().out
    assert status == 0, table
    assert [line.split()[2] for line in table.splitlines() if line.startswith("kernels")] == ["ok", "ok"]


def test_the_check_goes_on_after_a_failure(emulated, monkeypatch, capsys):
    monkeypatch.setattr(emulated, "memory", 0)
    assert check(["--frames", "1"]) == 1
    table = capsys.readouterr().out
    assert "out of memory" in table and "cpu fp32" in table


@pytest.mark.parametrize(("name", "precision"), [("starter", "fp32"), ("siamfda", "fp16")])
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


def test_a_frame_is_one_replay_and_no_allocation(batched, emulated):
    tracker = siamfda.Tracker(batched)
    tracker.init(SCENE.frame(0), SCENE.box(0))
    before = emulated.launches, len(emulated.allocations), len(emulated.graphs)
    found, box = tracker.update(SCENE.frame(1))
    assert found and iou(box, SCENE.box(1)) > 0.7
    assert (emulated.launches - 1, len(emulated.allocations), len(emulated.graphs)) == before


@pytest.mark.parametrize("layout", ["bgr", "bgra", "grey", "planes"])
def test_frames_on_the_device_give_the_hosts_pixels_and_maps(gpu, batched, layout):
    image = SCENE.frame(3)
    host = {"bgra": np.dstack([image, image[..., 0]]), "grey": image[..., 1]}.get(layout, image)
    frame = as_frame(
        on_device(gpu, image.transpose(2, 0, 1), (1, 2, 0)) if layout == "planes" else on_device(gpu, host)
    )
    assert np.array_equal(frame.region(5, 7, 90, 60), as_frame(host).region(5, 7, 90, 60))
    kernels = batched.backend.template(Window(as_frame(host), 50, 130, 110, (1, 2, 3)))
    maps = [
        batched.backend.search([Window(f, -20, 70, 230, (1, 2, 3))], [kernels])
        for f in (frame, as_frame(host))
    ]
    assert_maps(*maps)


@pytest.mark.parametrize(
    ("pixels", "size"),
    [("yuv420p", (640, 360)), ("yuvj422p", (640, 360)), ("yuv444p", (333, 217)), ("yuv420p", (333, 217))],
)
def test_decoded_frames_are_cropped_as_on_the_host(gpu, pixels, size):
    from siamfda.check.kernels import crop_error
    from siamfda.cuda.kernels import Kernels

    decoded = av.VideoFrame.from_ndarray(cv2.resize(SCENE.frame(3), size), "bgr24").reformat(format=pixels)
    frame = YuvFrame(decoded, Display(*size))
    assert bool(frame.subsampled) == ((pixels, size) != ("yuv420p", (333, 217)))
    with gpu.current():
        # A level of chroma is two of blue, and OpenCV 4 rounds a sample's place to 1/32 of a pixel.
        assert crop_error(Kernels(gpu, np.float32), frame) <= 6


def test_loading_notices_video_that_is_cropped_wrongly(monkeypatch):
    from siamfda.backends.pipeline.uploads import WindowUploads

    stage = WindowUploads._stage_yuv
    monkeypatch.setattr(
        WindowUploads,
        "_stage_yuv",
        lambda self, yuv, bounds: stage(self, yuv._replace(steps=[(1, 1)] * 3), bounds),
    )
    with pytest.raises(siamfda.BackendError, match="for video"):
        load(precision="fp32")


def test_threads_share_a_model(batched):
    def follow(first):
        tracker = siamfda.Tracker(batched)
        tracker.init(SCENE.frame(first), SCENE.box(first))
        return tracker.update(SCENE.frame(first + 1))

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(follow, (0, 40, 80))) == list(map(follow, (0, 40, 80)))


def test_closing_and_failing_to_load_free_the_device(emulated, monkeypatch):
    before = set(emulated.allocations)
    load().close()
    monkeypatch.setattr(emulated, "memory", sum(map(len, emulated.allocations.values())) + (150 << 20))
    with pytest.raises(siamfda.OutOfMemoryError):
        load()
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


def test_a_plan_carries_its_engines_and_a_spoilt_one_is_rebuilt(emulated, monkeypatch, tmp_path, caplog):
    monkeypatch.setattr(
        siamfda.Model.__init__, "__kwdefaults__", siamfda.Model.__init__.__kwdefaults__ | {"max_batch": 1}
    )
    assert export([]) == 0
    plan = read_plan("siamfda.plan")
    assert len(plan.engines) == 2
    monkeypatch.setenv("SIAMFDA_CACHE", str(tmp_path / "empty"))
    caplog.clear()
    with caplog.at_level(logging.WARNING), load(plan, backend="auto") as model:
        assert (model.backend.name, model.backend.form, caplog.text) == ("tensorrt", "standard", "")
    load(replace(plan, engines=dict.fromkeys(plan.engines, b"spoilt")), backend="tensorrt").close()
    assert "no stored engine fits" in caplog.text
    assert set(plan.engines) <= {path.name for path in cache_folder().iterdir()}


def test_a_batch_uses_every_gpu(emulated):
    from siamfda.jobs.batch import local_models
    from siamfda.jobs.options import ModelOptions

    models = local_models(ModelOptions(backend="tensorrt", precision="fp32", max_batch=1))
    assert [model.backend.device[:6] for model in models] == ["cuda:0", "cuda:1"]
