"""A libcuda on the host, under the real cuda-bindings.

It is strict where a GPU would only sometimes fail. Buffers end at a guard page, calls need a current context,
and a capture must join its streams. Work is done only when something waits for it, in the most awkward
order that its streams and events allow.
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
from operator import attrgetter
from pathlib import Path

import numpy as np

from siamfda.cuda.launches import Launches
from siamfda.cuda.sources import KERNELS

INVALID_VALUE, OUT_OF_MEMORY, NO_CONTEXT, UNKNOWN = 1, 2, 201, 999
UNSUPPORTED_IN_CAPTURE, CAPTURE_INVALIDATED, UNJOINED = 900, 901, 904
PRIMARY_CONTEXT = 8  # that of the first GPU; the others follow
NEEDS_NO_CONTEXT = re.compile(r"cu(Init|Device|Driver|CtxPush|Pointer)")
NOT_IN_CAPTURE = re.compile(r"cu(MemAlloc|MemFree|MemHostAlloc|StreamSynchronize|CtxSynchronize|Module)")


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
    source = "".join(f'#include "{path}"\n' for path in ("libcuda.h", *KERNELS.glob("*.cuh")))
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


class Work:
    """Something queued on a stream, and what must be done before it."""

    serials = itertools.count()

    def __init__(self, run, after):
        self.run, self.after, self.serial = run, after, next(self.serials)


def in_order(ends):
    """All that `ends` need and that is not done, the latest branch first: far from the order of launch."""
    order, stack = {}, [(work, False) for work in sorted(ends, key=attrgetter("serial"))]
    while stack:
        work, ready = stack.pop()
        if ready:
            order[work] = None
        elif work.run and work not in order:
            stack += [
                (work, True),
                *((other, False) for other in sorted(work.after, key=attrgetter("serial"))),
            ]
    return list(order)


class Driver:
    sm, version, gpus, memory = 86, 12090, 2, 4 << 30  # not Hopper, whose own instructions cannot run here

    def __init__(self, folder):
        self.library, self.lock, self.thread = build_library(folder), threading.RLock(), threading.local()
        self.library.bind_kernel.restype = c_void_p
        self.handles, self.allocations, self.callbacks = itertools.count(16), {}, {}
        self.functions, self.graphs, self.events, self.launches = {}, {}, {}, 0
        self.queued, self.contexts, self.times = {}, {}, {}  # streams' last work; the context of each thing
        self.pitched_copies = 0
        self.nodes, self.tails = [], {}  # of the capture in progress
        self.captures_to_break, self.skipped_kernel = 0, None  # failures that a test may ask for
        self.finder = ctypes.CFUNCTYPE(c_void_p, c_char_p)(self._find)
        c_void_p.in_dll(self.library, "find_function").value = ctypes.cast(self.finder, c_void_p).value

    def _find(self, name):
        name = name.decode()
        if not hasattr(self, name):
            return None

        def checked(*arguments):
            if not NEEDS_NO_CONTEXT.match(name) and not self.context_stack:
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

    @property
    def context_stack(self):
        return vars(self.thread).setdefault("contexts", [])

    def submit(self, stream, run):
        if self.tails:
            self.nodes.append(Work(run, self.tails[stream]))  # a stream outside the capture is a KeyError
            self.tails[stream] = {self.nodes[-1]}
        else:
            self.queued[stream] = {Work(run, self.queued.get(stream, set()))}

    def finish(self, streams):
        for work in in_order(set().union(*(self.queued.pop(stream, ()) for stream in list(streams)))):
            work.run()
            work.run = work.after = None

    @takes(c_void_p)
    def _accept(self, _):
        pass

    @takes(c_void_p)
    def _create(self, out):
        put(out, next(self.handles))

    cuInit = cuDevicePrimaryCtxRelease = cuStreamDestroy = cuEventDestroy = _accept
    cuModuleUnload = cuGraphDestroy = cuGraphExecDestroy = _accept
    cuEventCreate = cuModuleLoadData = _create

    @takes(c_void_p, c_int)
    def cuDevicePrimaryCtxRetain(self, out, index):
        put(out, PRIMARY_CONTEXT + index)

    @takes(c_void_p)
    def cuStreamCreate(self, out):
        self.contexts[stream := next(self.handles)] = self.context_stack[-1]
        put(out, stream)

    @takes(c_void_p)
    def cuStreamSynchronize(self, stream):
        self.finish([stream])

    @takes()
    def cuCtxSynchronize(self):
        self.finish(stream for stream in self.queued if self.contexts[stream] == self.context_stack[-1])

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
    def cuCtxPushCurrent(self, context):
        self.context_stack.append(context)

    @takes(c_void_p)
    def cuCtxPopCurrent(self, _):
        self.context_stack.pop()

    @takes(c_void_p, c_int, c_void_p)
    def cuPointerGetAttribute(self, out, attribute, address):
        if attribute == 1:
            put(out, self.contexts[max(start for start in self.allocations if start <= address)])
        else:
            put(out, 0, c_int)  # the GPU's index

    @takes(c_void_p, c_size_t)
    def cuMemAlloc(self, out, size):
        if size + sum(map(len, self.allocations.values())) > self.memory:
            return OUT_OF_MEMORY
        size += -size % 16
        usable = size + -size % mmap.PAGESIZE
        pages = mmap.mmap(-1, usable + mmap.PAGESIZE, mmap.MAP_PRIVATE)
        end = ctypes.addressof(ctypes.c_char.from_buffer(pages)) + usable
        ctypes.CDLL(None).mprotect(c_void_p(end), mmap.PAGESIZE, 0)
        self.allocations[end - size], self.contexts[end - size] = pages, self.context_stack[-1]
        return put(out, end - size)

    @takes(c_void_p)
    def cuMemFree(self, address):
        self.finish(self.queued)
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

    @takes(c_void_p)
    def cuMemcpy2D(self, copy):
        fields = (c_size_t * 16).from_address(copy)  # of CUDA_MEMCPY2D
        source, source_pitch, destination, pitch, span, count = (fields[i] for i in (4, 6, 10, 13, 14, 15))
        self.pitched_copies += 1
        if span > min(source_pitch, pitch):
            return INVALID_VALUE
        for row in range(count):
            ctypes.memmove(destination + row * pitch, source + row * source_pitch, span)
        return 0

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
        self.functions[address] = name, "__syncthreads" in source or "lane_sum" in source
        put(out, address)

    @takes(c_void_p, c_void_p, c_void_p)
    def cuLaunchKernelEx(self, config, function, arguments):
        blocks, batch, _, threads = (c_uint * 4).from_address(config)
        stream = c_void_p.from_address(config + 32).value
        name, together = self.functions[function]
        if name != self.skipped_kernel:
            bound = c_void_p(self.library.bind_kernel(c_void_p(function), c_void_p(arguments)))
            self.submit(stream, lambda: self.library.run_kernel(bound, blocks, batch, threads, together))

    @takes(c_void_p, c_void_p)
    def cuEventRecord(self, event, stream):
        self.submit(stream, lambda: self.times.update({event: time.perf_counter()}))
        self.events[event] = (self.tails or self.queued)[stream]

    @takes(c_void_p, c_void_p)
    def cuStreamWaitEvent(self, stream, event):
        last = self.tails or self.queued
        last[stream] = last.get(stream, set()) | self.events[event]

    @takes(c_void_p, c_void_p, c_void_p)
    def cuEventElapsedTime(self, out, start, end):
        put(out, 1000 * (self.times[end] - self.times[start]), c_float)

    @takes(c_void_p)
    def cuStreamBeginCapture(self, stream):
        self.nodes, self.tails = [], {stream: set()}

    @takes(c_void_p, c_void_p)
    def cuStreamEndCapture(self, stream, out):
        order, self.tails = in_order(self.tails[stream]), {}
        if self.captures_to_break:
            self.captures_to_break -= 1
            return CAPTURE_INVALIDATED
        self.graphs[graph := next(self.handles)] = [work.run for work in order]
        put(out, graph)
        return UNJOINED if len(order) < len(self.nodes) else 0

    @takes(c_void_p, c_void_p)
    def cuGraphInstantiateWithFlags(self, out, graph):
        put(out, graph)

    @takes(c_void_p, c_void_p)
    def cuGraphLaunch(self, graph, stream):
        self.launches += 1
        for run in self.graphs[graph]:
            self.submit(stream, run)
