"""ONNX Runtime: the reference, the CPU path, and its CUDA provider."""

import importlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import cache, partial
from typing import Any

import cv2
import numpy as np
import onnx
import onnxruntime

from siamfda.backends.base import Backend, Maps, Request
from siamfda.backends.onnxruntime.blocked import block_probe, to_blocked
from siamfda.backends.onnxruntime.cpu_int8 import to_cpu_int8
from siamfda.errors import BackendError, DeviceError, NotInstalledError, NotOfferedError, OutOfMemoryError
from siamfda.frames.base import Window
from siamfda.graphs.byte_input import pad_to_four_channels, take_bytes
from siamfda.graphs.forms import graph_form
from siamfda.graphs.standard import to_standard
from siamfda.plan import Plan

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
SMALL_GRAPH_BYTES = 32 << 20  # a smaller network has too little work in a layer for many threads
SMALL_GRAPH_THREADS = 8


def has_fast_int8() -> bool:
    """Whether the CPU has 8-bit dot products. Without them INT8 gains little."""
    core = "numpy._core" if np.lib.NumpyVersion(np.__version__) >= "2.0.0" else "numpy.core"
    features = importlib.import_module(f"{core}._multiarray_umath").__cpu_features__
    return bool(features.get("AVX512VNNI") or features.get("ASIMDDP"))


@contextmanager
def _typed_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not type(error).__module__.startswith("onnxruntime") and type(error) is not RuntimeError:
            raise
        message = " ".join(str(error).split())[:300]
        if "alloc" in message.lower() or "out of memory" in message:
            raise OutOfMemoryError(
                f"ONNX Runtime ran out of memory ({message}); track fewer targets"
            ) from error
        raise DeviceError(
            f"ONNX Runtime failed ({message}); export the plan again, or run fda-check"
        ) from error


def open_session(model: onnx.ModelProto, threads: int, provider: Any = CPU) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    # Idle threads would spin between frames, on cores that the decoder needs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    with _typed_errors():
        return onnxruntime.InferenceSession(
            model.SerializeToString(), options, [provider], enable_fallback=False
        )


@cache
def channel_block() -> int:
    """How many channels this CPU's NCHWc operators keep together, or 1 where there are none."""
    try:
        return len(open_session(block_probe(), 1).run(None, {})[0].ravel())
    except DeviceError:
        return 1


class _OnnxRuntime(Backend):
    name, form = "onnxruntime", "standard"

    def __init__(self, plan: Plan) -> None:
        self.geometry = plan.geometry
        self.sessions: dict[str, onnxruntime.InferenceSession] = {}

    def run(self, session: str, **feeds: np.ndarray) -> list[np.ndarray]:
        with _typed_errors():
            return self.sessions[session].run(None, feeds)

    def template(self, window: Window) -> np.ndarray:
        return self.run("template", template=window.crop(self.geometry.template_size)[None])[0]

    def close(self) -> None:
        self.sessions.clear()


class Cpu(_OnnxRuntime):
    """One window at a time: its layers spread over the cores or, for a small network, one window a core."""

    device = "cpu"

    def __init__(self, plan: Plan, request: Request) -> None:
        super().__init__(plan)
        if request.precision == "fp16":
            raise NotOfferedError("a CPU does not run FP16; drop --precision, or use a GPU")
        int8 = request.precision == "int8" or (request.precision == "auto" and plan.int8 and has_fast_int8())
        self.precision = "int8" if int8 else "fp32"
        threads = request.threads or cv2.getNumberOfCPUs()
        small = len(plan.graphs["search"]) < SMALL_GRAPH_BYTES

        template = graph_form(plan, "template", batch=1)
        search = graph_form(plan, "search", batch=1, standard=False, features=True)
        take_bytes(template)
        self.filters: dict[str, np.ndarray] = {}
        if int8:
            pad_to_four_channels(search)
            to_cpu_int8(search, plan.ranges, signed_weights=has_fast_int8())
        else:
            self.filters = to_blocked(search, channel_block())
            take_bytes(search)
        to_standard(search)
        for name, model in (("template", template), ("search", search)):
            self.sessions[name] = open_session(model, min(threads, SMALL_GRAPH_THREADS) if small else threads)
        self.pool = ThreadPoolExecutor(threads, "siamfda")
        if small and threads > 1 and request.max_batch > 1:
            self.sessions["one core"] = open_session(search, 1)
            self.batch_sizes = (1, 2)

    def search_one(self, session: str, window: Window, kernels: np.ndarray) -> list[np.ndarray]:
        image = window.crop(self.geometry.search_size)
        if self.precision == "int8":
            image = cv2.cvtColor(image, cv2.COLOR_BGR2BGRA)
        return self.run(session, search=image[None], kernels=kernels, **self.filters)

    def search(self, windows: Sequence[Window], kernels: Sequence[np.ndarray]) -> Maps:
        if len(windows) > 1 and "one core" in self.sessions:
            results = list(self.pool.map(partial(self.search_one, "one core"), windows, kernels))
        else:
            results = list(map(partial(self.search_one, "search"), windows, kernels))
        return Maps.joined(results)

    def close(self) -> None:
        super().close()
        self.filters.clear()
        self.pool.shutdown()


class Cuda(_OnnxRuntime):
    def __init__(self, plan: Plan, request: Request) -> None:
        super().__init__(plan)
        if CUDA not in onnxruntime.get_available_providers():
            raise NotInstalledError(
                "this ONNX Runtime has no CUDA provider; install onnxruntime-gpu in its place"
            )
        if request.precision == "int8":
            raise NotOfferedError(
                "ONNX Runtime's CUDA provider does not run INT8; choose tensorrt or the CPU"
            )
        self.device, self.batch_sizes = f"cuda:{request.gpu}", tuple(sorted({1, request.max_batch}))
        self.precision = request.precision
        if self.precision == "auto":
            self.precision = "fp16" if plan.fp16 and has_fast_fp16(request.gpu or 0) else "fp32"
        onnxruntime.preload_dlls()  # finds the CUDA and cuDNN that pip installed
        provider = (CUDA, {"device_id": request.gpu, "use_tf32": 0, "cudnn_conv_algo_search": "HEURISTIC"})
        for name in ("template", "search"):
            model = graph_form(plan, name, self.precision)
            take_bytes(model)
            self.sessions[name] = open_session(model, 1, provider)
            if self.sessions[name].get_providers()[0] != CUDA:  # it falls back to the CPU without an error
                raise BackendError(
                    "ONNX Runtime's CUDA provider did not load; install the CUDA and cuDNN it names"
                )

    def search(self, windows: Sequence[Window], kernels: Sequence[np.ndarray]) -> Maps:
        results, step = [], self.batch_sizes[-1]
        for start in range(0, len(windows), step):
            crops = np.stack(
                [window.crop(self.geometry.search_size) for window in windows[start : start + step]]
            )
            results.append(
                self.run("search", search=crops, kernels=np.concatenate(kernels[start : start + step]))
            )
        return Maps.joined(results)


def has_fast_fp16(gpu: int) -> bool:
    """Asking the GPU takes cuda-bindings, which onnxruntime-gpu does not bring; FP32 is right on any GPU."""
    try:
        from siamfda.cuda.device import Device
    except ImportError:
        return False
    with closing(Device(gpu)) as device:
        return device.fast_fp16


def load(plan: Plan, request: Request) -> Backend:
    return Cpu(plan, request) if request.gpu is None else Cuda(plan, request)
