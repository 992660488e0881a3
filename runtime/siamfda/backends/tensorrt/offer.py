"""What the installed TensorRT can do on a GPU."""

import tensorrt as trt

from siamfda.backends.base import Offer
from siamfda.backends.tensorrt.engine_builder import is_strongly_typed
from siamfda.backends.tensorrt.plugin import plugin_path
from siamfda.cuda.compiler import require_support
from siamfda.cuda.device import identify
from siamfda.cuda.sources import source_digest
from siamfda.errors import BackendError

MAJOR = int(trt.__version__.split(".")[0])


def offer(number: int) -> Offer:
    gpu = identify(number)
    if MAJOR >= 10 and gpu.sm < 70:
        raise BackendError(
            f"TensorRT {MAJOR} does not support {gpu.name}; use the cudnn backend, or TensorRT 8.6"
        )
    require_support(gpu.sm, gpu.driver_version)
    half = ("fp16",) if is_strongly_typed(trt) else ()  # 8.6 cannot keep sums in FP32 beside FP16
    return Offer(
        precisions=("fp32", *half, "int8"),
        faster=half if gpu.fast_fp16 else ("int8",),
        forms=("fused", "standard") if plugin_path(MAJOR, gpu.sm).exists() else ("standard",),
        versions=(gpu.name, gpu.driver_version, trt.__version__, source_digest()),
    )
