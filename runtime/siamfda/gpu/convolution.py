"""Convolutions on cuDNN's graph API, channels last, with plans chosen by timing."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import cudnn

from siamfda.errors import BackendError, DeviceError
from siamfda.gpu.device import Device
from siamfda.gpu.kernels import Kernels

WORKSPACE_BYTES = 128 << 20  # a lane
CANDIDATES = 4  # of each kind, from the top of cuDNN's own ranking; building one may mean compiling it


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


class Pointers(NamedTuple):
    x: int
    weight: int
    bias: int
    residual: int  # 0 for none
    y: int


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
class Convolution:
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


class Planner:
    """`choices` holds each shape's [fuse, index]. Shapes that it lacks are timed, and added to it."""

    def __init__(self, kernels: Kernels, lane: Lane, half: bool, choices: dict[str, list[int]]) -> None:
        self.kernels, self.lane, self.half, self.choices = kernels, lane, half, choices
        self.ready: dict[Shape, Convolution] = {}

    def _candidates(self, shape: Shape, fuse: bool, only: int | None = None) -> Iterator[Convolution]:
        notes = cudnn.numerical_note
        # For FP32, tensor cores and down-conversion mean TF32.
        barred = (
            [notes.REDUCED_PRECISION_REDUCTION]
            if self.half
            else [notes.TENSOR_CORE, notes.DOWN_CONVERT_INPUTS]
        )
        graph, tensors = describe(shape, self.half, fuse, self.lane.handle)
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
                yield Convolution(shape, fuse, index, graph, tensors, self.kernels)

    def _fastest(self, shape: Shape, pointers: Pointers) -> Convolution:
        timed, cause = [], "it offers no plan"
        for fuse in (True, False):
            for candidate in itertools.islice(self._candidates(shape, fuse), CANDIDATES):
                try:
                    timed.append(
                        (
                            self.kernels.device.seconds(partial(candidate.enqueue, pointers, self.lane)),
                            candidate,
                        )
                    )
                except DeviceError as error:  # some plans build, and then cannot run or be captured
                    cause = str(error).split(";")[0]
        if not timed:
            raise BackendError(
                f"cuDNN cannot run a {shape.kernel}x{shape.kernel} convolution here ({cause}); run fda-check"
            )
        return min(timed, key=lambda entry: entry[0])[1]

    def plan(self, shape: Shape, pointers: Pointers) -> Convolution:
        if shape not in self.ready:
            key = " ".join(str(int(value)) for value in shape)
            fuse, index = self.choices.get(key, (0, None))
            known = None if index is None else next(self._candidates(shape, bool(fuse), index), None)
            chosen = self.ready[shape] = known or self._fastest(shape, pointers)
            self.choices[key] = [chosen.fuse, chosen.index]
        return self.ready[shape]
