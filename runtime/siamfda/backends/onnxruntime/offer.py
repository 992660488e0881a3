"""What ONNX Runtime can do on the CPU, or through its CUDA provider."""

from siamfda.backends import cpu_features
from siamfda.backends.base import Offer
from siamfda.backends.onnxruntime.session import has_cuda_provider
from siamfda.errors import NotInstalledError


def _has_fast_fp16(gpu: int) -> bool:
    """Asking the GPU takes cuda-bindings, which onnxruntime-gpu does not bring; FP32 is right on any GPU."""
    try:
        from siamfda.cuda.device import identify
    except ImportError:
        return False
    return identify(gpu).fast_fp16


def offer(gpu: int | None) -> Offer:
    if gpu is None:
        return Offer(("fp32", "int8"), ("int8",) if cpu_features.has_fast_int8() else ())
    if not has_cuda_provider():
        raise NotInstalledError(
            "this ONNX Runtime has no CUDA provider; install 'onnxruntime-gpu[cuda,cudnn]' in its place, "
            "1.26 or older for a GTX 10 series card"
        )
    return Offer(("fp32", "fp16"), ("fp16",) if _has_fast_fp16(gpu) else ())
