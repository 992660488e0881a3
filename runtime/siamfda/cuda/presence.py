"""Whether there is an NVIDIA driver, asked without cuda-bindings, which is optional and slow to import."""

import ctypes
import sys

from siamfda.errors import NotInstalledError

NO_DRIVER = "there is no NVIDIA driver; install one, or use --device cpu"


def require_driver() -> ctypes.CDLL:
    try:
        return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        raise NotInstalledError(NO_DRIVER) from None


def count_gpus() -> int:
    """Those that this process may use; 0 if the driver does not start."""
    driver, count = require_driver(), ctypes.c_int()
    failed = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    return 0 if failed else count.value
