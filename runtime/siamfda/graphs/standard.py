"""The standard form: the two fused operations spelt out in ONNX's own operators."""

import itertools

import onnx
from onnx import numpy_helper

from siamfda.graphs import fused
from siamfda.graphs.editing import Builder, constants, integers, rewrite, shapes


def to_standard(model: onnx.ModelProto) -> None:
    """With a fixed batch, the correlation becomes one grouped Conv; otherwise shifted multiply-adds."""
    known, weights = shapes(model), constants(model)
    batch = model.graph.input[0].type.tensor_type.shape.dim[0].dim_value

    def replace(builder: Builder, node: onnx.NodeProto) -> bool:
        if node.op_type == fused.SOFTMAX_POOL:
            flat = builder.reshape(node.input[0], 0, 0, -1)
            logits = builder.add("MatMul", numpy_helper.to_array(weights[node.input[1]])[None, None], flat)
            attention = builder.reshape(builder.add("Softmax", logits, axis=2), 0, -1, 1)
            builder.reshape(builder.add("MatMul", flat, attention), 0, 0, 1, 1, output=node.output[0])
        elif node.op_type == fused.CORRELATION and batch:
            _grouped_conv(builder, node, batch, known)
        elif node.op_type == fused.CORRELATION:
            _shifted_products(builder, node, known)
        return node.domain == fused.DOMAIN

    rewrite(model, "standard/", replace)
    own = [opset for opset in model.opset_import if opset.domain == fused.DOMAIN]
    for opset in own:
        model.opset_import.remove(opset)


def _grouped_conv(
    builder: Builder, node: onnx.NodeProto, batch: int, known: dict[str, tuple[int, ...]]
) -> None:
    search, kernels = node.input
    channels, *size = known[search]
    window = known[kernels][1:]
    stacked = builder.reshape(search, 1, batch * channels, *size)
    filters = builder.reshape(kernels, batch * channels, 1, *window)
    maps = builder.add("Conv", stacked, filters, group=batch * channels, kernel_shape=window)
    builder.reshape(maps, batch, *known[node.output[0]], output=node.output[0])


def _shifted_products(builder: Builder, node: onnx.NodeProto, known: dict[str, tuple[int, ...]]) -> None:
    search, kernels = node.input
    _, height, width = known[node.output[0]]

    def part(tensor: str, row: int, column: int, rows: int, columns: int) -> str:
        ends = integers(row + rows, column + columns)
        return builder.add("Slice", tensor, integers(row, column), ends, integers(2, 3))

    total = ""
    for row, column in itertools.product(*map(range, known[kernels][1:])):
        product = builder.add(
            "Mul", part(search, row, column, height, width), part(kernels, row, column, 1, 1)
        )
        total = builder.add("Add", total, product) if total else product
    builder.add("Identity", total, output=node.output[0])
