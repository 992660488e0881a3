"""Frames that are on the device already, and decoded video's planes."""

from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest

from siamfda.frames.base import ArrayFrame, Window
from siamfda.frames.yuv import Display, YuvFrame
from tests.helpers import SCENE, assert_maps

IMAGE = SCENE.frame(3)
LAYOUTS = {  # what is stored, and the order of its axes that shows it as a frame
    "three": (IMAGE, (0, 1, 2)),
    "four": (np.dstack([IMAGE, IMAGE[..., 0]]), (0, 1, 2)),
    "grey": (IMAGE[..., 1].copy(), (0, 1)),
    "planes": (IMAGE.transpose(2, 0, 1).copy(), (1, 2, 0)),
}


def device_frame(address, like, rgb=False, **more):
    from siamfda.frames.device import DeviceFrame

    interface = {"shape": like.shape, "strides": like.strides, "typestr": "|u1", "data": (address, False)}
    return DeviceFrame(SimpleNamespace(__cuda_array_interface__=interface | more), rgb)


def on_device_and_host(gpu, layout, rgb):
    stored, axes = LAYOUTS[layout]
    with gpu.current():
        address = gpu.constant(stored)
    return device_frame(address, stored.transpose(axes), rgb), ArrayFrame(stored.transpose(axes).copy(), rgb)


def maps_of(model, frame):
    template = model.template(Window(ArrayFrame(IMAGE), 50, 130, 110, (1, 2, 3)))
    return model.search([Window(frame, -20, 70, 230, (1, 2, 3))], [template])


@pytest.mark.parametrize("rgb", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_frame_on_the_device_gives_the_hosts_pixels(gpu, layout, rgb):
    from siamfda.check.kernels import crop_error
    from siamfda.cuda.kernels import Kernels

    frame, host = on_device_and_host(gpu, layout, rgb)
    assert np.array_equal(frame.region(5, 7, 90, 60), host.region(5, 7, 90, 60))
    for step, colour in ((1, True), (6, True), (7, False), (400, False)):
        assert np.array_equal(frame.thumbnail(step, colour), host.thumbnail(step, colour))
    with gpu.current():
        assert crop_error(Kernels(gpu, np.float32), frame) <= 1


def test_a_thumbnail_downloads_only_its_rows(gpu, emulated, monkeypatch):
    frame, _ = on_device_and_host(gpu, "three", False)
    monkeypatch.setattr(frame, "region", None)
    before = emulated.pitched_copies
    assert frame.thumbnail(6).shape == (60, 106) and emulated.pitched_copies == before + 2


def test_a_frame_on_the_device_gives_the_hosts_maps(gpu, batched):
    assert_maps(*(maps_of(batched, frame) for frame in on_device_and_host(gpu, "planes", True)))


@pytest.mark.parametrize("named", [True, False], ids=["named stream", "no stream, as from torch"])
def test_a_frame_that_is_still_being_written_is_waited_for(gpu, named):
    with gpu.current():
        address = gpu.allocate(IMAGE.nbytes)
        gpu.upload(address, IMAGE)
    frame = device_frame(address, IMAGE, **({"stream": gpu.stream} if named else {}))
    assert np.array_equal(frame.pixels(), IMAGE)


def test_a_frame_in_another_context_is_waited_for_and_cropped_on_the_host(
    gpu, batched, emulated, monkeypatch
):
    from cuda.bindings import driver

    from siamfda.cuda.device import Current

    with Current(driver.CUcontext(1000)), monkeypatch.context() as patch:  # as pycuda.autoinit makes
        patch.setattr(gpu, "stream", gpu.new_stream())
        gpu.upload(address := gpu.allocate(IMAGE.nbytes), IMAGE)
    frame = device_frame(address, IMAGE, stream=None)
    assert not frame.readable_in(gpu.index, gpu.context)
    assert_maps(maps_of(batched, frame), maps_of(batched, ArrayFrame(IMAGE)), "fp16")


@pytest.mark.parametrize(
    ("pixels", "size"),
    [("yuv420p", (640, 360)), ("yuvj422p", (640, 360)), ("yuv444p", (333, 217)), ("yuv420p", (333, 217))],
)
def test_decoded_frames_are_cropped_as_on_the_host(gpu, pixels, size):
    from siamfda.check.kernels import crop_error
    from siamfda.cuda.kernels import Kernels

    decoded = av.VideoFrame.from_ndarray(cv2.resize(IMAGE, size), "bgr24").reformat(format=pixels)
    frame = YuvFrame(decoded, Display(*size))
    assert bool(frame.subsampled) == ((pixels, size) != ("yuv420p", (333, 217)))
    with gpu.current():
        # A level of chroma is two of blue, and OpenCV 4 rounds a sample's place to 1/32 of a pixel.
        assert crop_error(Kernels(gpu, np.float32), frame) <= 6
