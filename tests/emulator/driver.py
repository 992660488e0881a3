"""A libcuda on the host, under the real cuda-bindings.

It is strict where a GPU would only sometimes fail: buffers end at a guard page, calls need a current
context, a capture must join its streams, and a graph replays in the most awkward order that it allows.
"""

import ctypes
import itertools
import mmap
import re
import subprocess
import threading
import time
import traceback
from ctypes import c_char_p, c_float, c_int, c_size_t, c_uint, c_void_p
from pathlib import Path

import numpy as np

from siamfda.cuda.launches import Launches
from siamfda.cuda.sources import KERNELS

INVALID_VALUE, OUT_OF_MEMORY, NO_CONTEXT, UNSUPPORTED_IN_CAPTURE, UNJOINED, UNKNOWN = 1, 2, 201, 900, 904, 999
NEEDS_NO_CONTEXT = re.compile(r"cu(Init|Device|Driver|CtxPush|Pointer)")
NOT_IN_CAPTURE = re.compile(r"cu(MemAlloc|MemFree|MemHostAlloc|StreamSynchronize|Module)")


def takes(*types):
    def mark(method):
        method.signature = ctypes.CFUNCTYPE(c_int, *types)
        return method

    return mark


def put(address, value, kind=c_void_p):
    kind.from_address(address).value = value


def view(address, shape, dtype):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.frombuffer((ctypes.c_char * size).from_address(address), dtype).reshape(shape)


def build_library(folder):
    names = [name for dtype in (np.float32, np.float16) for name in Launches(dtype).names()]
    source = "".join(f'#include "{path}"\n' for path in KERNELS.glob("*.cuh"))
    source += "".join(f"static bool k{i} = host::enrol(siamfda::{name});\n" for i, name in enumerate(names))
    flags = [
        "-std=c++17",
        "-O1",
        "-fno-strict-aliasing",
        "-fsanitize=alignment",
        "-fsanitize-undefined-trap-on-error",
    ]
    output = ["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", folder / "libcuda.so.1"]
    subprocess.run(
        ["g++", *flags, "-I", Path(__file__).parent, *output, "-xc++", "-"],
        input=source,
        text=True,
        check=True,
    )
    return ctypes.CDLL(output[-1], ctypes.RTLD_GLOBAL)


class Driver:
    sm, version, gpus, memory = 86, 12090, 2, 4 << 30  # not Hopper, whose own instructions cannot run here

    def __init__(self, folder):
        self.library, self.lock, self.thread = build_library(folder), threading.RLock(), threading.local()
        self.library.bind_kernel.restype = c_void_p
        self.handles, self.allocations, self.callbacks = itertools.count(16), {}, {}
        self.functions, self.graphs, self.events, self.launches = {}, {}, {}, 0
        self.nodes, self.tails = [], {}  # of the capture in progress
        self.finder = ctypes.CFUNCTYPE(c_void_p, c_char_p)(self._find)
        c_void_p.in_dll(self.library, "find_function").value = ctypes.cast(self.finder, c_void_p).value

    def _find(self, name):
        name = name.decode()
        if not hasattr(self, name):
            return None

        def checked(*arguments):
            if not NEEDS_NO_CONTEXT.match(name) and not getattr(self.thread, "depth", 0):
                return NO_CONTEXT
            if self.tails and NOT_IN_CAPTURE.match(name):
                return UNSUPPORTED_IN_CAPTURE
            try:
                with self.lock:
                    return getattr(self, name)(*arguments) or 0
            except Exception:
                traceback.print_exc()
                return UNKNOWN

        callback = self.callbacks.setdefault(name, getattr(self, name).signature(checked))
        return ctypes.cast(callback, c_void_p).value

    def submit(self, stream, work):
        if not self.tails:
            work()
            return
        self.nodes.append((work, self.tails[stream]))  # a stream outside the capture is a KeyError
        self.tails[stream] = {len(self.nodes) - 1}

    @takes(c_void_p)
    def _accept(self, _):
        pass

    @takes(c_void_p)
    def _create(self, out):
        put(out, next(self.handles))

    cuInit = cuDevicePrimaryCtxRelease = cuStreamDestroy = cuStreamSynchronize = cuEventDestroy = _accept
    cuModuleUnload = cuGraphDestroy = cuGraphExecDestroy = _accept
    cuDevicePrimaryCtxRetain = cuStreamCreate = cuEventCreate = cuModuleLoadData = _create

    @takes(c_void_p)
    def cuDeviceGetCount(self, out):
        put(out, self.gpus, c_int)

    @takes(c_void_p, c_int)
    def cuDeviceGet(self, out, index):
        put(out, index, c_int)

    @takes(c_void_p)
    def cuDeviceGetName(self, out):
        ctypes.memmove(out, b"Emulated GPU\0", 13)

    @takes(c_void_p, c_int)
    def cuDeviceGetAttribute(self, out, attribute):
        put(out, {75: self.sm // 10, 76: self.sm % 10}[attribute], c_int)

    @takes(c_void_p)
    def cuDriverGetVersion(self, out):
        put(out, self.version, c_int)

    @takes(c_void_p)
    def cuCtxPushCurrent(self, _):
        self.thread.depth = getattr(self.thread, "depth", 0) + 1

    @takes(c_void_p)
    def cuCtxPopCurrent(self, _):
        self.thread.depth -= 1

    @takes(c_void_p)
    def cuPointerGetAttribute(self, out):
        put(out, 0, c_int)

    @takes(c_void_p, c_size_t)
    def cuMemAlloc(self, out, size):
        if size + sum(map(len, self.allocations.values())) > self.memory:
            return OUT_OF_MEMORY
        size += -size % 16
        usable = size + -size % mmap.PAGESIZE
        pages = mmap.mmap(-1, usable + mmap.PAGESIZE, mmap.MAP_PRIVATE)
        end = ctypes.addressof(ctypes.c_char.from_buffer(pages)) + usable
        ctypes.CDLL(None).mprotect(c_void_p(end), mmap.PAGESIZE, 0)
        self.allocations[end - size] = pages
        return put(out, end - size)

    @takes(c_void_p)
    def cuMemFree(self, address):
        del self.allocations[address]

    cuMemHostAlloc, cuMemFreeHost = cuMemAlloc, cuMemFree

    @takes(c_void_p, ctypes.c_ubyte, c_size_t)
    def cuMemsetD8Async(self, address, value, size):
        return INVALID_VALUE if value or address not in self.allocations else 0  # new pages are zero already

    @takes(c_void_p, c_void_p, c_size_t, c_void_p)
    def cuMemcpyHtoDAsync(self, destination, source, size, stream):
        self.submit(stream, lambda: ctypes.memmove(destination, source, size))

    cuMemcpyDtoHAsync = cuMemcpyHtoDAsync

    @takes(c_void_p, c_void_p, c_size_t)
    def cuMemcpyDtoH(self, destination, source, size):
        ctypes.memmove(destination, source, size)

    @takes(c_void_p, c_void_p, c_char_p)
    def cuModuleGetFunction(self, out, _, symbol):
        """NVRTC and g++ mangle names alike."""
        address = ctypes.cast(self.library[symbol.decode()], c_void_p).value
        name = re.match(r"_ZN7siamfda[0-9]+([a-z_]+)", symbol.decode())[1]
        (source,) = (
            text
            for path in KERNELS.glob("*.cuh")
            if re.search(rf"__global__[^{{]* {name}\(", text := path.read_text())
        )
        self.functions[address] = "__syncthreads" in source or "lane_sum" in source
        put(out, address)

    @takes(c_void_p, c_void_p, c_void_p)
    def cuLaunchKernelEx(self, config, function, arguments):
        blocks, batch, _, threads = (c_uint * 4).from_address(config)
        stream = c_void_p.from_address(config + 32).value
        bound = c_void_p(self.library.bind_kernel(c_void_p(function), c_void_p(arguments)))
        self.submit(
            stream, lambda: self.library.run_kernel(bound, blocks, batch, threads, self.functions[function])
        )

    @takes(c_void_p, c_void_p)
    def cuEventRecord(self, event, stream):
        self.events[event] = self.tails[stream] if self.tails else time.perf_counter()

    @takes(c_void_p, c_void_p)
    def cuStreamWaitEvent(self, stream, event):
        if self.tails:
            self.tails[stream] = self.tails.get(stream, set()) | self.events[event]

    @takes(c_void_p, c_void_p, c_void_p)
    def cuEventElapsedTime(self, out, start, end):
        put(out, 1000 * (self.events[end] - self.events[start]), c_float)

    @takes(c_void_p)
    def cuStreamBeginCapture(self, stream):
        self.nodes, self.tails = [], {stream: set()}

    @takes(c_void_p, c_void_p)
    def cuStreamEndCapture(self, stream, out):
        order = {}

        def visit(indices):  # the latest branch first, which is as far from the order of launch as can be
            for index in sorted(indices, reverse=True):
                if index not in order:
                    visit(self.nodes[index][1])
                    order[index] = self.nodes[index][0]

        ends, self.tails = self.tails[stream], {}
        visit(ends)
        self.graphs[graph := next(self.handles)] = list(order.values())
        put(out, graph)
        return UNJOINED if len(order) < len(self.nodes) else 0

    @takes(c_void_p, c_void_p)
    def cuGraphInstantiateWithFlags(self, out, graph):
        put(out, graph)

    @takes(c_void_p)
    def cuGraphLaunch(self, graph):
        self.launches += 1
        for work in self.graphs[graph]:
            work()
