"""Every kernel against its reference, over both models' shapes and some awkward ones."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from siamfda.backends.pipeline.uploads import WindowUploads
from siamfda.backends.verify import relative_error
from siamfda.check import references
from siamfda.cuda.kernels import Kernels
from siamfda.cuda.launches import RAW_CHANNELS, Launch
from siamfda.frames.base import ArrayFrame, Frame, Window
from siamfda.graphs import winograd

TOLERANCES = {"float32": 1e-5, "float16": 1e-3}
BATCH = 3


class Case(NamedTuple):
    launch: Launch
    inputs: list[np.ndarray]
    expected: list[np.ndarray]  # in the types of the kernel's outputs
    in_place: bool = False  # the first input is the output


def _cases(kernels: Kernels) -> Iterator[Case]:
    launches, dtype, rng = kernels.launches, kernels.launches.dtype, np.random.default_rng(0)

    def maps(size: int, channels: int, spread: float = 1) -> np.ndarray:
        return (spread * rng.standard_normal((BATCH, size, size, channels), np.float32)).astype(dtype)

    def floats(*shape: int) -> np.ndarray:
        return rng.standard_normal(shape, np.float32) / shape[-1] ** 0.5

    def case(launch: Launch, inputs: list[np.ndarray], *options: Any) -> Case:
        reference = getattr(references, launch.kernel.partition("<")[0])
        return Case(
            launch, inputs, [reference(*(x.astype(np.float32) for x in inputs), *options).astype(dtype)]
        )

    for size, channels, side in ((29, 1536, 5), (13, 384, 3), (5, 8, 5), (9, 24, 3)):
        yield case(launches.correlation(size, channels, side), [maps(size, channels), maps(side, channels)])
    for size, channels, side, stride, padding in ((31, 64, 5, 2, 1), (15, 96, 3, 1, 1), (4, 8, 5, 1, 2)):
        walk = stride, padding, "Relu" * (stride > 1)
        arrays = [maps(size, channels), maps(side, channels)[0], maps(1, channels)[0, 0, 0]]
        yield case(launches.depthwise(size, channels, side, *walk), arrays, *walk)
    # The largest spread gives logits that would overflow an unshifted softmax.
    for size, channels, spread in (
        (31, 128, 1),
        (7, 128, 1),
        (15, 32, 1),
        (5, 32, 60),
        (1, 8, 1),
        (9, 24, 3),
    ):
        yield case(launches.softmax_pool(size, channels), [maps(size, channels, spread), floats(channels)])
    for size, channels in ((31, 768), (15, 192), (6, 40), (1, 8)):
        x, extent = maps(size, channels), (size, channels)
        yield case(launches.channel_mean(*extent), [x + dtype(0.5)])
        yield case(launches.scale_channels(*extent, 0.25, 1), [x, maps(1, channels)], 0.25, 1)
        yield case(launches.max_pool(*extent), [x])
        for block in ((0, 3 * channels, channels), (size // 3, channels, 0)):
            yield case(launches.copy_block(*extent, *block), [x], *block)
        bias, residual = maps(1, channels)[0], maps(size, channels)
        total = (x.astype(np.float32) + bias + residual).clip(0).astype(dtype)
        yield Case(launches.epilogue(*extent, True), [x, bias, residual], [total], in_place=True)
    for inputs, outputs, activation in (
        (768, 48, "Relu"),
        (48, 768, "Sigmoid"),
        (192, 12, "Relu"),
        (12, 7, ""),
    ):
        yield case(
            launches.linear(inputs, outputs, activation),
            [maps(1, inputs), floats(outputs, inputs), floats(outputs)],
            activation,
        )
    for size, channels, dilation, padding in (
        [] if launches.half else [(31, 24, 2, 2), (31, 8, 1, 0), (17, 5, 4, 4)]
    ):
        result = size + 2 * padding - 2 * dilation
        along = len(winograd.tile_starts(result, dilation))
        grid, products = (along, dilation, padding), maps(along, winograd.PRODUCTS * channels)
        yield case(
            launches.winograd_spread(size, channels, *grid), [maps(size, channels), floats(6, 6)], *grid
        )
        launch = launches.winograd_collect(result, channels, along, dilation, padding > 0)
        yield case(launch, [products, floats(4, 6)], result, dilation, padding > 0)
    for size, levels in ((25, 3), (11, 2), (13, 1)):
        raw = maps(size, RAW_CHANNELS)
        expected = references.head_maps(raw.astype(np.float32), levels)
        yield Case(launches.head_maps(size, levels), [raw], list(expected))
        yield Case(launches.widen(size, RAW_CHANNELS), [raw], [raw.astype(np.float32)])


def _run(
    kernels: Kernels, launch: Launch, inputs: list[int], like: list[np.ndarray], in_place: bool = False
) -> list[np.ndarray]:
    device = kernels.device
    outputs = inputs[:1] if in_place else [device.allocate(array.nbytes) for array in like]
    kernels.launch(launch, inputs if in_place else inputs + outputs, len(like[0]))
    results = [np.empty(array.shape, array.dtype) for array in like]
    for result, address in zip(results, outputs, strict=True):
        device.download(result, address)
    device.wait()
    return results


def kernel_errors(kernels: Kernels) -> dict[str, float]:
    """Each kernel's largest relative error."""
    worst: dict[str, float] = {}
    for launch, inputs, expected, in_place in _cases(kernels):
        results = _run(kernels, launch, list(map(kernels.device.constant, inputs)), expected, in_place)
        name = launch.kernel.partition("<")[0]
        worst[name] = max(worst.get(name, 0), *map(relative_error, results, expected))
    return worst


def crop_error(kernels: Kernels, frame: Frame | None = None) -> float:
    """The crop kernel's largest difference from the host's crop, in grey levels; by default on noise."""
    frame = frame or ArrayFrame(np.random.default_rng(0).integers(0, 256, (300, 400, 3), np.uint8))
    squares = [
        (20, 10, 255),
        (50, 60, 31),
        (-70, 150, 300),
        (390, -5, 12),
        (-200, -150, 500),
        (900, 900, 64),
        (7, 7, 1),
    ]
    windows = [Window(frame, *square, (10, 120, 250)) for square in squares]
    uploads, worst = WindowUploads(kernels.device, len(windows), 255), 0.0
    for size, planar in ((255, True), (127, False)):
        crops = np.stack([window.crop(size) for window in windows]).astype(kernels.launches.dtype)
        expected = crops.transpose(0, 3, 1, 2) if planar else np.pad(crops, ((0, 0), (0, 0), (0, 0), (0, 1)))
        # Together the windows share one upload, and alone each has its own.
        for part in (slice(None), *(slice(index, index + 1) for index in range(len(windows)))):
            uploads.send(windows[part], size)
            (result,) = _run(
                kernels, kernels.launches.crop(size, planar), [uploads.address], [expected[part]]
            )
            worst = max(worst, float(np.nan_to_num(np.abs(result - expected[part]), nan=np.inf).max()))
    return worst
