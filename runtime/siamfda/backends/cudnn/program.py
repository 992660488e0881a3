"""A graph's layers with their buffers, weights and plans, ready to be queued."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from cuda.bindings import driver

from siamfda.backends.cudnn.convolution import Pointers, Shape
from siamfda.backends.cudnn.cudnn_plans import Lane
from siamfda.backends.cudnn.layers import Layer, Shapes
from siamfda.backends.cudnn.planner import Planner
from siamfda.backends.cudnn.schedule import make_schedule
from siamfda.backends.pipeline.backend import Program
from siamfda.cuda.device import call
from siamfda.graphs import features
from siamfda.plan import TEMPLATE_FEATURES


class LayerProgram(Program):
    """Weights and buffers are shared by its batch sizes. It adds to `lanes` those that it needs."""

    def __init__(
        self,
        layers: list[Layer],
        shapes: Shapes,
        batch_sizes: tuple[int, ...],
        planner: Planner,
        lanes: list[Lane],
    ) -> None:
        self.layers, self.shapes, self.planner, self.lanes = layers, shapes, planner, lanes
        self.kernels, self.device = planner.kernels, planner.kernels.device
        self._allocate(batch_sizes[-1])
        while len(lanes) <= max(self.schedule.lanes):
            lanes.append(Lane.on(self.device, self.device.new_stream()))
        self.events = {index: self.device.new_event() for index in set().union(*self.schedule.waits)}
        weights = [self._upload(layer) for layer in layers]
        self.steps = {
            batch: [self._step(layer, own, batch) for layer, own in zip(layers, weights, strict=True)]
            for batch in batch_sizes
        }

    def _allocate(self, slots: int) -> None:
        read = {name for layer in self.layers for name in layer.inputs}
        written = {name for layer in self.layers for name in layer.outputs}
        dtype, self.results = self.kernels.launches.dtype, {}
        sizes = {name: math.prod(shape) * np.dtype(dtype).itemsize for name, shape in self.shapes.items()}
        self.schedule = make_schedule(self.layers, sizes, read ^ written)
        buffers = [self.device.allocate(size * slots) for size in self.schedule.buffer_sizes]
        self.addresses = {name: buffers[number] for name, number in self.schedule.buffers.items()}
        for name in sorted(written - read):
            shape = (slots, *self.shapes[name])
            if name == TEMPLATE_FEATURES:
                self.results[name] = self.device.pinned(shape, dtype, channels_last=True)
            else:  # the last kernels write the maps straight into host memory, sooner than copies could
                self.results[name] = self.device.pinned(shape, np.float32, name == features.OUTPUT)
                self.addresses[name] = self.results[name].ctypes.data

    def _upload(self, layer: Layer) -> list[int]:
        dtype = self.kernels.launches.dtype if layer.op in ("conv", "depthwise") else np.float32
        return [self.device.constant(array.astype(dtype, copy=False)) for array in layer.weights]

    def _step(self, layer: Layer, weights: list[int], batch: int) -> Callable[[Lane], None]:
        inputs = [self.addresses[name] for name in layer.inputs]
        outputs = [self.addresses[name] for name in layer.outputs]
        if layer.op != "conv":
            launch = getattr(self.kernels.launches, layer.op)(**layer.options)
            return lambda lane: self.kernels.launch(launch, inputs + weights + outputs, batch, lane.stream)
        residual = inputs[1] if len(inputs) > 1 else 0
        pointers = Pointers(inputs[0], weights[0], weights[1], residual, outputs[0])
        shape = _conv_shape(layer, self.shapes[layer.inputs[0]], batch)
        return partial(self.planner.plan(shape, pointers), pointers)

    def enqueue(self, batch: int) -> None:
        # Each other lane first waits for a layer and is last waited for, so a capture forks and joins.
        for index, step in enumerate(self.steps[batch]):
            lane = self.lanes[self.schedule.lanes[index]]
            for other in self.schedule.waits[index]:
                call(driver.cuStreamWaitEvent, lane.stream, self.events[other], 0)
            step(lane)
            if index in self.events:
                call(driver.cuEventRecord, self.events[index], lane.stream)
        if TEMPLATE_FEATURES in self.results:
            self.device.download(self.results[TEMPLATE_FEATURES][:batch], self.addresses[TEMPLATE_FEATURES])


def _conv_shape(layer: Layer, source: tuple[int, ...], batch: int) -> Shape:
    outputs, kernel, _, group_channels = layer.weights[0].shape
    return Shape(
        batch=batch,
        size=source[1],
        channels=source[0],
        outputs=outputs,
        kernel=kernel,
        group_channels=group_channels,
        stride=layer.options["stride"],
        padding=layer.options["padding"],
        dilation=layer.options["dilation"],
        residual=len(layer.inputs) > 1,
        relu=layer.options["activation"] == "Relu",
    )
