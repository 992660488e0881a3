"""A third output for the search graph: a few channels of the search crop's own features."""

import numpy as np
import onnx
from onnx import TensorProto, helper

from siamfda.graphs import fused
from siamfda.graphs.editing import Builder, rewrite, shapes

CHANNELS = 32
OUTPUT = "features"


def projection(channels: int) -> np.ndarray:
    """A fixed orthonormal [CHANNELS, channels] matrix. `RandomState` gives the same numbers in any NumPy."""
    noise = np.random.RandomState(0).standard_normal((max(channels, CHANNELS), CHANNELS))
    basis, triangle = np.linalg.qr(noise)
    basis *= np.sign(np.diag(triangle))  # the signs are otherwise LAPACK's choice
    return np.ascontiguousarray(basis[:channels].T, np.float32)


def feature_tensor(model: onnx.ModelProto) -> str:
    """The input of the convolution whose ReLU the correlation reads."""
    makers = {node.output[0]: node for node in model.graph.node}
    correlation = next(node for node in model.graph.node if node.op_type == fused.CORRELATION)
    relu = makers[correlation.input[0]]
    return makers[relu.input[0]].input[0]


def add_features(model: onnx.ModelProto) -> None:
    """For a search graph in fused FP32 form, before any other rewrite."""
    source = feature_tensor(model)
    channels, *size = shapes(model)[source]
    projected = f"{OUTPUT}/projected"

    def replace(builder: Builder, node: onnx.NodeProto) -> bool:
        if source in node.input and not builder.constants:
            weight, bias = projection(channels)[:, :, None, None], np.zeros(CHANNELS, np.float32)
            builder.add("Conv", source, weight, bias, output=projected, kernel_shape=(1, 1))
            # Other rewrites restore a tensor's layout and type where a node reads it.
            builder.add("Identity", projected, output=OUTPUT)
        return False

    rewrite(model, f"{OUTPUT}/", replace)
    for declared, name in ((model.graph.value_info, projected), (model.graph.output, OUTPUT)):
        declared.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", CHANNELS, *size]))
