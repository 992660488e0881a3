"""The CPU's INT8 form, in ONNX Runtime's own quantised operators.

They want channels last. What stays in float runs on [positions, channels] matrices, in the same layout;
from Q/DQ nodes, ONNX Runtime would transpose and reorder around each such layer.
"""

from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from siamfda.graphs import fused
from siamfda.graphs.byte_input import declare_bytes
from siamfda.graphs.editing import CONTRIB, Builder, attributes, constants, import_domain, rewrite, shapes
from siamfda.graphs.int8 import Grid, activated, quantise_filter, unsigned_grid
from siamfda.plan import Ranges

LAST, FIRST = (0, 2, 3, 1), (0, 3, 1, 2)
# Without dot products, x86 adds two products of a byte and a weight in 16 bits, and 2 × 255 × 64 just fits.
NARROW_TOP = 64


class _Quantised:
    """A tensor has up to three forms, each made when it is first read: bytes, float rows and planes."""

    def __init__(self, model: onnx.ModelProto, ranges: Ranges, dot_products: bool) -> None:
        self.shapes, self.weights, self.after_relu = shapes(model), constants(model), activated(model)
        self.grids = {name: unsigned_grid(*limits) for name, limits in ranges.items()}
        self.dot_products = dot_products
        image = model.graph.input[0].name
        self.grids[image] = unsigned_grid(0, 255)
        self.bytes, self.rows = {image: image}, dict[str, str]()
        self.replaced = {image}  # these have no planes

    def as_bytes(self, builder: Builder, tensor: str) -> tuple[str, np.ndarray, np.ndarray]:
        if tensor not in self.bytes:
            channels, *size = self.shapes[tensor]
            levels = builder.add("QuantizeLinear", self.as_rows(builder, tensor), *self.grids[tensor])
            self.bytes[tensor] = builder.reshape(levels, 1, *size, channels)
        return self.bytes[tensor], *self.grids[tensor]

    def as_rows(self, builder: Builder, tensor: str) -> str:
        if tensor in self.weights:
            return builder.constant(numpy_helper.to_array(self.weights[tensor]).reshape(1, -1))
        if tensor not in self.rows:
            if tensor in self.bytes:
                last = builder.add("DequantizeLinear", *self.as_bytes(builder, tensor))
            else:
                last = builder.add("Transpose", tensor, perm=LAST)
            self.rows[tensor] = builder.reshape(last, -1, self.shapes[tensor][0])
        return self.rows[tensor]

    def replace(self, builder: Builder, node: onnx.NodeProto) -> bool:
        result = node.output[0]
        final = self.after_relu.get(result, result)
        if result in self.bytes:  # a ReLU, which its input's grid has done
            return True
        if made := final in self.grids and self.in_bytes(builder, node, self.grids[final]):
            self.bytes[final] = made
            self.replaced.add(final)
        elif node.op_type == "MaxPool" and node.input[0] in self.grids:
            source, self.grids[result] = self.as_bytes(builder, node.input[0])[0], self.grids[node.input[0]]
            made = self.bytes[result] = builder.add("NhwcMaxPool", source, domain=CONTRIB, **attributes(node))
            self.replaced.add(result)
        elif made := self.in_rows(builder, node):
            self.rows[result] = made
            self.replaced.add(result)
        else:
            for tensor in sorted(self.replaced.intersection(node.input)):
                channels, *size = self.shapes[tensor]
                last = builder.reshape(self.as_rows(builder, tensor), 1, *size, channels)
                builder.add("Transpose", last, perm=FIRST, output=tensor)
                self.replaced.remove(tensor)
        return bool(made)

    def in_bytes(self, builder: Builder, node: onnx.NodeProto, grid: Grid) -> str | None:
        op, (first, *rest) = node.op_type, node.input
        if first not in self.grids:
            return None

        def convolve(*filters: Any, bias: tuple[np.ndarray, ...] = (), **options: Any) -> str:
            inputs: list[Any] = [*self.as_bytes(builder, first), *filters, *grid, *bias]
            return builder.add("QLinearConv", *inputs, domain=CONTRIB, channels_last=1, **options)

        if op == "Conv":
            weight, bias = (numpy_helper.to_array(self.weights[name]) for name in rest)
            depthwise = weight.shape[:2] == (
                self.shapes[first][0],
                1,
            )  # these are widened before they multiply
            top, step = 127 if self.dot_products or depthwise else NARROW_TOP, self.grids[first][0]
            levels, (scale, zero) = quantise_filter(weight, bias, step, top)
            whole = np.rint(bias / (step * scale)).astype(np.int32)
            return convolve(levels, scale, zero, bias=(whole,), **attributes(node))
        if op == fused.CORRELATION:
            channels, side, _ = self.shapes[rest[0]]
            filters = builder.reshape(rest[0], channels, 1, side, side)
            return convolve(*builder.add_many("DynamicQuantizeLinear", [filters], [None] * 3), group=channels)
        if op == "Add" and rest[0] in self.grids:
            terms = *self.as_bytes(builder, first), *self.as_bytes(builder, rest[0])
            return builder.add("QLinearAdd", *terms, *grid, domain=CONTRIB)
        return None

    def in_rows(self, builder: Builder, node: onnx.NodeProto) -> str | None:
        op, (first, *rest) = node.op_type, node.input
        if first not in self.replaced and first not in self.rows:
            return None
        if op in ("Add", "Mul", "Relu", "Sigmoid", "Concat"):
            return builder.add(op, *(self.as_rows(builder, name) for name in node.input), **attributes(node))
        if op == "Conv":
            (weight, bias), options = (
                (numpy_helper.to_array(self.weights[name]) for name in rest),
                attributes(node),
            )
            if weight.shape[1:] == (self.shapes[first][0], 1, 1) and options.get("strides", [1])[0] == 1:
                return builder.add("Gemm", self.as_rows(builder, first), weight[:, :, 0, 0], bias, transB=1)
        if op == "GlobalAveragePool":
            cells = self.shapes[first][1] ** 2
            return builder.add(
                "MatMul", np.full((1, cells), 1 / cells, np.float32), self.as_rows(builder, first)
            )
        if op == fused.SOFTMAX_POOL:
            rows = self.as_rows(builder, first)
            logits = builder.add("Gemm", self.as_rows(builder, rest[0]), rows, transB=1)
            return builder.add("MatMul", builder.add("Softmax", logits, axis=1), rows)
        return None


def to_cpu_int8(model: onnx.ModelProto, ranges: Ranges, dot_products: bool) -> None:
    """For the fused form at a batch of one. The graph then takes a crop as uint8, channels last."""
    rewrite(model, "int8/", _Quantised(model, ranges, dot_products).replace)
    import_domain(model, CONTRIB)
    declare_bytes(model)
