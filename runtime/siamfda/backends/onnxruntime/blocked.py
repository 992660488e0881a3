"""The CPU's FP32 form, in ONNX Runtime's NCHWc operators, whose channels lie in blocks of a vector's width.

ONNX Runtime would choose them itself, but only for constant weights. Naming them keeps Winograd's products,
the correlation and the channel gains in that layout too, so that almost nothing is reordered between layers.
"""

from collections import Counter
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from siamfda.graphs import fused, winograd
from siamfda.graphs.editing import CONTRIB, Builder, attributes, constants, import_domain, rewrite, shapes

DOMAIN = f"{CONTRIB}.nchwc"


class _Blocked:
    def __init__(self, model: onnx.ModelProto, block: int) -> None:
        self.block, self.shapes, self.weights = block, shapes(model), constants(model)
        self.readers = Counter(name for node in model.graph.node for name in node.input)
        self.blocked: dict[str, str] = {}  # the blocked form of each tensor that has one
        self.only_blocked: set[str] = set()
        self.open: dict[str, onnx.NodeProto] = {}  # convolutions that can still take a residual or a ReLU
        self.filters: dict[str, np.ndarray] = {}

    def native(self, builder: Builder, op: str, *inputs: str | np.ndarray, **options: Any) -> str:
        if self.block > 1:
            return builder.add(op, *inputs, domain=DOMAIN, **options)
        if op == "Conv":
            return builder.add("FusedConv", *inputs, domain=CONTRIB, **options)
        options.pop("channels", None)
        return builder.add("Identity" if op.startswith("Reorder") else op, *inputs, **options)

    def enter(self, builder: Builder, tensor: str) -> str:
        if tensor not in self.blocked:
            self.blocked[tensor] = self.native(builder, "ReorderInput", tensor)
        return self.blocked[tensor]

    def arranged(self, weight: np.ndarray) -> np.ndarray:
        """A filter with less than a block of input channels is blocked by its outputs alone."""
        outputs, channels = weight.shape[:2]
        inner = 1 if channels < self.block else self.block
        blocks = weight.reshape(outputs // self.block, self.block, channels // inner, inner, -1)
        return blocks.transpose(0, 2, 4, 3, 1).reshape(weight.shape)

    def replace(self, builder: Builder, node: onnx.NodeProto) -> bool:
        if result := self.translate(builder, node):
            self.blocked[node.output[0]] = result
            self.only_blocked.add(node.output[0])
            return True
        for tensor in sorted(self.only_blocked.intersection(node.input)):
            self.native(
                builder, "ReorderOutput", self.blocked[tensor], channels=self.shapes[tensor][0], output=tensor
            )
            self.only_blocked.remove(tensor)
        return False

    def translate(self, builder: Builder, node: onnx.NodeProto) -> str | None:
        op, (first, *rest), shape = node.op_type, node.input, self.shapes.get(node.output[0], ())
        if len(shape) != 3 or shape[0] % self.block:
            return None
        if op == "Conv" and shape[1] > 1:
            return self.conv(builder, node)
        if first not in self.only_blocked:
            return None
        source = self.blocked[first]
        if op in ("Add", "Relu") and (conv := self.open.pop(source, None)) and self.readers[first] == 1:
            if op == "Relu":
                conv.attribute.append(helper.make_attribute("activation", op))
                return source
            if len(conv.input) == 3:
                conv.input.append(self.enter(builder, rest[0]))
                builder.nodes.append(builder.nodes.pop(builder.nodes.index(conv)))  # after its residual
                self.open[source] = conv
                return source
        if op in ("Add", "Relu", "Concat"):
            return builder.add(op, *(self.enter(builder, name) for name in node.input), **attributes(node))
        if op in ("MaxPool", "GlobalAveragePool"):
            return self.native(builder, op, source, **attributes(node))
        if op in (fused.CORRELATION, "Mul"):  # a gain for each channel is a correlation with a 1×1 kernel
            side = self.shapes[rest[0]][1]
            filters = builder.reshape(self.enter(builder, rest[0]), shape[0], 1, side, side)
            return self.native(builder, "Conv", source, filters, group=shape[0])
        return None

    def conv(self, builder: Builder, node: onnx.NodeProto) -> str | None:
        options, source = attributes(node), node.input[0]
        weight, bias = (numpy_helper.to_array(self.weights[name]) for name in node.input[1:])
        (outputs, channels, kernel, _), groups = weight.shape, options.get("group", 1)
        planes, depthwise = groups == 1 and channels < self.block, groups == outputs and channels == 1
        if not (planes or depthwise) and (channels % self.block or outputs // groups % self.block):
            return None
        if winograd.pays(kernel, options.get("strides", [1])[0], channels, self.shapes[node.output[0]][1]):
            return self.winograd(builder, node, weight, bias)
        source = source if planes else self.enter(builder, source)
        result = self.native(builder, "Conv", source, self.arranged(weight), bias, **options)
        self.open[result] = builder.nodes[-1]
        return result

    def winograd(self, builder: Builder, node: onnx.NodeProto, weight: np.ndarray, bias: np.ndarray) -> str:
        options, block, count = attributes(node), self.block, winograd.PRODUCTS
        (channels, size, _), (outputs, result, _) = self.shapes[node.input[0]], self.shapes[node.output[0]]
        walk = options["pads"][0], options["dilations"][0]
        gathered, scattered = winograd.tile_rows(size, result, *walk, channels // block, outputs // block)
        taps = self.arranged(weight).reshape(-1, 9, block * block).transpose(1, 0, 2).reshape(9, -1)
        name = f"{builder.prefix}filters{len(self.filters)}"
        self.filters[name] = (winograd.FILTER @ taps).reshape(count * outputs, -1, 1, 1)

        rows = builder.reshape(self.enter(builder, node.input[0]), -1, block)
        rows = builder.add("Concat", rows, np.zeros((1, block), np.float32), axis=0)
        tiles = builder.reshape(builder.add("Gather", rows, gathered), count, -1)
        spread = builder.reshape(builder.add("MatMul", winograd.SPREAD, tiles), 1, count * channels, 1, -1)
        shifts = winograd.product_bias(bias)
        products = self.native(builder, "Conv", spread, name, shifts, group=count * options.get("group", 1))
        collected = builder.add("MatMul", winograd.COLLECT, builder.reshape(products, count, -1))
        ordered = builder.add("Gather", builder.reshape(collected, -1, block), scattered)
        return builder.reshape(ordered, 1, outputs, result, result)


def to_blocked(model: onnx.ModelProto, block: int) -> dict[str, np.ndarray]:
    """For the fused form at a batch of one. A `block` of 1 is for CPUs that have no NCHWc operators.

    Winograd's filters become inputs, which the caller must feed. They are four times the weights: as inputs
    they are never copied, and NumPy gives them huge pages.
    """
    rewriter = _Blocked(model, block)
    rewrite(model, "blocked/", rewriter.replace)
    import_domain(model, DOMAIN if block > 1 else CONTRIB)
    for name, filters in rewriter.filters.items():
        model.graph.input.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, filters.shape))
    return rewriter.filters


def block_probe() -> onnx.ModelProto:
    """A graph whose result is one block long."""
    builder, result = Builder(), helper.make_tensor_value_info("block", onnx.TensorProto.FLOAT, None)
    builder.add("ReorderInput", np.zeros((1, 4, 1, 1), np.float32), output="block", domain=DOMAIN)
    opsets = [helper.make_opsetid("", fused.OPSET), helper.make_opsetid(DOMAIN, 1)]
    model = helper.make_model(
        helper.make_graph([], "probe", [], [result]), opset_imports=opsets, ir_version=fused.IR_VERSION
    )
    builder.store(model.graph)
    return model
