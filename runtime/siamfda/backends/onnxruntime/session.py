"""One graph loaded in ONNX Runtime, with its failures as our errors."""

import os
from typing import Any

import numpy as np

from siamfda.errors import DeviceError, OutOfMemoryError

# Its builds report their use to Microsoft, unless this is set before they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
VERSION = onnxruntime.__version__


def _translated(error: Exception) -> Exception:
    if not type(error).__module__.startswith("onnxruntime") and type(error) is not RuntimeError:
        return error
    message = " ".join(str(error).split())[:300]
    if "alloc" in message.lower() or "out of memory" in message:
        return OutOfMemoryError(f"ONNX Runtime ran out of memory ({message}); track fewer targets")
    return DeviceError(f"ONNX Runtime failed ({message}); export the plan again, or run fda-check")


def has_cuda_provider() -> bool:
    return CUDA in onnxruntime.get_available_providers()


def preload_cuda() -> None:
    """Finds the CUDA and cuDNN that pip installed."""
    onnxruntime.preload_dlls()


class Session:
    def __init__(self, graph: bytes, threads: int, provider: Any = CPU) -> None:
        """With 0 `threads`, it uses every core."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        # Idle threads would spin between frames, on cores that the decoder needs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self.native = onnxruntime.InferenceSession(graph, options, [provider], enable_fallback=False)
        except Exception as error:
            raise _translated(error) from None
        self.native.disable_fallback()  # 1.21 ignores the argument, and would go on silently on the CPU
        self.inputs = [value.name for value in self.native.get_inputs()]
        self.outputs = [value.name for value in self.native.get_outputs()]

    def run(self, *inputs: np.ndarray) -> list[np.ndarray]:
        """Inputs and outputs are in the graph's order."""
        try:
            return self.native.run(self.outputs, dict(zip(self.inputs, inputs, strict=True)))
        except Exception as error:
            raise _translated(error) from None
