"""When fda-export builds TensorRT's plugin library."""

from pathlib import Path

from siamfda.backends.loading import Request, find_offer
from siamfda.backends.registry import REGISTRY
from siamfda.backends.tensorrt.plugin import compile_plugin
from siamfda.errors import BackendError, DeviceError

TENSORRT = next(entry for entry in REGISTRY if entry.name == "tensorrt")


def build_plugin(request: Request, tensorrt_root: Path | None) -> Path:
    """For the installed TensorRT, and the request's GPU."""
    find_offer(TENSORRT, request)  # raises if either is missing
    from siamfda.cuda.device import identify

    path = compile_plugin(tensorrt_root, identify(request.gpu).sm)
    if "fused" not in find_offer(TENSORRT, request).forms:
        raise BackendError("the headers are not the installed TensorRT's; give its own with --tensorrt-root")
    return path


def build_plugin_if_wanted(request: Request, tensorrt_root: Path | None) -> str | None:
    """Where TensorRT would run without the library, try to build it. Returns what to tell the user."""
    try:
        if not request.allows(TENSORRT) or "fused" in find_offer(TENSORRT, request).forms:
            return None
    except (BackendError, DeviceError):  # loading reports these
        return None
    try:
        return f"built {build_plugin(request, tensorrt_root)}"
    except BackendError as error:
        return f"TensorRT will run the standard form, since {error}"
