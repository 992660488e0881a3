"""From ONNX to a TensorRT engine. `trt` is the bindings' module: 8.6, 10, 11 or TensorRT-RTX."""

from functools import cache
from typing import Any

import onnx

from siamfda.errors import BackendError, BuildError


@cache
def logger(trt: Any) -> Any:
    """TensorRT keeps its first logger for the life of the process. This one holds errors for our messages."""

    class Logger(trt.ILogger):
        def __init__(self) -> None:
            trt.ILogger.__init__(self)
            self.last_error = "it gave no cause"

        def log(self, severity: Any, message: str) -> None:
            if severity in (trt.ILogger.Severity.INTERNAL_ERROR, trt.ILogger.Severity.ERROR):
                self.last_error = " ".join(message.split())[:300]

    return Logger()


def is_strongly_typed(trt: Any) -> bool:
    """Whether an engine's precision follows its graph's types, which in 8.6 it cannot."""
    return hasattr(trt.NetworkDefinitionCreationFlag, "STRONGLY_TYPED")


def start(trt: Any, kind: Any) -> Any:
    """A `trt.Builder` or `trt.Runtime`. Where CUDA does not start, the bindings raise TypeError."""
    try:
        return kind(logger(trt))
    except (TypeError, RuntimeError):
        raise BackendError(
            f"TensorRT did not start ({logger(trt).last_error}); check that it suits the driver"
        ) from None


def build_engine(trt: Any, model: onnx.ModelProto) -> bytes:
    log, flags, typed = logger(trt), trt.NetworkDefinitionCreationFlag, is_strongly_typed(trt)
    builder = start(trt, trt.Builder)
    network = builder.create_network(1 << int(flags.STRONGLY_TYPED if typed else flags.EXPLICIT_BATCH))
    parser = trt.OnnxParser(network, log)
    if not parser.parse(model.SerializeToString()):
        cause = parser.get_error(0).desc() if parser.num_errors else log.last_error
        raise BuildError(f"TensorRT cannot parse the graph ({cause}); choose another backend")
    config = builder.create_builder_config()
    config.clear_flag(trt.BuilderFlag.TF32)
    if not typed and any(node.op_type == "QuantizeLinear" for node in model.graph.node):
        config.set_flag(trt.BuilderFlag.INT8)
    engine = builder.build_serialized_network(network, config)
    if engine is None:
        raise BuildError(f"TensorRT cannot build the engine ({log.last_error}); choose another backend")
    return bytes(engine)
