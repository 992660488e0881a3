"""Letting a graph take a crop as it is cut, uint8 and channels last, which saves two passes over it."""

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from siamfda.graphs.editing import Builder, constants, rewrite


def pad_to_four_channels(model: onnx.ModelProto) -> None:
    """Add a channel that the first convolution ignores: fast INT8 and tensor-core kernels need a fourth."""
    image = model.graph.input[0]
    image.type.tensor_type.shape.dim[1].dim_value = 4
    stem = next(node for node in model.graph.node if node.input[0] == image.name)
    weight = constants(model)[stem.input[1]]
    padded = np.pad(numpy_helper.to_array(weight), ((0, 0), (0, 1), (0, 0), (0, 0)))
    weight.CopyFrom(numpy_helper.from_array(padded, weight.name))


def declare_bytes(model: onnx.ModelProto) -> None:
    tensor = model.graph.input[0].type.tensor_type
    tensor.elem_type = TensorProto.UINT8
    dims = tensor.shape.dim
    dims[1].dim_value, dims[3].dim_value = dims[3].dim_value, dims[1].dim_value


def take_bytes(model: onnx.ModelProto) -> None:
    image = model.graph.input[0].name

    def replace(builder: Builder, node: onnx.NodeProto) -> bool:
        if node.input[0] == image:
            planes = builder.add("Transpose", image, perm=(0, 3, 1, 2))
            node.input[0] = builder.add("Cast", planes, to=TensorProto.FLOAT)
        return False

    rewrite(model, "bytes/", replace)
    declare_bytes(model)
