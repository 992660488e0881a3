"""From a graph in fused form to a list of layers: convolutions and our other kernels, channels last."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from siamfda.errors import BackendError
from siamfda.graphs import features, fused, winograd
from siamfda.graphs.byte_input import pad_to_four_channels
from siamfda.graphs.editing import attributes, constants, shapes
from siamfda.graphs.half import add_headroom

Shapes = dict[str, tuple[int, ...]]  # channels, size, size
ABSORBS = {"conv": ("Add", "Relu"), "depthwise": ("Relu",), "linear": ("Relu", "Sigmoid")}


@dataclass
class Layer:
    """`op` is "conv", whose second input is a residual, or a method of `Launches`, which takes `options`."""

    op: str
    inputs: list[str]
    outputs: list[str]
    options: dict[str, Any]
    weights: list[np.ndarray] = field(default_factory=list)


class _Lowering:
    def __init__(self, model: onnx.ModelProto, own_depthwise: bool) -> None:
        self.own_depthwise = own_depthwise
        self.shapes, self.constants = shapes(model), constants(model)
        self.readers = Counter(name for node in model.graph.node for name in node.input)
        self.layers: list[Layer] = []
        self.affine: dict[str, tuple[str, float, float]] = {}  # a vector times a factor, plus an offset

    def array(self, name: str) -> np.ndarray:
        return numpy_helper.to_array(self.constants[name])

    def emit(
        self, op: str, inputs: list[str], node: onnx.NodeProto, /, *weights: np.ndarray, **options: Any
    ) -> None:
        self.layers.append(Layer(op, inputs, list(node.output), options, list(weights)))

    def absorb(self, tensor: str, node: onnx.NodeProto) -> Layer:
        """Take `node` into the convolution that made `tensor`, which moves to the end of the list."""
        index = next(index for index, layer in enumerate(self.layers) if tensor in layer.outputs)
        takes = ABSORBS.get(self.layers[index].op, ())
        if self.readers[tensor] > 1 or node.op_type not in takes or self.layers[index].options["activation"]:
            raise _unsupported(node)
        layer = self.layers.pop(index)
        layer.outputs = list(node.output)
        self.layers.append(layer)
        return layer

    def lower(self, node: onnx.NodeProto) -> None:
        op, (first, *rest) = node.op_type, node.input
        channels, size = self.shapes.get(first, (0, 0))[:2]
        extent = {"size": size, "channels": channels}
        if op == "Conv":
            self.conv(node, channels, size)
        elif op in ("Relu", "Sigmoid"):
            self.absorb(first, node).options["activation"] = op
        elif op in ("Add", "Mul") and rest[0] in self.constants:
            value = self.array(rest[0]).item()
            self.affine[node.output[0]] = (first, value, 0) if op == "Mul" else (first, 1, value)
        elif op == "Add":
            self.absorb(first, node).inputs.append(rest[0])
        elif op == "Mul":
            gains, factor, offset = self.affine.get(rest[0], (rest[0], 1, 0))
            self.emit("scale_channels", [first, gains], node, **extent, factor=factor, offset=offset)
        elif op == "Concat":
            self.concat(node, size)
        elif op == "Slice" and len(start := self.array(rest[0])) == 2:
            place = {"margin": int(start[0]), "out_channels": channels, "first_channel": 0}
            self.emit("copy_block", [first], node, **extent, **place)
        elif node.output[0] == features.OUTPUT:
            self.emit("widen", [first], node, **extent)
        elif op == fused.CORRELATION:
            self.emit("correlation", [first, *rest], node, **extent, kernel=self.shapes[rest[0]][1])
        elif op == fused.SOFTMAX_POOL:
            self.emit("softmax_pool", [first], node, self.array(rest[0]), **extent)
        elif op in ("MaxPool", "GlobalAveragePool"):
            self.emit("max_pool" if op == "MaxPool" else "channel_mean", [first], node, **extent)
        else:
            raise _unsupported(node)

    def concat(self, node: onnx.NodeProto, size: int) -> None:
        joined, first_channel = self.shapes[node.output[0]][0], 0
        for tensor in node.input:
            channels = self.shapes[tensor][0]
            place = {"margin": 0, "out_channels": joined, "first_channel": first_channel}
            self.emit("copy_block", [tensor], node, size=size, channels=channels, **place)
            first_channel += channels

    def conv(self, node: onnx.NodeProto, channels: int, size: int) -> None:
        source, (weight, bias) = node.input[:1], map(self.array, node.input[1:])
        given, side = attributes(node), weight.shape[2]
        walk = {"stride": given.get("strides", [1])[0], "padding": given.get("pads", [0])[0]}
        dilation = given.get("dilations", [1])[0]
        depthwise = weight.shape[:2] == (channels, 1) and side in (3, 5) and dilation == 1
        if size == 1:
            extent = {"inputs": channels, "outputs": len(bias)}
            self.emit("linear", source, node, weight[:, :, 0, 0], bias, **extent, activation="")
        elif depthwise and self.own_depthwise:
            taps, extent = weight[:, 0].transpose(1, 2, 0), {"size": size, "channels": channels}
            self.emit("depthwise", source, node, taps, bias, **extent, kernel=side, **walk, activation="")
        else:
            filters = weight.transpose(0, 2, 3, 1)
            self.emit("conv", source, node, filters, bias, **walk, dilation=dilation, activation="")

    def head_maps(self, node: onnx.NodeProto) -> None:
        """`node` slices `cls` from the last convolution's result, in which it follows the levels' sides."""
        raw, first_channel = node.input[0], int(self.array(node.input[1])[0])
        options = {"size": self.shapes[raw][1], "levels": first_channel // 4}
        self.layers.append(Layer("head_maps", [raw], ["cls", "loc"], options))


def _unsupported(node: onnx.NodeProto) -> BackendError:
    return BackendError(f"the cudnn backend does not run this graph's {node.op_type}; choose another backend")


def _as_winograd(layer: Layer, known: Shapes) -> list[Layer]:
    """A wide 3×3 convolution as two transforms around a grouped 1×1 one. It adds their tensors to `known`."""
    if layer.op != "conv" or len(layer.inputs) > 1:
        return [layer]
    (weight, bias), options, (source,), (result,) = layer.weights, layer.options, layer.inputs, layer.outputs
    (channels, size, _), (outputs, side, _) = known[source], known[result]
    if not winograd.pays(weight.shape[1], options["stride"], weight.shape[3], side):
        return [layer]
    along, count = len(winograd.tile_starts(side, options["dilation"])), winograd.PRODUCTS
    tiles, products = f"{result}/tiles", f"{result}/products"
    known[tiles], known[products] = (count * channels, along, along), (count * outputs, along, along)
    filters = winograd.FILTER @ weight.transpose(1, 2, 0, 3).reshape(9, -1)
    grid = {"along": along, "dilation": options["dilation"]}
    before = {"size": size, "channels": channels, **grid, "padding": options["padding"]}
    plain = {"stride": 1, "padding": 0, "dilation": 1, "activation": ""}
    after = {"size": side, "channels": outputs, **grid, "rectify": options["activation"] == "Relu"}
    return [
        Layer("winograd_spread", [source], [tiles], before, [winograd.SPREAD_AXIS]),
        Layer(
            "conv",
            [tiles],
            [products],
            plain,
            [filters.reshape(count * outputs, 1, 1, -1), winograd.product_bias(bias)],
        ),
        Layer("winograd_collect", [products], [result], after, [winograd.COLLECT_AXIS]),
    ]


def lower(model: onnx.ModelProto, half: bool, own_depthwise: bool = True) -> tuple[list[Layer], Shapes]:
    """For a model in fused FP32 form, which it changes."""
    pad_to_four_channels(model)
    if half:
        add_headroom(model)
    lowering, side_branch = _Lowering(model, own_depthwise), []
    for node in model.graph.node:
        if node.output[0] == "cls":  # one kernel does this node and all after it
            lowering.head_maps(node)
            break
        if node.output[0].startswith(features.OUTPUT):
            side_branch.append(node)
        else:
            lowering.lower(node)
    for node in side_branch:  # last, so that the other layers keep the lanes that they have without it
        lowering.lower(node)
    layers, known = lowering.layers, lowering.shapes
    if half:  # tensor cores are quicker than Winograd's transforms, and FP16 is too coarse for them
        return layers, known
    return [part for layer in layers for part in _as_winograd(layer, known)], known
