"""The standard form: the two fused operations spelt out in ONNX's own operators."""

import numpy as np
import onnx
from onnx import numpy_helper

from siamfda.graphs import fused
from siamfda.graphs.editing import Builder, constants, integers, rewrite, shapes


def to_standard(model: onnx.ModelProto) -> None:
    """With a fixed batch, the correlation becomes one grouped Conv; otherwise shifted multiply-adds."""
    known, weights = shapes(model), constants(model)
    batch = model.graph.input[0].type.tensor_type.shape.dim[0].dim_value

    types = {value.name: value.type.tensor_type.elem_type for value in model.graph.value_info}

    def replace(builder: Builder, node: onnx.NodeProto) -> bool:
        if node.domain != fused.DOMAIN:
            return False
        half = types[node.output[0]] == onnx.TensorProto.FLOAT16

        def wide(name: str) -> str:
            return builder.add("Cast", name, to=onnx.TensorProto.FLOAT) if half else name

        first, second = node.input
        if node.op_type == fused.SOFTMAX_POOL:
            result = _softmax_pool(builder, wide(first), numpy_helper.to_array(weights[second]))
        elif batch:
            result = _grouped_conv(builder, wide(first), wide(second), known[first], known[second][1], batch)
        else:
            result = _shifted_products(builder, wide(first), wide(second), known[first], known[second][1])
        if half:
            builder.add("Cast", result, to=onnx.TensorProto.FLOAT16)
        builder.nodes[-1].output[0] = node.output[0]
        return True

    rewrite(model, "standard/", replace)
    own = [opset for opset in model.opset_import if opset.domain == fused.DOMAIN]
    for opset in own:
        model.opset_import.remove(opset)


def _softmax_pool(builder: Builder, t: str, weight: np.ndarray) -> str:
    flat = builder.reshape(t, 0, 0, -1)
    attention = builder.add("Softmax", builder.add("MatMul", weight[None, None], flat), axis=2)
    return builder.reshape(builder.add("MatMul", flat, builder.reshape(attention, 0, -1, 1)), 0, 0, 1, 1)


def _grouped_conv(
    builder: Builder, search: str, template: str, shape: tuple[int, ...], side: int, batch: int
) -> str:
    channels, height, width = shape
    stacked = builder.reshape(search, 1, batch * channels, height, width)
    filters = builder.reshape(template, batch * channels, 1, side, side)
    maps = builder.add("Conv", stacked, filters, group=batch * channels, kernel_shape=(side, side))
    return builder.reshape(maps, batch, channels, height - side + 1, width - side + 1)


def _shifted_products(builder: Builder, search: str, template: str, shape: tuple[int, ...], side: int) -> str:
    def part(tensor: str, row: int, column: int, rows: int, columns: int) -> str:
        ends = integers(row + rows, column + columns)
        return builder.add("Slice", tensor, integers(row, column), ends, integers(2, 3))

    total = ""
    for row, column in np.ndindex(side, side):
        shifted = part(search, row, column, shape[1] - side + 1, shape[2] - side + 1)
        product = builder.add("Mul", shifted, part(template, row, column, 1, 1))
        total = builder.add("Add", total, product) if total else product
    return total
