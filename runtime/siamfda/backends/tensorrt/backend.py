"""The TensorRT backend: the fused form where the plugin library is built, and else the standard form."""

import logging
import math
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorrt as trt

from siamfda._util.cache import make_key, obtain
from siamfda.backends.base import Backend, Setup
from siamfda.backends.pipeline.backend import Pipeline, Program
from siamfda.backends.tensorrt.engine_builder import build_engine, logger, start
from siamfda.backends.tensorrt.offer import MAJOR
from siamfda.backends.tensorrt.plugin import plugin_path
from siamfda.cuda.device import Device
from siamfda.cuda.sources import source_digest
from siamfda.errors import BackendError, DeviceError
from siamfda.graphs.digest import rewriting_digest
from siamfda.graphs.forms import graph_form
from siamfda.plan import Plan

log = logging.getLogger(__name__)


@cache
def _load_plugins(path: Path) -> None:
    errors = logger(trt)
    if not trt.get_plugin_registry().load_library(str(path)):
        raise BackendError(
            f"TensorRT cannot load {path} ({errors.last_error}); run fda-export --build-plugin"
        )


class EngineProgram(Program):
    """One engine a batch size, since the standard form's correlation needs a fixed batch."""

    def __init__(self, device: Device) -> None:
        self.device, self.addresses, self.results = device, {}, {}
        self.runtime = start(trt, trt.Runtime)
        self.contexts: dict[int, Any] = {}
        self.engines: list[Any] = []

    def add(self, batch: int, content: bytes) -> None:
        """The largest batch must come first: its buffers serve all."""
        engine = self.runtime.deserialize_cuda_engine(content)
        context = engine and engine.create_execution_context()
        if not context:
            raise DeviceError(f"TensorRT cannot load the engine ({logger(trt).last_error}); run fda-check")
        for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
            if name not in self.addresses:
                shape = tuple(engine.get_tensor_shape(name))
                self.addresses[name] = self.device.allocate(4 * math.prod(shape))
                if engine.get_tensor_mode(name) == trt.TensorIOMode.OUTPUT:
                    self.results[name] = self.device.pinned(shape, np.float32)
            context.set_tensor_address(name, self.addresses[name])
        self.engines.append(engine)
        self.contexts[batch] = context

    def enqueue(self, batch: int) -> None:
        if not self.contexts[batch].execute_async_v3(self.device.stream):
            raise DeviceError(f"TensorRT failed ({logger(trt).last_error}); run fda-check")
        for name, array in self.results.items():
            self.device.download(array[:batch], self.addresses[name])

    def close(self) -> None:
        self.contexts.clear()  # in this order, as TensorRT asks
        self.engines.clear()


class TensorRT(Pipeline):
    name, channels_last = "tensorrt", False

    def prepare(self, plan: Plan, graph: str, batch_sizes: tuple[int, ...]) -> Program:
        if self.form == "fused":
            _load_plugins(plugin_path(MAJOR, self.gpu.sm))
        features = self.setup.features and graph == "search"

        def build(batch: int) -> bytes:
            log.warning(
                "building the %s graph's engine for batch %d on %s, once", graph, batch, self.gpu.name
            )
            model = graph_form(plan, graph, self.precision, batch, self.form == "standard", features)
            return build_engine(trt, model)

        program: EngineProgram = self.gpu.own(EngineProgram(self.gpu), EngineProgram.close)
        versions = self.gpu.name, trt.__version__, source_digest(), rewriting_digest()
        for batch in reversed(batch_sizes):
            label = f"tensorrt-{graph}-{self.form}-{self.precision}-batch{batch}"
            key = make_key(label, features, versions, plan.digest)
            self.builds[key], _ = obtain(key, plan.builds, partial(build, batch), partial(program.add, batch))
        return program


def load(plan: Plan, setup: Setup) -> Backend:
    return TensorRT(plan, setup, np.float32)
