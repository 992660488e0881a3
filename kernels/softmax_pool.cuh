// out[n, c] = sum over positions p of softmax_p(weight . t[n, p, :]) * t[n, p, c]
//
// It reads t once. A group of lanes holds one position's channels and keeps a running maximum, by which its
// sums are rescaled; the groups merge in shared memory, and then the blocks of a cluster do.
// Launch one block of kPoolThreads a sample, or one cluster. There may be at most kPoolPacks packs of channels.
#pragma once
#include "cluster.cuh"
#include "common.cuh"

namespace siamfda {

constexpr int kPoolThreads = 512, kPoolPacks = 32;
constexpr int kPoolLoads = 4;  // in flight for each thread
constexpr float kLowest = -3e38f;  // finite, so that the difference of two is 0 and not NaN

// A softmax's sums so far, all scaled by exp(-peak).
struct Pooled {
    float peak, total, sum;
};

template <typename Part>
__device__ Pooled merge(int count, Part part) {
    Pooled whole = {kLowest, 0, 0};
#pragma unroll 8
    for (int i = 0; i < count; ++i) whole.peak = fmaxf(whole.peak, part(i).peak);
#pragma unroll 8
    for (int i = 0; i < count; ++i) {
        const Pooled one = part(i);
        const float scale = __expf(one.peak - whole.peak);
        whole.total += scale * one.total;
        whole.sum += scale * one.sum;
    }
    return whole;
}

template <typename T>
__global__ void __launch_bounds__(kPoolThreads)
    softmax_pool(const T* t, const float* weight, T* out, int positions, int channels) {
    constexpr int width = Pack<T>::size;
    __shared__ float peaks[kPoolThreads], totals[kPoolThreads], partials[kPoolThreads * width];
    __shared__ Pooled of_block[kPoolPacks * width];
    int lanes = 1;
    while (lanes * width < channels) lanes *= 2;
    const int groups = kPoolThreads / lanes, group = threadIdx.x / lanes, channel = threadIdx.x % lanes * width;
    const bool holds_channels = channel < channels;
    t += size_t(blockIdx.y) * positions * channels;

    Floats<T> weights = {}, sums = {};
#pragma unroll
    for (int c = 0; c < width; ++c) weights[c] = holds_channels ? weight[channel + c] : 0;
    await_inputs();
    float peak = kLowest, total = 0;
    for (int base = blockIdx.z * kPoolLoads * groups; base < positions; base += gridDim.z * kPoolLoads * groups) {
        Floats<T> values[kPoolLoads];
        float logits[kPoolLoads] = {}, raised = peak;
#pragma unroll
        for (int i = 0; i < kPoolLoads; ++i) {  // clamped, since a branch would make each load wait for the last
            values[i] =
                load(t + min(base + i * groups + group, positions - 1) * channels + min(channel, channels - width));
#pragma unroll
            for (int c = 0; c < width; ++c) logits[i] += values[i][c] * weights[c];
        }
        lane_sums(logits, 1, lanes);
#pragma unroll
        for (int i = 0; i < kPoolLoads; ++i) raised = fmaxf(raised, logits[i]);
        const float kept = __expf(peak - raised);
        peak = raised, total *= kept;
#pragma unroll
        for (int c = 0; c < width; ++c) sums[c] *= kept;
#pragma unroll
        for (int i = 0; i < kPoolLoads; ++i) {
            const float share = base + i * groups + group < positions ? __expf(logits[i] - peak) : 0;
            total += share;
#pragma unroll
            for (int c = 0; c < width; ++c) sums[c] += share * values[i][c];
        }
    }

    if (channel == 0) peaks[group] = peak, totals[group] = total;
#pragma unroll
    for (int c = 0; c < width; ++c) partials[threadIdx.x * width + c] = sums[c];
    __syncthreads();
    const int own = threadIdx.x;
    if (own < channels) {
        of_block[own] =
            merge(groups, [&](int i) { return Pooled{peaks[i], totals[i], partials[i * lanes * width + own]}; });
    }
    cluster_sync();
    if (own < channels && blockIdx.z == 0) {
        const Pooled whole = merge(gridDim.z, [&](int rank) { return *in_block(of_block + own, rank); });
        out[size_t(blockIdx.y) * channels + own] = T(whole.sum / whole.total);
    }
    cluster_leave();
}

}  // namespace siamfda
