// Adds the bias and any residual in place, then any ReLU, after a convolution that cuDNN did not fuse.
// Launch one thread a pack.
#pragma once
#include "common.cuh"

namespace siamfda {

template <typename T>
__global__ void epilogue(T* x, const T* bias, const T* residual, int size, int channels, int rectify) {
    await_inputs();
    const Place at = place<T>(size, channels);
    if (at.row >= size) return;
    const size_t index = pixel(at.row, at.column, size, channels) + at.channel;
    Floats<T> values = load(x + index), shift = load(bias + at.channel), skipped = {};
    if (residual) skipped = load(residual + index);
#pragma unroll
    for (int c = 0; c < Pack<T>::size; ++c) {
        values[c] += shift[c] + skipped[c];
        if (rectify) values[c] = relu(values[c]);
    }
    store(x + index, values);
}

}  // namespace siamfda
