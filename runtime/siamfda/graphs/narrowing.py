"""The search graph for the narrow crop: the same layers and weights, on smaller maps."""

import onnx
from onnx import numpy_helper

from siamfda.errors import PlanError
from siamfda.graphs import fused
from siamfda.graphs.editing import constants, integers
from siamfda.plan import Geometry


def _resize(value: onnx.ValueInfoProto, side: int) -> None:
    for dim in value.type.tensor_type.shape.dim[-2:]:
        dim.dim_value = side


def to_narrow(model: onnx.ModelProto, geometry: Geometry) -> onnx.ModelProto:
    """For a search graph in fused FP32 form, before any other rewrite. `geometry` is the wide one."""
    graph, narrow, weights = model.graph, geometry.narrow, constants(model)
    _resize(graph.input[0], narrow.search_size)
    for output in graph.output:
        _resize(output, narrow.map_size)
    # ONNX cannot infer the fused operations' shapes, so those stay declared. All others are inferred again.
    makers = {node.output[0]: node.op_type for node in graph.node if node.domain == fused.DOMAIN}
    for index in reversed(range(len(graph.value_info))):
        if (name := graph.value_info[index].name) not in makers:
            del graph.value_info[index]
        elif makers[name] == fused.CORRELATION:
            _resize(graph.value_info[index], narrow.map_size)
    for node in graph.node:
        if node.op_type == "Reshape" and (shape := weights.get(node.input[1])):
            dims = numpy_helper.to_array(shape).tolist()
            if dims[-2:] == [geometry.map_size] * 2:
                shape.CopyFrom(
                    numpy_helper.from_array(integers(*dims[:-2], *[narrow.map_size] * 2), shape.name)
                )
    try:
        return onnx.shape_inference.infer_shapes(model, strict_mode=True, data_prop=True)
    except onnx.shape_inference.InferenceError:
        raise PlanError(
            "the plan's search graph does not fit its narrow_size; export the plan again"
        ) from None
