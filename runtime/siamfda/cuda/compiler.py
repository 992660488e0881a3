"""Compiling the kernels with NVRTC. It needs no GPU."""

import json
from collections.abc import Sequence

from cuda import pathfinder
from cuda.bindings import nvrtc

from siamfda.cuda.sources import KERNELS
from siamfda.errors import BackendError, NotInstalledError

HOPPER = 90
INSTALL = "in the checkout, run: pip install '.[cudnn]', or '.[pascal]' for a GTX 10 series card"


def nvrtc_version() -> tuple[int, int]:
    try:
        _, major, minor = nvrtc.nvrtcVersion()
    except RuntimeError:
        raise NotInstalledError(f"NVRTC is not installed; {INSTALL}") from None
    return major, minor


def require_support(sm: int, driver_version: int) -> None:
    major, minor = nvrtc_version()
    if sm not in nvrtc.nvrtcGetSupportedArchs()[1]:
        cure = "install the pascal extra, which has CUDA 12.9" if sm < 75 else "install a newer CUDA"
        raise BackendError(f"CUDA {major}.{minor} does not support this GPU (sm_{sm}); {cure}")
    if driver_version // 1000 < major:
        cure = "update the driver" + (
            ", or install the pascal extra, which has CUDA 12" if major > 12 else ""
        )
        raise BackendError(f"CUDA {major} is newer than the driver's {driver_version // 1000}; {cure}")


def compile_kernels(names: Sequence[str], sm: int) -> bytes:
    """`names` are such as "correlation<float, 5>". Returns a JSON line of their symbols, then the cubin."""
    headers = pathfinder.find_nvidia_header_directory("cudart")
    if headers is None:
        raise NotInstalledError(f"the CUDA runtime's headers are not installed; {INSTALL}")
    source = "".join(f'#include "{path.name}"\n' for path in sorted(KERNELS.glob("*.cuh")))
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"siamfda.cu", 0, [], [])
    try:
        expressions = {name: f"siamfda::{name}".encode() for name in names}
        for expression in expressions.values():
            nvrtc.nvrtcAddNameExpression(program, expression)
        target = f"sm_{sm}a" if sm == HOPPER else f"sm_{sm}"  # the suffix unlocks its own instructions
        options = [f"--gpu-architecture={target}", "--std=c++17", f"-I{KERNELS}", f"-I{headers}"]
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [option.encode() for option in options])
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            messages = b" " * nvrtc.nvrtcGetProgramLogSize(program)[1]
            nvrtc.nvrtcGetProgramLog(program, messages)
            first = next((line for line in messages.decode().splitlines() if "error" in line), status.name)
            raise BackendError(f"NVRTC cannot compile the kernels for sm_{sm} ({first}); {INSTALL}")
        symbols = {
            name: nvrtc.nvrtcGetLoweredName(program, text)[1].decode() for name, text in expressions.items()
        }
        cubin = b" " * nvrtc.nvrtcGetCUBINSize(program)[1]
        nvrtc.nvrtcGetCUBIN(program, cubin)
        return json.dumps(symbols).encode() + b"\n" + cubin
    finally:
        nvrtc.nvrtcDestroyProgram(program)
