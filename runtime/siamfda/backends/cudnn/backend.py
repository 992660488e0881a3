"""The cuDNN backend: cuDNN's convolutions and our kernels, with no TensorRT and no torch."""

import ctypes.util
import json
import logging
import math
from collections.abc import Callable
from functools import partial

import numpy as np
from cuda import pathfinder
from cuda.bindings import driver

from siamfda._util.cache import make_key, read_entry, write_entry
from siamfda.backends.base import Backend, Request
from siamfda.backends.cudnn.convolution import Pointers, Shape
from siamfda.backends.cudnn.cudnn_plans import Lane, cudnn, cudnn_errors
from siamfda.backends.cudnn.layers import Layer, lower
from siamfda.backends.cudnn.planner import Choice, Planner
from siamfda.backends.cudnn.schedule import make_schedule
from siamfda.backends.pipeline.backend import Pipeline, Program
from siamfda.cuda.compiler import INSTALL
from siamfda.cuda.device import call
from siamfda.cuda.sources import source_digest
from siamfda.errors import BackendError, NotInstalledError, NotOfferedError
from siamfda.plan import Plan

log = logging.getLogger(__name__)
LAST_FOR_PASCAL = 91002  # cuDNN 9.10.2
FLOAT_OUTPUTS = ("cls", "loc")


class LayerProgram(Program):
    """Weights and buffers are shared by its batch sizes. `results` fixes the addresses of outputs."""

    def __init__(
        self,
        graph: bytes,
        batch_sizes: tuple[int, ...],
        planner: Planner,
        lanes: list[Lane],
        results: dict[str, int],
    ) -> None:
        self.planner, self.kernels, self.device = planner, planner.kernels, planner.kernels.device
        self.layers, self.shapes = lower(graph, self.kernels.launches.half)
        element = np.dtype(self.kernels.launches.dtype).itemsize
        sizes = {
            name: math.prod(shape) * (4 if name in FLOAT_OUTPUTS else element)
            for name, shape in self.shapes.items()
        }
        read, written = (
            {name for layer in self.layers for name in getattr(layer, side)} for side in ("inputs", "outputs")
        )
        self.schedule = make_schedule(self.layers, sizes, read ^ written)
        buffers = [self.device.allocate(size * batch_sizes[-1]) for size in self.schedule.buffer_sizes]
        self.addresses = {name: buffers[number] for name, number in self.schedule.buffers.items()}
        self.addresses |= results
        while len(lanes) <= max(self.schedule.lanes):
            lanes.append(Lane.on(self.device, self.device.new_stream()))
        self.lanes = lanes
        self.events = {index: self.device.new_event() for index in set().union(*self.schedule.waits)}
        weights = [self._upload(layer) for layer in self.layers]
        self.steps = {
            batch: [self._step(layer, own, batch) for layer, own in zip(self.layers, weights, strict=True)]
            for batch in batch_sizes
        }

    def _upload(self, layer: Layer) -> list[int]:
        dtype = self.kernels.launches.dtype if layer.op in ("conv", "depthwise") else np.float32
        return [self.device.constant(array.astype(dtype, copy=False)) for array in layer.weights]

    def _step(self, layer: Layer, weights: list[int], batch: int) -> Callable[[Lane], None]:
        inputs, outputs = (
            [self.addresses[name] for name in names] for names in (layer.inputs, layer.outputs)
        )
        if layer.op != "conv":
            launch = getattr(self.kernels.launches, layer.op)(**layer.options)
            return lambda lane: self.kernels.launch(launch, inputs + weights + outputs, batch, lane.stream)
        pointers = Pointers(inputs[0], weights[0], weights[1], [*inputs, 0][1], outputs[0])
        return partial(
            self.planner.plan(conv_shape(layer, self.shapes[layer.inputs[0]], batch), pointers),
            pointers,
        )

    def enqueue(self, batch: int) -> None:
        # Each other lane first waits for a layer and is last waited for, so a capture forks and joins.
        for index, step in enumerate(self.steps[batch]):
            lane = self.lanes[self.schedule.lanes[index]]
            for other in self.schedule.waits[index]:
                call(driver.cuStreamWaitEvent, lane.stream, self.events[other], 0)
            step(lane)
            if index in self.events:
                call(driver.cuEventRecord, self.events[index], lane.stream)


def conv_shape(layer: Layer, source: tuple[int, ...], batch: int) -> Shape:
    outputs, kernel, _, group_channels = layer.weights[0].shape
    stride, padding, dilation = (layer.options[name] for name in ("stride", "padding", "dilation"))
    fusions = len(layer.inputs) > 1, layer.options["activation"] == "Relu"
    return Shape(
        batch, source[1], source[0], outputs, kernel, group_channels, stride, padding, dilation, *fusions
    )


def _choices(content: bytes | None) -> dict[str, Choice]:
    try:
        return {key: [int(kind), int(index)] for key, (kind, index) in json.loads(content or b"{}").items()}
    except (ValueError, TypeError, AttributeError):
        return {}


class Cudnn(Pipeline):
    name, form, channels_last = "cudnn", "fused", True

    def choose(self, plan: Plan, request: Request) -> None:
        if request.precision == "int8":
            raise NotOfferedError("the cudnn backend does not run INT8; choose tensorrt or the CPU")
        half = request.precision == "fp16" or (
            request.precision == "auto" and plan.fp16 and self.gpu.fast_fp16
        )
        self.precision, self.dtype = ("fp16", np.float16) if half else ("fp32", np.float32)
        try:
            # pip's copies are not on the loader's path, and the frontend refuses to see two CUDA runtimes.
            for library in ("cudnn",) if ctypes.util.find_library("cudart") else ("cudart", "cudnn"):
                pathfinder.load_nvidia_dynamic_lib(library)
            self.version = cudnn.backend_version()
        except RuntimeError:
            raise NotInstalledError(f"cuDNN 9 or the CUDA runtime is not installed; {INSTALL}") from None
        if self.gpu.sm < 75 and self.version > LAST_FOR_PASCAL:
            raise BackendError(
                f"cuDNN {self.version} does not support {self.gpu.name}; install the pascal extra"
            )
        with cudnn_errors():
            self.lanes = [Lane.on(self.gpu, self.gpu.stream)]

    def prepare(self, plan: Plan, graph: str, batch_sizes: tuple[int, ...]) -> Program:
        versions = (self.version, cudnn.__version__, self.gpu.driver_version, source_digest())
        key = make_key(f"cudnn-{graph}-{self.precision}", self.gpu.name, versions, plan.digest, batch_sizes)
        known = _choices(plan.engines.get(key) or read_entry(key))
        if not known:
            log.warning(
                "no stored engine fits %s; timing the %s graph's convolutions, once", self.gpu.name, graph
            )
        planner = Planner(self.kernels, self.lanes[0], dict(known))
        # The last kernel writes the maps straight into host memory, sooner than two copies could.
        results = {
            name: array.ctypes.data for name, array in self.maps._asdict().items() if graph == "search"
        }
        with cudnn_errors():
            program = LayerProgram(plan.graphs[graph], batch_sizes, planner, self.lanes, results)
        self.engines[key] = json.dumps(planner.choices).encode()
        if planner.choices != known:
            write_entry(key, self.engines[key])
        return self.gpu.own(program, lambda _: None)  # its plans must outlive the CUDA graphs that use them


def load(plan: Plan, request: Request) -> Backend:
    return Cudnn(plan, request)
