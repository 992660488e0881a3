// ResNet's 3x3 max pooling, with stride 2 and padding 1. Launch one thread for each pack of the output.
#pragma once
#include "common.cuh"

namespace siamfda {

template <typename T>
__global__ void max_pool(const T* in, T* out, int size, int channels) {
    await_inputs();
    const int result = (size + 1) / 2;
    const Place at = place<T>(result, channels);
    if (at.row >= result) return;
    Floats<T> highest;
#pragma unroll
    for (int tap = 0; tap < 9; ++tap) {
        // A clamped tap repeats one inside the window, which cannot change a maximum.
        const int row = 2 * at.row + tap / 3 - 1, column = 2 * at.column + tap % 3 - 1;
        Floats<T> values = load(in + clamped_pixel(row, column, size, channels) + at.channel);
#pragma unroll
        for (int c = 0; c < Pack<T>::size; ++c) highest[c] = tap ? fmaxf(highest[c], values[c]) : values[c];
    }
    store(out + pixel(at.row, at.column, result, channels) + at.channel, highest);
}

}  // namespace siamfda
