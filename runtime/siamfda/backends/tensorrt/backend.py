"""The TensorRT backend: the fused form where the plugin library is built, and else the standard form."""

import logging
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorrt as trt

from siamfda._util.cache import make_key, obtain
from siamfda.backends.base import Backend, Request
from siamfda.backends.pipeline.backend import Pipeline, Program
from siamfda.backends.tensorrt.engine_builder import build_engine, is_strongly_typed, logger
from siamfda.backends.tensorrt.plugin import plugin_path
from siamfda.cuda.device import Device
from siamfda.cuda.sources import source_digest
from siamfda.errors import BackendError, DeviceError, NotOfferedError
from siamfda.graphs.forms import graph_form
from siamfda.plan import Plan

log = logging.getLogger(__name__)
MAJOR = int(trt.__version__.split(".")[0])


@cache
def _load_plugins(path: Path) -> bool:
    logger(trt)
    return bool(trt.get_plugin_registry().load_library(str(path)))


class EngineProgram(Program):
    """One engine a batch size, since the standard form's correlation needs a fixed batch."""

    def __init__(self, device: Device) -> None:
        self.device, self.addresses = device, {}
        self.runtime = trt.Runtime(logger(trt))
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
                self.addresses[name] = self.device.allocate(
                    4 * int(np.prod(tuple(engine.get_tensor_shape(name))))
                )
            context.set_tensor_address(name, self.addresses[name])
        self.engines.append(engine)
        self.contexts[batch] = context

    def enqueue(self, batch: int) -> None:
        if not self.contexts[batch].execute_async_v3(self.device.stream):
            raise DeviceError(f"TensorRT failed ({logger(trt).last_error}); run fda-check")

    def close(self) -> None:
        self.contexts.clear()  # in this order, as TensorRT asks
        self.engines.clear()


class TensorRT(Pipeline):
    name, dtype, channels_last = "tensorrt", np.float32, False

    def __init__(self, plan: Plan, request: Request, plugins: bool) -> None:
        self.plugins = plugins
        super().__init__(plan, request)

    def choose(self, plan: Plan, request: Request) -> None:
        gpu, typed = self.gpu, is_strongly_typed(trt)
        if MAJOR >= 10 and gpu.sm < 70:
            raise BackendError(
                f"TensorRT {MAJOR} does not support {gpu.name}; use the cudnn backend, or TensorRT 8.6"
            )
        if request.precision == "fp16" and not typed:
            raise NotOfferedError(
                "TensorRT 8.6 cannot keep sums in FP32 beside FP16; use TensorRT 10, or fp32"
            )
        self.precision = request.precision
        if self.precision == "auto":
            self.precision = "fp16" if plan.fp16 and gpu.fast_fp16 and typed else "fp32"
            if plan.int8 and not gpu.fast_fp16:
                self.precision = "int8"
        path = plugin_path(MAJOR, gpu.sm)
        self.form = "fused" if self.plugins and path.exists() and _load_plugins(path) else "standard"

    def prepare(self, plan: Plan, graph: str, batch_sizes: tuple[int, ...]) -> Program:
        def build(batch: int) -> bytes:
            log.warning(
                "no stored engine fits %s; building the %s graph's for batch %d, once",
                self.gpu.name,
                graph,
                batch,
            )
            try:
                return build_engine(
                    trt, graph_form(plan, graph, self.precision, batch, self.form == "standard")
                )
            except BackendError as error:
                raise _PluginError(error) if self.form == "fused" else error from None

        program: EngineProgram = self.gpu.own(EngineProgram(self.gpu), EngineProgram.close)
        for batch in reversed(batch_sizes):
            label = f"tensorrt-{graph}-{self.form}-{self.precision}-batch{batch}"
            key = make_key(label, self.gpu.name, trt.__version__, plan.digest, source_digest())
            self.engines[key], _ = obtain(
                key, plan.engines, partial(build, batch), partial(program.add, batch)
            )
        return program


class _PluginError(BackendError):
    """The fused form did not build."""


def load(plan: Plan, request: Request) -> Backend:
    try:
        return TensorRT(plan, request, plugins=True)
    except _PluginError as error:
        log.warning("using the standard form, because %s", error)
        return TensorRT(plan, request, plugins=False)
