"""Finding cuDNN, and what the cudnn backend can do on a GPU."""

import ctypes.util
import importlib
from typing import Any

from cuda import pathfinder

from siamfda.backends.base import Offer
from siamfda.cuda.compiler import INSTALL, require_support
from siamfda.cuda.device import identify
from siamfda.cuda.sources import source_digest
from siamfda.errors import BackendError, NotInstalledError

LAST_FOR_PASCAL = 91002  # cuDNN 9.10.2
FUSED, CUDNN_DEPTHWISE = "fused", "cudnn-depthwise"  # the second form does without our depthwise kernel


def _import_frontend() -> Any:
    """The frontend binds itself to a cuDNN as it is imported, so the right one must be loaded first."""
    # pip's copies are not on the loader's path, and the frontend refuses to see two CUDA runtimes.
    libraries = ("cudnn",) if ctypes.util.find_library("cudart") else ("cudart", "cudnn")
    try:
        for library in libraries:
            pathfinder.load_nvidia_dynamic_lib(library)
    except (RuntimeError, ValueError, OSError):
        raise NotInstalledError(
            f"cuDNN 9, the CUDA runtime or cuda-pathfinder 1.7 is not installed; {INSTALL}"
        ) from None
    return importlib.import_module("cudnn")


def offer(number: int) -> Offer:
    gpu, cudnn = identify(number), _import_frontend()
    version = cudnn.backend_version()
    if gpu.sm < 75 and version > LAST_FOR_PASCAL:
        raise BackendError(f"cuDNN {version} does not support {gpu.name}; install the pascal extra")
    require_support(gpu.sm, gpu.driver_version)
    return Offer(
        precisions=("fp32", "fp16"),
        faster=("fp16",) if gpu.fast_fp16 else (),
        forms=(FUSED, CUDNN_DEPTHWISE),
        versions=(gpu.name, gpu.driver_version, version, cudnn.__version__, source_digest()),
    )
