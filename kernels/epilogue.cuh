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
    store(x + index,
          finish(load(x + index), load(bias + at.channel), residual ? load(residual + index) : Floats<T>{}, rectify));
}

}  // namespace siamfda
