"""Every tiling of our own convolutions against NumPy."""

import numpy as np

from siamfda.backends.cudnn.convolution import Pointers, Shape
from siamfda.backends.cudnn.own_convolutions import own_convolutions
from siamfda.backends.verify import relative_error
from siamfda.check import references
from siamfda.cuda.kernels import Kernels

SHAPES = [
    Shape(1, 17, 256, 256, 3, 256, 1, 2, 2, True, True),
    Shape(3, 15, 128, 128, 3, 128, 2, 0, 1, False, True),
    Shape(2, 9, 192, 768, 3, 64, 1, 0, 1, True, False),
    Shape(3, 11, 1536, 16, 1, 1536, 1, 0, 1, False, False),
    Shape(2, 7, 96, 40, 3, 96, 2, 1, 1, True, True),
    Shape(1, 5, 32, 64, 1, 32, 1, 0, 1, False, True),
]


def convolution_error(kernels: Kernels) -> float:
    """The largest relative error."""
    device, rng, errors = kernels.device, np.random.default_rng(0), []
    dtype = kernels.launches.dtype
    for shape in SHAPES:
        extent = (shape.batch, shape.result, shape.result, shape.outputs)
        filters = (shape.outputs, shape.kernel, shape.kernel, shape.group_channels)
        x, weight, bias, residual = (
            rng.standard_normal(sizes, np.float32).astype(dtype)
            for sizes in (
                (shape.batch, shape.size, shape.size, shape.channels),
                filters,
                shape.outputs,
                extent,
            )
        )
        weight /= weight[0].size ** 0.5
        walk = shape.stride, shape.padding, shape.dilation
        total = references.convolution(x.astype(np.float32), weight.astype(np.float32), *walk) + bias
        expected = references.activate(total + residual * shape.residual, "Relu" * shape.relu)
        pointers = Pointers(*map(device.constant, (x, weight, bias, residual, residual)))
        pointers = pointers if shape.residual else pointers._replace(residual=0)
        for convolution in own_convolutions(kernels, shape):
            result = np.full(extent, np.nan, dtype)
            device.upload(pointers.y, result)
            convolution.enqueue(pointers, device.stream)
            device.download(result, pointers.y)
            device.wait()
            errors.append(relative_error(result, expected))
    return max(errors)
