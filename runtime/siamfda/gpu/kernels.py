"""Our kernels, compiled for a device and loaded on it."""

import ctypes
import json
from collections.abc import Sequence
from typing import Any

from cuda.bindings import driver

from siamfda.cache import make_key, obtain
from siamfda.gpu.compiler import compile_kernels, nvrtc_version, require_support
from siamfda.gpu.device import Device, call
from siamfda.gpu.launches import Launch, Launches
from siamfda.gpu.sources import source_digest


class Kernels:
    def __init__(self, device: Device, dtype: Any) -> None:
        self.device, self.launches = device, Launches(dtype)
        require_support(device.sm, device.driver_version)
        names = self.launches.names()
        key = make_key(f"kernels-sm{device.sm}", names, nvrtc_version(), source_digest())
        _, self.functions = obtain(key, {}, lambda: compile_kernels(names, device.sm), self._load)

    def _load(self, compiled: bytes) -> dict[str, Any]:
        symbols, _, cubin = compiled.partition(b"\n")
        module = self.device.own(call(driver.cuModuleLoadData, cubin), driver.cuModuleUnload)
        return {
            name: call(driver.cuModuleGetFunction, module, symbol.encode())
            for name, symbol in json.loads(symbols).items()
        }

    def launch(self, launch: Launch, pointers: Sequence[int], batch: int, stream: int | None = None) -> None:
        scalars = [ctypes.c_float if isinstance(value, float) else ctypes.c_int for value in launch.scalars]
        arguments = (*map(int, pointers), *launch.scalars), (*[ctypes.c_void_p] * len(pointers), *scalars)
        shape = (launch.blocks, batch, 1, launch.threads, 1, 1)
        call(
            driver.cuLaunchKernel,
            self.functions[launch.kernel],
            *shape,
            0,
            stream or self.device.stream,
            arguments,
            0,
        )
