// A depthwise convolution with its bias and any ReLU. `weight` is [K, K, channels].
//
// cuDNN's take seconds to set up at every load. Launch one thread for each pack of the output.
#pragma once
#include "common.cuh"

namespace siamfda {

template <typename T, int K>
__global__ void depthwise(const T* in, const T* weight, const T* bias, T* out, int size, int channels, int stride,
                          int padding, int rectify) {
    await_inputs();
    const int result = (size + 2 * padding - K) / stride + 1;
    const Place at = place<T>(result, channels);
    if (at.row >= result) return;
    Floats<T> sums = {};
#pragma unroll
    for (int tap = 0; tap < K * K; ++tap) {
        const int row = at.row * stride - padding + tap / K, column = at.column * stride - padding + tap % K;
        const bool inside = min(row, column) >= 0 && max(row, column) < size;
        Floats<T> values = load(in + clamped_pixel(row, column, size, channels) + at.channel);
        Floats<T> weights = load(weight + tap * channels + at.channel);
#pragma unroll
        for (int c = 0; c < Pack<T>::size; ++c) sums[c] += inside ? values[c] * weights[c] : 0;
    }
    store(out + pixel(at.row, at.column, result, channels) + at.channel,
          finish(sums, load(bias + at.channel), Floats<T>{}, rectify));
}

}  // namespace siamfda
