"""Launching our own convolutions: in FP16 on the H100 and H200, and in FP32 on any GPU."""

import ctypes
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from cuda.bindings import driver

from siamfda.backends.cudnn.convolution import Pointers, Shape
from siamfda.cuda.device import call
from siamfda.cuda.kernels import SHARED_BYTES, Kernels
from siamfda.cuda.launches import FLOAT_COLUMNS, TILINGS, Launch, Tiling
from siamfda.cuda.sources import constants

FLOAT_ROWS, FLOAT_DEPTH = constants("kFloatRows", "kDepth")
STEP_CHANNELS, STEP_BYTES, TILE_PADDING = constants("kStepChannels", "kStepBytes", "kTilePadding")
RESERVED_BYTES = 2 * constants("kSwizzleBytes")[0]  # to align the stages, and for the barriers
# With the first, the next layer's blocks fit beside these and start early; the second has the deeper ring.
SHARED_BUDGETS = (113 << 10, SHARED_BYTES)
MAX_STAGES = 12
MAX_GRID_ROWS = 65535

_HALF = driver.CUtensorMapDataType.CU_TENSOR_MAP_DATA_TYPE_FLOAT16
_LAYOUT = (
    driver.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE,
    driver.CUtensorMapSwizzle.CU_TENSOR_MAP_SWIZZLE_128B,
    driver.CUtensorMapL2promotion.CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
    driver.CUtensorMapFloatOOBfill.CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,  # zeros
)


class _Problem(ctypes.Structure):
    _fields_ = (("values", ctypes.c_int * 11),)


def _dense(address: int, *sizes: int) -> tuple[Any, ...]:
    """The first arguments of a tensor map. `sizes` start from the innermost."""
    strides = [driver.cuuint64_t(2 * math.prod(sizes[:rank])) for rank in range(1, len(sizes))]
    return _HALF, len(sizes), address, [*map(driver.cuuint64_t, sizes)], strides


def _counts(*values: int) -> list[Any]:
    return [*map(driver.cuuint32_t, values)]


def _pixel_map(shape: Shape, address: int, rows: int) -> Any:
    tensor = _dense(address, shape.channels, shape.size, shape.size, shape.batch)
    # The corners bound where a filter's first tap may lie, from the map's own corners.
    corners = [-shape.padding] * 2, [shape.padding - shape.dilation * (shape.kernel - 1)] * 2
    walk = _counts(1, shape.stride, shape.stride, 1)
    return call(driver.cuTensorMapEncodeIm2col, *tensor, *corners, STEP_CHANNELS, rows, walk, *_LAYOUT)


def _weight_map(shape: Shape, address: int, columns: int) -> Any:
    tensor = _dense(address, shape.kernel**2 * shape.group_channels, shape.outputs)
    return call(
        driver.cuTensorMapEncodeTiled, *tensor, _counts(STEP_CHANNELS, columns), _counts(1, 1), *_LAYOUT
    )


def _shared_bytes(tiling: Tiling, stages: int) -> int:
    rows, columns, _ = tiling
    return RESERVED_BYTES + max(stages * (rows + columns) * STEP_BYTES, 4 * rows * (columns + TILE_PADDING))


class HalfConvolution(NamedTuple):
    kernels: Kernels
    shape: Shape
    tiling: Tiling
    stages: int

    def enqueue(self, pointers: Pointers, stream: int) -> None:
        shape, (rows, columns, split) = self.shape, self.tiling
        sizes = shape.positions, shape.result, shape.outputs, shape.group_outputs, shape.group_channels
        walk = shape.kernel, shape.stride, shape.padding, shape.dilation
        arguments = [
            (_pixel_map(shape, pointers.x, rows), None),
            (_weight_map(shape, pointers.weight, columns), None),
            *((address, ctypes.c_void_p) for address in (pointers.bias, pointers.residual, pointers.y)),
            (_Problem((*sizes, *walk, shape.relu, self.stages)), None),
        ]
        grid = math.ceil(shape.outputs / columns), math.ceil(shape.positions / rows), split
        shared = _shared_bytes(self.tiling, self.stages)
        self.kernels.enqueue(self.tiling.kernel, grid, 2 * rows + 32, arguments, stream, shared)


class FloatConvolution(NamedTuple):
    kernels: Kernels
    shape: Shape
    columns: int

    def enqueue(self, pointers: Pointers, stream: int) -> None:
        shape = self.shape
        blocks = math.ceil(shape.result**2 / FLOAT_ROWS) * (shape.outputs // self.columns)
        sizes = shape.size, shape.channels, shape.outputs, shape.kernel, shape.group_channels
        scalars = *sizes, shape.stride, shape.padding, shape.dilation, shape.result, int(shape.relu)
        launch = Launch(f"float_convolution<{self.columns}>", blocks, self.columns, scalars)
        self.kernels.launch(launch, pointers, shape.batch, stream)


def own_convolutions(kernels: Kernels, shape: Shape) -> list[HalfConvolution | FloatConvolution]:
    """Every way in which our kernels can run `shape` on this GPU."""
    if kernels.launches.half:
        return list(_half_convolutions(kernels, shape))
    fitting = [columns for columns in FLOAT_COLUMNS if shape.group_outputs % columns == 0]
    return [
        FloatConvolution(kernels, shape, columns)
        for columns in fitting
        if shape.group_channels % FLOAT_DEPTH == 0
    ]


def _half_convolutions(kernels: Kernels, shape: Shape) -> Iterator[HalfConvolution]:
    grouped = shape.group_channels != shape.channels
    if not kernels.hopper or shape.channels % 8 or shape.outputs % 8:
        return
    steps = shape.kernel**2 * math.ceil(shape.group_channels / STEP_CHANNELS)
    for tiling in TILINGS:
        rows, columns, split = tiling
        straddles = grouped and (shape.group_channels % STEP_CHANNELS or shape.group_outputs % columns)
        if straddles or split > steps or shape.positions > rows * MAX_GRID_ROWS:
            continue
        fitting = ((budget - RESERVED_BYTES) // ((rows + columns) * STEP_BYTES) for budget in SHARED_BUDGETS)
        for stages in sorted({min(count, math.ceil(steps / split), MAX_STAGES) for count in fitting}):
            yield HalfConvolution(kernels, shape, tiling, stages)
