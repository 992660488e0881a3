"""INT8's grids, and the portable form: quantise and dequantise nodes on the tensors that have ranges."""

from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from siamfda.graphs.editing import Builder, constants, rewrite
from siamfda.plan import Ranges

Grid = tuple[np.ndarray, np.ndarray]  # scale and zero point


def signed_grid(low: float, high: float) -> Grid:
    return np.array(max(-low, high, 1e-6) / 127, np.float32), np.array(0, np.int8)


def unsigned_grid(low: float, high: float) -> Grid:
    low, high = min(low, 0), max(high, 1e-6)
    scale = (high - low) / 255
    return np.array(scale, np.float32), np.array(round(-low / scale), np.uint8)


def _round_taps(taps: np.ndarray) -> np.ndarray:
    """So that each kernel's errors cancel. Neighbouring pixels are alike, so their sum is what shows."""
    nearest = np.rint(taps)
    if taps.shape[-1] == 1:
        return nearest
    excess = np.rint((taps - nearest).sum(-1, keepdims=True))
    cost = np.sign(excess) * (nearest - taps)  # of rounding each tap the other way
    limit = np.take_along_axis(np.sort(cost), np.abs(excess).astype(int) - 1, -1)
    return (nearest + np.sign(excess) * (cost <= limit)).clip(-127, 127)


def quantise_filter(weight: np.ndarray, bias: np.ndarray, step: np.ndarray) -> tuple[np.ndarray, Grid]:
    """Levels, and a grid for each output channel. `step` is the input's."""
    # The floor keeps the bias of a dead channel within 32 bits.
    scale = np.maximum(np.abs(weight).max((1, 2, 3)) / 127, np.abs(bias) / step / 2**30 + 1e-12).astype(
        np.float32
    )
    levels = _round_taps(weight.reshape(*weight.shape[:2], -1) / scale[:, None, None])
    return levels.reshape(weight.shape).astype(np.int8), (scale, np.zeros(len(weight), np.int8))


def activated(model: onnx.ModelProto) -> dict[str, str]:
    """For each tensor that a ReLU reads, that ReLU's result."""
    return {node.input[0]: node.output[0] for node in model.graph.node if node.op_type == "Relu"}


def to_int8(model: onnx.ModelProto, ranges: Ranges) -> None:
    """A convolution runs in INT8 if its input and its output, after any ReLU, both have a range.

    The grids are symmetric and the weights are floats, as TensorRT asks.
    """
    weights, after_relu = constants(model), activated(model)
    rounded: dict[str, str] = {}

    def round_trip(builder: Builder, tensor: str | np.ndarray, grid: Grid, **options: Any) -> str:
        levels = builder.add("QuantizeLinear", tensor, *grid, **options)
        return builder.add("DequantizeLinear", levels, *grid, **options)

    def replace(builder: Builder, node: onnx.NodeProto) -> bool:
        source, result = node.input[0], node.output[0]
        if node.op_type == "Conv" and source in ranges and after_relu.get(result, result) in ranges:
            weight, bias = (numpy_helper.to_array(weights[name]) for name in node.input[1:])
            levels, grid = quantise_filter(weight, bias, signed_grid(*ranges[source])[0])
            node.input[1] = round_trip(builder, levels * grid[0][:, None, None, None], grid, axis=0)
        for name in node.input:
            if name in ranges and name not in rounded:
                rounded[name] = round_trip(builder, name, signed_grid(*ranges[name]))
        node.input[:] = [rounded.get(name, name) for name in node.input]
        return False

    rewrite(model, "int8/", replace)
