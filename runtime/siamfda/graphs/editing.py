"""Small tools for writing and rewriting ONNX graphs."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper

from siamfda.errors import PlanError

CONTRIB = "com.microsoft"  # the domain of ONNX Runtime's own operators


class Builder:
    """Collects nodes and constants. An input is a tensor's name, or an array that becomes a constant."""

    def __init__(self, prefix: str = "") -> None:
        self.prefix = prefix
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, np.ndarray] = {}

    def constant(self, array: np.ndarray) -> str:
        name = f"{self.prefix}constant{len(self.constants)}"
        self.constants[name] = array
        return name

    def add(self, op: str, *inputs: str | np.ndarray, output: str | None = None, **attributes: Any) -> str:
        return self.add_many(op, inputs, [output], **attributes)[0]

    def add_many(
        self, op: str, inputs: Sequence[str | np.ndarray], outputs: Sequence[str | None], **attributes: Any
    ) -> list[str]:
        name = f"{self.prefix}{op}{len(self.nodes)}"
        sources = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        results = [output or f"{name}_{index}" for index, output in enumerate(outputs)]
        self.nodes.append(helper.make_node(op, sources, results, name=name, **attributes))
        return results

    def reshape(self, tensor: str, *shape: int, output: str | None = None) -> str:
        return self.add("Reshape", tensor, integers(*shape), output=output)

    def store(self, graph: onnx.GraphProto) -> None:
        """Make these the graph's nodes, and drop the constants that none of them reads."""
        del graph.node[:]
        graph.node.extend(self.nodes)
        read = {name for node in self.nodes for name in node.input}
        for index in reversed(range(len(graph.initializer))):
            if graph.initializer[index].name not in read:
                del graph.initializer[index]
        graph.initializer.extend(
            numpy_helper.from_array(array, name) for name, array in self.constants.items()
        )


def integers(*values: int) -> np.ndarray:
    return np.array(values, np.int64)


def parse(graph: bytes) -> onnx.ModelProto:
    try:
        model = onnx.load_model_from_string(graph)
        if not model.graph.input:
            raise DecodeError
    except DecodeError:
        raise PlanError("a graph in the plan is not ONNX; export the plan again") from None
    if any(tensor.data_location == tensor.EXTERNAL for tensor in model.graph.initializer):
        raise PlanError("a graph in the plan refers to other files; export the plan again")
    return model


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def constants(model: onnx.ModelProto) -> dict[str, onnx.TensorProto]:
    return {tensor.name: tensor for tensor in model.graph.initializer}


def shapes(model: onnx.ModelProto) -> dict[str, tuple[int, ...]]:
    """Each tensor's shape after its batch dimension, as the exporter recorded it."""
    graph = model.graph
    return {
        value.name: tuple(dim.dim_value for dim in value.type.tensor_type.shape.dim[1:])
        for value in (*graph.input, *graph.value_info, *graph.output)
    }


def rewrite(model: onnx.ModelProto, prefix: str, replace: Callable[[Builder, onnx.NodeProto], bool]) -> None:
    """Offer each node to `replace`, which either writes its stand-in and returns True, or declines."""
    builder = Builder(prefix)
    for node in model.graph.node:
        if not replace(builder, node):
            kept = onnx.NodeProto()
            kept.CopyFrom(node)
            builder.nodes.append(kept)
    builder.store(model.graph)


def import_domain(model: onnx.ModelProto, domain: str) -> None:
    model.opset_import.append(helper.make_opsetid(domain, 1))


def fix_batch(model: onnx.ModelProto, batch: int) -> None:
    graph = model.graph
    for value in (*graph.input, *graph.value_info, *graph.output):
        value.type.tensor_type.shape.dim[0].dim_value = batch
