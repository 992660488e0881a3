"""The FP16 form. Its inputs, its outputs, `exp` and any softmax stay FP32."""

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from siamfda.graphs import fused
from siamfda.graphs.editing import Builder, constants, rewrite

HEADROOM = 256  # a power of two, so that dividing by it and multiplying back is exact
_STARTS_FLOAT = ("Exp", "MatMul")
_STAYS_FLOAT = ("Reshape", "ReduceSum", "Softmax")


def add_headroom(model: onnx.ModelProto) -> None:
    """FDA's `t · context` passes FP16's 65,504 once t passes 256, so shrink it, and grow the next weights."""
    weights = constants(model)
    pooled = {node.output[0] for node in model.graph.node if node.op_type == fused.SOFTMAX_POOL}
    shrunk = set()

    def replace(builder: Builder, node: onnx.NodeProto) -> bool:
        if node.op_type == "Mul" and node.input[1] in pooled:
            node.input[1] = builder.add("Mul", node.input[1], np.full((1, 1, 1, 1), 1 / HEADROOM, np.float32))
            shrunk.add(node.output[0])
        elif node.input[0] in shrunk:
            node.input[1] = builder.constant(numpy_helper.to_array(weights[node.input[1]]) * HEADROOM)
        return False

    rewrite(model, "headroom/", replace)


def to_half(model: onnx.ModelProto) -> None:
    """For a model in fused form."""
    add_headroom(model)
    graph, weights = model.graph, constants(model)
    outputs = {value.name for value in graph.output}
    types: dict[str, int] = {value.name: TensorProto.FLOAT for value in graph.input}
    casts: dict[str, str] = {}

    def as_type(builder: Builder, name: str, wanted: int) -> str:
        if name in weights and weights[name].data_type == TensorProto.FLOAT and wanted == TensorProto.FLOAT16:
            return builder.constant(numpy_helper.to_array(weights[name]).astype(np.float16))
        if types.get(name, wanted) == wanted:
            return name
        if name not in casts:
            casts[name] = builder.add("Cast", name, to=wanted)
            for value in [value for value in (*graph.input, *graph.value_info) if value.name == name]:
                graph.value_info.append(value)
                graph.value_info[-1].name = casts[name]
        types[casts[name]] = wanted
        return casts[name]

    def replace(builder: Builder, node: onnx.NodeProto) -> bool:
        carried = node.op_type in _STAYS_FLOAT and types[node.input[0]] == TensorProto.FLOAT
        wide = node.op_type in _STARTS_FLOAT or carried or node.output[0] in outputs
        wanted = TensorProto.FLOAT if wide else TensorProto.FLOAT16
        converted = 1 if node.op_type == fused.SOFTMAX_POOL else len(node.input)  # its weight stays FP32
        node.input[:converted] = [as_type(builder, name, wanted) for name in node.input[:converted]]
        if node.op_type != "Shape":
            types[node.output[0]] = wanted
        return False

    rewrite(model, "half/", replace)
    for value in graph.value_info:
        value.type.tensor_type.elem_type = types.get(value.name, value.type.tensor_type.elem_type)
