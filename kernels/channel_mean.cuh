// out[n, c] = mean over positions of x[n, :, c]: SE's squeeze.
//
// A block takes kMeanPacks neighbouring packs, two memory sectors, so that even one sample fills many blocks.
#pragma once
#include "common.cuh"

namespace siamfda {

constexpr int kMeanThreads = 512, kMeanPacks = 4, kMeanLoads = 8;  // a thread has kMeanLoads in flight

template <typename T>
__global__ void __launch_bounds__(kMeanThreads) channel_mean(const T* x, T* out, int positions, int channels) {
    await_inputs();
    constexpr int width = Pack<T>::size, span = kMeanPacks * width, groups = kMeanThreads / kMeanPacks;
    __shared__ float partials[kMeanThreads / 32][span];
    const int first = blockIdx.x * span, offset = threadIdx.x % kMeanPacks * width;
    x += size_t(blockIdx.y) * positions * channels + min(first + offset, channels - width);
    Floats<T> sums = {};
    for (int base = threadIdx.x / kMeanPacks; base < positions; base += kMeanLoads * groups) {
#pragma unroll
        for (int i = 0; i < kMeanLoads; ++i) {  // clamped, since a branch would make each load wait for the last
            Floats<T> values = load(x + min(base + i * groups, positions - 1) * channels);
            const float counts = base + i * groups < positions;
#pragma unroll
            for (int c = 0; c < width; ++c) sums[c] += counts * values[c];
        }
    }
    lane_sums(sums.values, kMeanPacks, 32);
#pragma unroll
    for (int c = 0; c < width; ++c) {
        if (threadIdx.x % 32 < kMeanPacks) partials[threadIdx.x / 32][offset + c] = sums[c];
    }
    __syncthreads();
    if (threadIdx.x >= span || first + int(threadIdx.x) >= channels) return;
    float sum = 0;
#pragma unroll
    for (int warp = 0; warp < kMeanThreads / 32; ++warp) sum += partials[warp][threadIdx.x];
    out[size_t(blockIdx.y) * channels + first + threadIdx.x] = T(sum / positions);
}

}  // namespace siamfda
