"""From the torch network to its two ONNX graphs, in fused form.

The nodes are written directly, since a traced export can neither merge sibling convolutions
nor keep the two fused operations whole across torch releases.
"""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper
from torch import Tensor, fx, nn
from torch.nn import functional

from siamfda.graphs import fused
from siamfda.graphs.editing import Builder, integers
from siamfda_export.folding import fold
from siamfda_export.network import FDA, LEVELS, Head, JointHead, Network, NonLocal, SqueezeExcite

RAW_CHANNELS = 16  # the levels' `loc`, then `cls`, padded to a width that tensor cores take


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().float().contiguous().numpy()


def _merged_predictions(head: Head, width: int) -> tuple[Tensor, Tensor]:
    """Every branch's last layer as one matrix and bias, with the levels' weights and scales folded in."""
    count = len(LEVELS)
    weight, bias = torch.zeros(4 * count + 1, count, 2, width), torch.zeros(4 * count + 1)
    cls_share, loc_share = head.level_weights()
    logit = torch.tensor([-1.0, 1.0] if head.weighted else [1.0])
    for level, (cls, loc) in enumerate(head.levels()):
        sides, scale = slice(4 * level, 4 * level + 4), head.loc_scale[level]
        weight[sides, level, 1] = scale * loc.head[-1].weight.flatten(1)
        bias[sides] = scale * loc.head[-1].bias + loc_share[level].log()
        weight[-1, level, 0] = cls_share[level] * logit @ cls.head[-1].weight.flatten(1)
        bias[-1] += cls_share[level] * logit @ cls.head[-1].bias
    return weight.flatten(1), bias


class _Writer(Builder):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network, self.config = network, network.config
        self.declared: list[onnx.ValueInfoProto] = []
        self.kernel_channels = sum(branch.conv_kernel[0].out_channels for branch in network.head.branches())

    def declare(self, name: str, *shape: int) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", *shape])

    def fused(self, op: str, inputs: Sequence[str | np.ndarray], *shape: int) -> str:
        plugin = {"plugin_version": fused.PLUGIN_VERSION, "plugin_namespace": fused.PLUGIN_NAMESPACE}
        (output,) = self.add_many(op, inputs, [None], domain=fused.DOMAIN, **plugin)
        self.declared.append(self.declare(output, *shape))  # ONNX cannot infer these
        return output

    def conv(self, x: str, *siblings: Any, groups: int = 1) -> str:
        """One convolution for all `siblings`: each a convolution, or a convolution and its batch norm."""
        pairs = [
            (unit.weight, unit.bias) if isinstance(unit, nn.Conv2d) else fold(*list(unit)[:2])
            for unit in siblings
        ]
        weight, bias = (_array(torch.cat(parts)) for parts in zip(*pairs, strict=True))
        first = siblings[0] if isinstance(siblings[0], nn.Conv2d) else siblings[0][0]
        return self.add(
            "Conv",
            *(x, weight, bias),
            kernel_shape=first.kernel_size,
            strides=first.stride,
            pads=first.padding * 2,
            dilations=first.dilation,
            group=groups * first.groups,
        )

    def linear(self, x: str, weight: Tensor, bias: Tensor | None = None) -> str:
        bias = torch.zeros(len(weight)) if bias is None else bias
        return self.add("Conv", x, _array(weight)[:, :, None, None], _array(bias), kernel_shape=(1, 1))

    def backbone(self, image: str) -> list[str]:
        backbone = self.network.backbone
        values: dict[fx.Node, Any] = {}
        for node in fx.Tracer().trace(backbone).nodes:
            inputs: Any = fx.map_arg(node.args, values.__getitem__)
            module = backbone.get_submodule(str(node.target)) if node.op == "call_module" else None
            if node.op == "placeholder":
                values[node] = image
            elif node.op == "output":
                return list(inputs[0])
            elif isinstance(module, nn.Conv2d):
                values[node] = (inputs[0], module)  # written when its batch norm comes
            elif isinstance(module, nn.BatchNorm2d):
                values[node] = self.conv(inputs[0][0], (inputs[0][1], module))
            elif isinstance(module, nn.MaxPool2d):
                kernel, stride, padding = module.kernel_size, module.stride, module.padding
                values[node] = self.add(
                    "MaxPool", *inputs, kernel_shape=[kernel] * 2, strides=[stride] * 2, pads=[padding] * 4
                )
            elif isinstance(module, nn.Identity):
                values[node] = inputs[0]
            else:
                op = {"relu_": "Relu", operator.add: "Add"}[
                    "relu_" if isinstance(module, nn.ReLU) else node.target
                ]
                values[node] = self.add(op, *inputs)
        raise AssertionError("a traced graph ends with its output")

    def context(self, x: str, block: nn.Module) -> str:
        if isinstance(block, FDA):
            t = self.conv(x, block.theta)
            pooled = self.fused(
                fused.SOFTMAX_POOL, [t, _array(block.g.weight).ravel()], block.g.in_channels, 1, 1
            )
            mixed = self.add("Mul", t, pooled)
        elif isinstance(block, NonLocal):
            maps = [self.conv(x, conv) for conv in (block.theta, block.phi, block.g)]
            theta, phi, g = (self.reshape(tensor, 0, 0, -1) for tensor in maps)
            logits = self.add("MatMul", self.add("Transpose", phi, perm=(0, 2, 1)), theta)
            flat = self.add("MatMul", g, self.add("Softmax", logits, axis=1))
            mixed = self.add("Reshape", flat, self.add("Shape", maps[0]))
        else:
            return x
        return self.add("Add", self.conv(mixed, block.W), x)

    def features(self, image: str, gate: nn.Module, keep: int | None) -> str:
        """The three levels after the neck and SE, joined."""
        levels = []
        for x, (adjust, context) in zip(self.backbone(image), self.network.neck.levels(), strict=True):
            if keep is not None:
                geometry = self.config.geometry
                margin = (geometry.template_size // geometry.stride - keep) // 2
                x = self.add("Slice", x, integers(margin, margin), integers(-margin, -margin), integers(2, 3))
            levels.append(self.context(self.conv(x, adjust), context))
        joined = self.add("Concat", *levels, axis=1)
        if not isinstance(gate, SqueezeExcite):
            return joined
        hidden = self.add(
            "Relu", self.linear(self.add("GlobalAveragePool", joined), gate.get_parameter("0.weight"))
        )
        gain = self.add("Sigmoid", self.linear(hidden, gate.get_parameter("2.weight")))
        return self.add("Mul", joined, self.add("Add", gain, np.ones((1, 1, 1, 1), np.float32)))

    def correlation(self, x: str) -> str:
        cells = self.config.geometry.map_size
        return self.fused(fused.CORRELATION, [x, "kernels"], self.kernel_channels, cells, cells)

    def residual(self, branch: str, x: str) -> str:
        return self.add("Relu", self.add("Add", branch, x))

    def joint_head(self, features: str, head: JointHead) -> None:
        x = self.correlation(self.add("Relu", self.conv(features, head.conv_search)))
        x = self.residual(self.conv(x, head.mix), self.conv(features, head.shortcut))
        for block in head.tower:
            x = self.residual(self.conv(x, block), x)
        self.maps(x, head.predict.weight.flatten(1), head.predict.get_parameter("bias"))

    def level_heads(self, features: str, head: Head) -> None:
        """All six branches at once, as grouped convolutions."""
        branches = head.branches()
        x = self.conv(features, *(branch.conv_search for branch in branches), groups=len(LEVELS))
        x = self.correlation(self.add("Relu", x))
        x = self.add("Relu", self.conv(x, *(branch.head for branch in branches), groups=len(branches)))
        for blocks in zip(*(branch.tower for branch in branches), strict=True):
            x = self.residual(self.conv(x, *blocks, groups=len(branches)), x)
        self.maps(x, *_merged_predictions(head, self.config.width))

    def maps(self, x: str, weight: Tensor, bias: Tensor) -> None:
        """The last layer. Its rows are the logarithms of each level's four sides, then the score's logit."""
        sides, cells = len(weight) - 1, self.config.geometry.map_size
        spare = RAW_CHANNELS - len(weight)
        raw = self.linear(x, functional.pad(weight, (0, 0, 0, spare)), functional.pad(bias, (0, spare)))
        self.add("Slice", raw, integers(sides), integers(sides + 1), integers(1), output="cls")
        lengths = self.add("Exp", self.add("Slice", raw, integers(0), integers(sides), integers(1)))
        by_level = self.reshape(lengths, 0, sides // 4, 4, cells, cells)
        self.add("ReduceSum", by_level, integers(1), keepdims=0, output="loc")

    def model(
        self, name: str, inputs: list[onnx.ValueInfoProto], outputs: list[onnx.ValueInfoProto]
    ) -> bytes:
        graph = helper.make_graph([], name, inputs, outputs, value_info=self.declared)
        opsets = [helper.make_opsetid("", fused.OPSET), helper.make_opsetid(fused.DOMAIN, 1)]
        model = helper.make_model(
            graph, opset_imports=opsets, ir_version=fused.IR_VERSION, producer_name="siamfda"
        )
        self.store(model.graph)
        return onnx.shape_inference.infer_shapes(model, strict_mode=True, data_prop=True).SerializeToString()


@torch.no_grad()
def export_graphs(network: Network) -> dict[str, bytes]:
    config, geometry, head = network.config, network.config.geometry, network.head

    writer = _Writer(network)
    side = config.template_cells - 2
    kernels = writer.declare("kernels", writer.kernel_channels, side, side)
    x = writer.features("template", head.fc_template, config.template_cells)
    groups = 1 if isinstance(head, JointHead) else len(LEVELS)  # the joint head's layer is grouped already
    x = writer.conv(x, *(branch.conv_kernel for branch in head.branches()), groups=groups)
    writer.add("Relu", x, output="kernels")
    size = geometry.template_size
    template = writer.model("template", [writer.declare("template", 3, size, size)], [kernels])

    writer = _Writer(network)
    x = writer.features("search", head.fc_search, None)
    if isinstance(head, JointHead):
        writer.joint_head(x, head)
    else:
        writer.level_heads(x, head)
    size, cells = geometry.search_size, geometry.map_size
    outputs = [writer.declare("cls", 1, cells, cells), writer.declare("loc", 4, cells, cells)]
    search = writer.model("search", [writer.declare("search", 3, size, size), kernels], outputs)
    return {"template": template, "search": search}
