// out[n, c] = sum over positions p of softmax_p(weight . t[n, p, :]) * t[n, p, c]
//
// It reads t once. A group of lanes holds one position's channels and keeps a running maximum, by which its
// sums are rescaled; the groups merge in shared memory. Launch one block of kPoolThreads a sample.
// There may be at most 32 packs of channels.
#pragma once
#include "common.cuh"

namespace siamfda {

constexpr int kPoolThreads = 512;
constexpr int kPoolLoads = 4;  // in flight for each thread: one block has little else to hide their latency
constexpr float kLowest = -3e38f;  // finite, so that the difference of two is 0 and not NaN

template <typename T>
__global__ void __launch_bounds__(kPoolThreads)
    softmax_pool(const T* t, const float* weight, T* out, int positions,
                 int channels) {
    await_inputs();
    constexpr int width = Pack<T>::size;
    __shared__ float peaks[kPoolThreads], totals[kPoolThreads], partials[kPoolThreads * width];
    int lanes = 1;
    while (lanes * width < channels) lanes *= 2;
    const int groups = kPoolThreads / lanes, group = threadIdx.x / lanes, channel = threadIdx.x % lanes * width;
    const bool holds_channels = channel < channels;
    t += size_t(blockIdx.y) * positions * channels;

    Floats<T> weights = {}, sums = {};
#pragma unroll
    for (int c = 0; c < width; ++c) weights[c] = holds_channels ? weight[channel + c] : 0;
    float peak = kLowest, total = 0;
    for (int base = 0; base < positions; base += kPoolLoads * groups) {
        Floats<T> values[kPoolLoads] = {};
#pragma unroll
        for (int i = 0; i < kPoolLoads; ++i) {
            const int position = base + i * groups + group;
            if (holds_channels && position < positions) values[i] = load(t + position * channels + channel);
        }
#pragma unroll
        for (int i = 0; i < kPoolLoads; ++i) {
            float logit = 0;
#pragma unroll
            for (int c = 0; c < width; ++c) logit += values[i][c] * weights[c];
            logit = lane_sum(logit, lanes);
            if (base + i * groups + group >= positions) continue;
            const float raised = fmaxf(peak, logit), kept = expf(peak - raised), share = expf(logit - raised);
#pragma unroll
            for (int c = 0; c < width; ++c) sums[c] = sums[c] * kept + values[i][c] * share;
            total = total * kept + share;
            peak = raised;
        }
    }

    if (channel == 0) peaks[group] = peak;
    __syncthreads();
    float highest = kLowest;
    for (int other = 0; other < groups; ++other) highest = fmaxf(highest, peaks[other]);
    const float scale = expf(peak - highest);
    if (channel == 0) totals[group] = total * scale;
#pragma unroll
    for (int c = 0; c < width; ++c) partials[threadIdx.x * width + c] = sums[c] * scale;
    __syncthreads();
    if (int(threadIdx.x) >= channels) return;
    float numerator = 0, denominator = 0;
    for (int other = 0; other < groups; ++other) {
        numerator += partials[other * lanes * width + threadIdx.x];
        denominator += totals[other];
    }
    out[size_t(blockIdx.y) * channels + threadIdx.x] = T(numerator / denominator);
}

}  // namespace siamfda
