// Stands in for CUDA's header, so that the kernels' own source compiles with g++ and runs on the host.
// A block's threads are fibers that take turns; a barrier or a shuffle passes the turn.
#pragma once
#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <vector>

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
inline ucontext_t scheduler, fibers[kMaxThreads];
inline bool finished[kMaxThreads];
inline const Thread* running;

inline void run_together(const Thread& thread) {
    static std::vector<char> stacks(kMaxThreads * kStackBytes);
    running = &thread;
    for (unsigned t = 0; t < blockDim.x; ++t) {
        getcontext(&fibers[t]);
        fibers[t].uc_stack = {&stacks[t * kStackBytes], 0, kStackBytes};
        fibers[t].uc_link = &scheduler;
        finished[t] = false;
        makecontext(&fibers[t], [] { (*running)(), finished[threadIdx.x] = true; }, 0);
    }
    while (!std::all_of(finished, finished + blockDim.x, [](bool done) { return done; })) {
        for (threadIdx.x = 0; threadIdx.x < blockDim.x; ++threadIdx.x) {
            if (!finished[threadIdx.x]) swapcontext(&scheduler, &fibers[threadIdx.x]);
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

inline void __syncthreads() { swapcontext(&host::fibers[threadIdx.x], &host::scheduler); }

inline float __shfl_xor_sync(unsigned, float value, int distance) {
    static float offered[host::kMaxThreads];
    offered[threadIdx.x] = value;
    __syncthreads();
    value = offered[threadIdx.x ^ distance];
    __syncthreads();
    return value;
}
