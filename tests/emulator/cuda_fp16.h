// Stands in for CUDA's header, so that the kernels' own source compiles with g++ and runs on the host.
// A block's threads are fibers that take turns; a barrier or a shuffle passes the turn.
#pragma once
#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>

#define __global__
#define __device__
#define __shared__ static
#define __launch_bounds__(threads)

struct __half {
    _Float16 value;
    __half() = default;
    __half(float wide) : value(wide) {}
    operator float() const { return value; }
};

#define __expf expf
inline float __ldg(const float* value) { return *value; }
using std::max;
using std::min;
struct Index {
    unsigned x, y, z;
};
inline Index threadIdx, blockIdx, blockDim, gridDim{0, 0, 1};

namespace host {

using Thread = std::function<void()>;
constexpr int kMaxThreads = 1024, kStackBytes = 32768;
using Resumption = void* [5];
inline Resumption scheduler, fibers[kMaxThreads];
inline bool started[kMaxThreads], finished[kMaxThreads];
inline const Thread* running;

// swapcontext would do, but it makes a system call at every turn.
[[gnu::noinline]] inline void resume(Resumption& other) { __builtin_longjmp(other, 1); }
[[gnu::noinline]] inline void pass_turn(Resumption& own, Resumption& other) {
    if (!__builtin_setjmp(own)) resume(other);
}

// A fiber lives for good, and runs one thread of each block.
inline void serve() {
    for (;; finished[threadIdx.x] = true) {
        pass_turn(fibers[threadIdx.x], scheduler);
        (*running)();
    }
}

[[gnu::noinline]] inline void start_fiber() {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {new char[kStackBytes], 0, kStackBytes};
    makecontext(&context, serve, 0);
    if (!__builtin_setjmp(scheduler)) setcontext(&context);
}

inline void run_together(const Thread& thread) {
    running = &thread;
    for (threadIdx.x = 0; threadIdx.x < blockDim.x; ++threadIdx.x) {
        if (!started[threadIdx.x]) start_fiber();
        started[threadIdx.x] = true, finished[threadIdx.x] = false;
    }
    while (!std::all_of(finished, finished + blockDim.x, [](bool done) { return done; })) {
        for (threadIdx.x = 0; threadIdx.x < blockDim.x; ++threadIdx.x) {
            if (!finished[threadIdx.x]) pass_turn(scheduler, fibers[threadIdx.x]);
        }
    }
}

// Threads that meet at barriers must run `together`; others are quicker one after another.
inline void run_grid(const Thread& thread, unsigned blocks, unsigned batch, unsigned threads, bool together) {
    blockDim = {threads, 1};
    for (blockIdx.y = 0; blockIdx.y < batch; ++blockIdx.y) {
        for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
            if (together) run_together(thread);
            for (threadIdx.x = 0; !together && threadIdx.x < threads; ++threadIdx.x) thread();
        }
    }
}

}  // namespace host

inline void __syncthreads() { host::pass_turn(host::fibers[threadIdx.x], host::scheduler); }

inline float __shfl_xor_sync(unsigned, float value, int distance) {
    static float offered[host::kMaxThreads];
    offered[threadIdx.x] = value;
    __syncthreads();
    value = offered[threadIdx.x ^ distance];
    __syncthreads();
    return value;
}
