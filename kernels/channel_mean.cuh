// out[n, c] = mean over positions of x[n, :, c]: SE's squeeze.
//
// A block takes kMeanPacks neighbouring packs, two memory sectors, so that even one sample fills many blocks.
#pragma once
#include "common.cuh"

namespace siamfda {

constexpr int kMeanThreads = 256, kMeanPacks = 4;

template <typename T>
__global__ void channel_mean(const T* x, T* out, int positions, int channels) {
    await_inputs();
    constexpr int width = Pack<T>::size, span = kMeanPacks * width, groups = kMeanThreads / kMeanPacks;
    __shared__ float partials[kMeanThreads * width];
    const int first = blockIdx.x * span, channel = first + threadIdx.x % kMeanPacks * width;
    Floats<T> sums = {};
#pragma unroll 4
    for (int position = threadIdx.x / kMeanPacks; position < positions && channel < channels; position += groups) {
        Floats<T> values = load(x + (size_t(blockIdx.y) * positions + position) * channels + channel);
#pragma unroll
        for (int c = 0; c < width; ++c) sums[c] += values[c];
    }
#pragma unroll
    for (int c = 0; c < width; ++c) partials[threadIdx.x * width + c] = sums[c];
    __syncthreads();
    if (threadIdx.x >= span || first + int(threadIdx.x) >= channels) return;
    float sum = 0;
    for (int group = 0; group < groups; ++group) sum += partials[group * span + threadIdx.x];
    out[size_t(blockIdx.y) * channels + first + threadIdx.x] = T(sum / positions);
}

}  // namespace siamfda
