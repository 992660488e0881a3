"""Convolutions on cuDNN's graph API."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import cudnn

from siamfda.backends.cudnn.convolution import Pointers, Shape
from siamfda.cuda.device import Device
from siamfda.cuda.kernels import Kernels
from siamfda.errors import DeviceError

WORKSPACE_BYTES = 128 << 20  # a lane


@contextmanager
def cudnn_errors() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError) as error:
        raise DeviceError(f"cuDNN failed ({' '.join(str(error).split())[:200]}); run fda-check") from error


def describe(shape: Shape, half: bool, fuse: bool, handle: int | None) -> tuple[Any, dict[str, Any]]:
    """cuDNN's graph, with bias, residual and ReLU if `fuse`, and its tensors under `Pointers`' names."""
    wide = cudnn.data_type.FLOAT
    stored = cudnn.data_type.HALF if half else wide
    graph = cudnn.pygraph(
        io_data_type=stored, intermediate_data_type=wide, compute_data_type=wide, handle=handle
    )
    tensors = {}

    def layout(count: int, channels: int, size: int) -> tuple[list[int], list[int]]:
        return [count, channels, size, size], [size * size * channels, 1, size * channels, channels]

    def tensor(name: str, *extent: int) -> Any:
        tensors[name] = graph.tensor(*layout(*extent), data_type=stored, name=name)
        return tensors[name]

    y = graph.conv_fprop(
        image=tensor("x", shape.batch, shape.channels, shape.size),
        weight=tensor("weight", shape.outputs, shape.group_channels, shape.kernel),
        padding=[shape.padding] * 2,
        stride=[shape.stride] * 2,
        dilation=[shape.dilation] * 2,
    )
    if fuse and shape.residual:
        y = graph.add(a=y, b=tensor("residual", shape.batch, shape.outputs, shape.result))
    if fuse:
        y = graph.bias(input=y, bias=tensor("bias", 1, shape.outputs, 1))
    if fuse and shape.relu:
        y = graph.relu(input=y)
    dimensions, strides = layout(shape.batch, shape.outputs, shape.result)
    y.set_output(True).set_data_type(stored).set_dim(dimensions).set_stride(strides)
    graph.validate()
    return graph, tensors | {"y": y}


@dataclass(frozen=True)
class Lane:
    stream: int
    handle: int  # cuDNN's, bound to the stream
    workspace: int

    @classmethod
    def on(cls, device: Device, stream: int) -> "Lane":
        handle = device.own(cudnn.create_handle(), cudnn.destroy_handle)
        cudnn.set_stream(handle, stream)
        return cls(stream, handle, device.allocate(WORKSPACE_BYTES))


@dataclass(frozen=True)
class CudnnConvolution:
    shape: Shape
    fuse: bool
    index: int  # of its plan, in cuDNN's ranking
    graph: Any
    tensors: dict[str, Any]
    kernels: Kernels

    def enqueue(self, pointers: Pointers, lane: Lane) -> None:
        pack = {tensor: getattr(pointers, name) for name, tensor in self.tensors.items()}
        with cudnn_errors():
            self.graph.execute_plan_at_index(pack, lane.workspace, self.index, lane.handle)
        if not self.fuse:
            shape = self.shape
            epilogue = self.kernels.launches.epilogue(shape.result, shape.outputs, shape.relu)
            self.kernels.launch(
                epilogue, [pointers.y, pointers.bias, pointers.residual], shape.batch, lane.stream
            )


def cudnn_plans(
    kernels: Kernels, lane: Lane, shape: Shape, fuse: bool, only: int | None = None
) -> Iterator[CudnnConvolution]:
    """Those that build, in cuDNN's own order of merit; or `only` the one at that index."""
    notes, half = cudnn.numerical_note, kernels.launches.half
    # For FP32, tensor cores and down-conversion mean TF32.
    barred = [notes.REDUCED_PRECISION_REDUCTION] if half else [notes.TENSOR_CORE, notes.DOWN_CONVERT_INPUTS]
    graph, tensors = describe(shape, half, fuse, lane.handle)
    try:
        graph.build_operation_graph()
        graph.create_execution_plans([cudnn.heur_mode.A, cudnn.heur_mode.FALLBACK])
    except (cudnn.cudnnGraphNotSupportedError, RuntimeError):
        return
    graph.deselect_numeric_notes([*barred, notes.NONDETERMINISTIC])
    graph.deselect_workspace_greater_than(WORKSPACE_BYTES)
    for index in range(graph.get_execution_plan_count()) if only is None else [only]:
        try:
            graph.build_plan_at_index(index)
        except (cudnn.cudnnGraphNotSupportedError, RuntimeError):
            continue
        if graph.get_workspace_size_plan_at_index(index) <= WORKSPACE_BYTES:
            yield CudnnConvolution(shape, fuse, index, graph, tensors, kernels)
