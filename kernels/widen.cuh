// Copies `count` values a sample as floats, for the host to read. Launch one thread a value.
#pragma once
#include "common.cuh"

namespace siamfda {

template <typename T>
__global__ void widen(const T* in, float* out, int count) {
    await_inputs();
    const int index = blockIdx.x * blockDim.x + threadIdx.x;
    const size_t first = size_t(blockIdx.y) * count;
    if (index < count) out[first + index] = float(in[first + index]);
}

}  // namespace siamfda
