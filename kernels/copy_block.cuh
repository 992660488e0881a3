// Copies a map, less `margin` on each side, into the channels of `out` from `first_channel` on:
// the template's central cut, and joining the levels. Launch one thread for each pack that is copied.
#pragma once
#include "common.cuh"

namespace siamfda {

template <typename T>
__global__ void copy_block(const T* in, T* out, int size, int channels, int margin,
                           int out_channels, int first_channel) {
    await_inputs();
    const int result = size - 2 * margin;
    const Place at = place<T>(result, channels);
    if (at.row >= result) return;
    *reinterpret_cast<Pack<T>*>(out + pixel(at.row, at.column, result, out_channels) + first_channel + at.channel) =
        *reinterpret_cast<const Pack<T>*>(in + pixel(at.row + margin, at.column + margin, size, channels) + at.channel);
}

}  // namespace siamfda
