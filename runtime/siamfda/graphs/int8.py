"""INT8's grids, and the portable form: quantise and dequantise nodes on the tensors that have ranges."""

from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from siamfda.graphs.editing import Builder, attributes, constants, rewrite
from siamfda.plan import Ranges

Grid = tuple[np.ndarray, np.ndarray]  # scale and zero point


def signed_grid(low: float, high: float) -> Grid:
    return np.array(max(-low, high, 1e-6) / 127, np.float32), np.array(0, np.int8)


def unsigned_grid(low: float, high: float) -> Grid:
    low, high = min(low, 0), max(high, 1e-6)
    scale = (high - low) / 255
    return np.array(scale, np.float32), np.array(round(-low / scale), np.uint8)


def _round_taps(taps: np.ndarray, top: int) -> np.ndarray:
    """So that each kernel's errors cancel. Neighbouring pixels are alike, so their sum is what shows."""
    nearest = np.rint(taps)
    if taps.shape[-1] == 1:
        return nearest
    excess = np.rint((taps - nearest).sum(-1, keepdims=True))
    cost = np.sign(excess) * (nearest - taps)  # of rounding each tap the other way
    limit = np.take_along_axis(np.sort(cost), np.abs(excess).astype(int) - 1, -1)
    return (nearest + np.sign(excess) * (cost <= limit)).clip(-top, top)


def quantise_filter(
    weight: np.ndarray, bias: np.ndarray, step: np.ndarray, top: int = 127
) -> tuple[np.ndarray, Grid]:
    """Levels from -`top` to `top`, and a grid for each output channel. `step` is the input's."""
    # The floor keeps the bias of a dead channel within 32 bits.
    scale = np.maximum(np.abs(weight).max((1, 2, 3)) / top, np.abs(bias) / step / 2**30 + 1e-12).astype(
        np.float32
    )
    levels = _round_taps(weight.reshape(*weight.shape[:2], -1) / scale[:, None, None], top)
    return levels.reshape(weight.shape).astype(np.int8), (scale, np.zeros(len(weight), np.int8))


def activated(model: onnx.ModelProto) -> dict[str, str]:
    """For each tensor that a ReLU reads, that ReLU's result."""
    return {node.input[0]: node.output[0] for node in model.graph.node if node.op_type == "Relu"}


def _has_groups_in_fours(node: onnx.NodeProto, weight: np.ndarray) -> bool:
    """TensorRT 8.6 has no INT8 for other groups, and later releases often find none for depthwise ones."""
    groups = attributes(node).get("group", 1)
    return groups == 1 or (weight.shape[1] % 4 == 0 and len(weight) // groups % 4 == 0)


def to_int8(model: onnx.ModelProto, ranges: Ranges) -> None:
    """A convolution runs in INT8 if its input and its output, after any ReLU, both have a range.

    The grids are symmetric and the weights are floats, as TensorRT asks. Each reader of a tensor has its
    own pair of nodes, since OpenCV 5.1 fails on a pair that is shared.
    """
    weights, after_relu = constants(model), activated(model)

    def round_trip(builder: Builder, tensor: str | np.ndarray, grid: Grid, **options: Any) -> str:
        levels = builder.add("QuantizeLinear", tensor, *grid, **options)
        return builder.add("DequantizeLinear", levels, *grid, **options)

    def replace(builder: Builder, node: onnx.NodeProto) -> bool:
        source, result = node.input[0], node.output[0]
        if node.op_type == "Conv" and source in ranges and after_relu.get(result, result) in ranges:
            weight, bias = (numpy_helper.to_array(weights[name]) for name in node.input[1:])
            if _has_groups_in_fours(node, weight):
                levels, grid = quantise_filter(weight, bias, signed_grid(*ranges[source])[0])
                node.input[1] = round_trip(builder, levels * grid[0][:, None, None, None], grid, axis=0)
        node.input[:] = [
            round_trip(builder, name, signed_grid(*ranges[name])) if name in ranges else name
            for name in node.input
        ]
        return False

    rewrite(model, "int8/", replace)
