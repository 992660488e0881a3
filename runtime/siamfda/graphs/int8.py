"""The INT8 form: quantise and dequantise nodes on the tensors that a calibration has ranges for."""

import numpy as np
import onnx
from onnx import numpy_helper

from siamfda.graphs.editing import Builder, constants, rewrite
from siamfda.plan import Ranges


def _activation(low: float, high: float, signed: bool) -> tuple[np.ndarray, np.ndarray]:
    """Scale and zero point."""
    if signed:
        return np.array(max(-low, high, 1e-6) / 127, np.float32), np.array(0, np.int8)
    low, high = min(low, 0), max(high, 1e-6)
    scale = (high - low) / 255
    return np.array(scale, np.float32), np.array(round(-low / scale), np.uint8)


def to_int8(model: onnx.ModelProto, ranges: Ranges, signed: bool) -> None:
    """A convolution runs in INT8 if its input and its output, after any ReLU, both have a range.

    `signed` is TensorRT's dialect: symmetric, with float weights. Otherwise it is ONNX Runtime's.
    """
    weights = constants(model)
    after_relu = {node.input[0]: node.output[0] for node in model.graph.node if node.op_type == "Relu"}
    rounded: dict[str, str] = {}

    def round_trip(builder: Builder, tensor: str) -> str:
        if tensor in ranges and tensor not in rounded:
            grid = _activation(*ranges[tensor], signed)
            rounded[tensor] = builder.add(
                "DequantizeLinear", builder.add("QuantizeLinear", tensor, *grid), *grid
            )
        return rounded.get(tensor, tensor)

    def replace(builder: Builder, node: onnx.NodeProto) -> bool:
        source, result = node.input[0], node.output[0]
        if node.op_type == "Conv" and source in ranges and after_relu.get(result, result) in ranges:
            weight, bias = (numpy_helper.to_array(weights[name]) for name in node.input[1:])
            step = _activation(*ranges[source], signed)[0]
            # The floor keeps the bias of a dead channel within 32 bits.
            scale = np.maximum(np.abs(weight).max((1, 2, 3)) / 127, np.abs(bias) / step / 2**30 + 1e-12)
            grid = scale.astype(np.float32), np.zeros(len(weight), np.int8)
            levels: str | np.ndarray = (weight / scale[:, None, None, None]).round().astype(np.int8)
            if signed:
                levels = builder.add("QuantizeLinear", node.input[1], *grid, axis=0)
            else:
                whole = (bias / (step * grid[0])).round().astype(np.int32)
                node.input[2] = builder.add("DequantizeLinear", whole, step * grid[0], axis=0)
            node.input[1] = builder.add("DequantizeLinear", levels, *grid, axis=0)
        node.input[:] = [round_trip(builder, name) for name in node.input]
        return False

    rewrite(model, "int8/", replace)
