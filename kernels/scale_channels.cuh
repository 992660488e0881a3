// out[n, y, x, c] = in[n, y, x, c] * (gains[n, c] * factor + offset): FDA's product and SE's gate.
// Launch one thread a pack.
#pragma once
#include "common.cuh"

namespace siamfda {

template <typename T>
__global__ void scale_channels(const T* in, const T* gains, T* out, int size,
                               int channels, float factor, float offset) {
    await_inputs();
    const Place at = place<T>(size, channels);
    if (at.row >= size) return;
    const size_t index = pixel(at.row, at.column, size, channels) + at.channel;
    Floats<T> values = load(in + index), gain = load(gains + pixel(0, 0, 1, channels) + at.channel);
#pragma unroll
    for (int c = 0; c < Pack<T>::size; ++c) values[c] *= gain[c] * factor + offset;
    store(out + index, values);
}

}  // namespace siamfda
