"""ONNX Runtime: the reference, the CPU path, and its CUDA provider."""

from siamfda.backends.base import Backend, Setup
from siamfda.backends.onnxruntime.cpu import Cpu
from siamfda.plan import Plan


def load(plan: Plan, setup: Setup) -> Backend:
    if setup.gpu is None:
        return Cpu(plan, setup)
    from siamfda.backends.onnxruntime.cuda_provider import CudaProvider  # it imports onnx, which is slow

    return CudaProvider(plan, setup)
