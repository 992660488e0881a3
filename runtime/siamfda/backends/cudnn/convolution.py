"""What a convolution is to the GPU backend, whoever runs it. Tensors are channels last."""

from typing import NamedTuple


class Shape(NamedTuple):
    """All that decides a convolution's best plan."""

    batch: int
    size: int
    channels: int
    outputs: int
    kernel: int
    group_channels: int
    stride: int
    padding: int
    dilation: int
    residual: bool
    relu: bool

    @property
    def result(self) -> int:
        return (self.size + 2 * self.padding - self.dilation * (self.kernel - 1) - 1) // self.stride + 1

    @property
    def positions(self) -> int:
        return self.batch * self.result**2

    @property
    def group_outputs(self) -> int:
        return self.outputs * self.group_channels // self.channels


class Pointers(NamedTuple):
    x: int
    weight: int
    bias: int
    residual: int  # 0 for none
    y: int
