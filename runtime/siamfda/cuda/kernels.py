"""Our kernels, compiled for a device and loaded on it."""

import ctypes
import json
from collections.abc import Sequence
from typing import Any

from cuda.bindings import driver

from siamfda._util.cache import make_key, obtain
from siamfda.cuda.compiler import HOPPER, compile_kernels, nvrtc_version, require_support
from siamfda.cuda.device import Device, call
from siamfda.cuda.launches import TILINGS, Launch, Launches
from siamfda.cuda.sources import source_digest

SHARED_BYTES = 227 << 10  # the most that a block may have on Hopper


class Kernels:
    def __init__(self, device: Device, dtype: Any) -> None:
        self.device, self.launches = device, Launches(dtype)
        require_support(device.sm, device.driver_version)
        self.hopper = device.sm == HOPPER and self.launches.half
        convolutions = [tiling.kernel for tiling in TILINGS if self.hopper]
        names = self.launches.names() + convolutions
        key = make_key(f"kernels-sm{device.sm}", names, nvrtc_version(), source_digest())
        _, self.functions = obtain(key, {}, lambda: compile_kernels(names, device.sm), self._load)
        limit = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        for name in convolutions:
            call(driver.cuFuncSetAttribute, self.functions[name], limit, SHARED_BYTES)

    def _load(self, compiled: bytes) -> dict[str, Any]:
        symbols, _, cubin = compiled.partition(b"\n")
        module = self.device.own(call(driver.cuModuleLoadData, cubin), driver.cuModuleUnload)
        return {
            name: call(driver.cuModuleGetFunction, module, symbol.encode())
            for name, symbol in json.loads(symbols).items()
        }

    def launch(self, launch: Launch, pointers: Sequence[int], batch: int, stream: int | None = None) -> None:
        scalars = [
            (value, ctypes.c_float if isinstance(value, float) else ctypes.c_int) for value in launch.scalars
        ]
        arguments = [*((int(pointer), ctypes.c_void_p) for pointer in pointers), *scalars]
        grid = launch.blocks, batch, launch.cluster if self.device.sm >= HOPPER else 1
        self.enqueue(launch.kernel, grid, launch.threads, arguments, stream or self.device.stream)

    def enqueue(
        self,
        kernel: str,
        grid: tuple[int, int, int],
        threads: int,
        arguments: Sequence[tuple[Any, Any]],
        stream: int,
        shared: int = 0,
    ) -> None:
        """An argument is a value and its ctype, or None for a structure. Blocks along z form a cluster."""
        early, cluster = driver.CUlaunchAttribute(), driver.CUlaunchAttribute()
        kinds = driver.CUlaunchAttributeID
        early.id = kinds.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION  # see await_inputs
        early.value.programmaticStreamSerializationAllowed = 1
        cluster.id, blocks = kinds.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, cluster.value.clusterDim
        blocks.x, blocks.y, blocks.z = 1, 1, grid[2]
        attributes = [early] * (self.device.sm >= HOPPER) + [cluster] * (grid[2] > 1)
        config = driver.CUlaunchConfig()
        config.gridDimX, config.gridDimY, config.gridDimZ = grid
        config.blockDimX, config.blockDimY, config.blockDimZ = threads, 1, 1
        config.sharedMemBytes, config.hStream = shared, driver.CUstream(stream)
        config.attrs, config.numAttrs = attributes, len(attributes)
        call(driver.cuLaunchKernelEx, config, self.functions[kernel], tuple(zip(*arguments, strict=True)), 0)
