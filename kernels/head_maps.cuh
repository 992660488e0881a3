// The head's last step. `raw` is [N, cells, 16]: four log-distances for each level, then the logit.
// It writes float cls [N, 1, cells] and loc [N, 4, cells], the sum of the levels' distances.
// Launch one thread a cell.
#pragma once
#include "common.cuh"

namespace siamfda {

constexpr int kRawChannels = 16;

template <typename T, int Levels>
__global__ void head_maps(const T* raw, float* cls, float* loc, int cells) {
    await_inputs();
    const int cell = blockIdx.x * blockDim.x + threadIdx.x;
    if (cell >= cells) return;
    constexpr int width = Pack<T>::size;
    const size_t index = size_t(blockIdx.y) * cells + cell;
    Floats<T> packs[kRawChannels / width];
#pragma unroll
    for (int i = 0; i < kRawChannels / width; ++i) packs[i] = load(raw + index * kRawChannels + i * width);
    cls[index] = packs[4 * Levels / width][4 * Levels % width];
#pragma unroll
    for (int side = 0; side < 4; ++side) {
        float distance = 0;
#pragma unroll
        for (int c = side; c < 4 * Levels; c += 4) distance += expf(packs[c / width][c % width]);
        loc[(size_t(blockIdx.y) * 4 + side) * cells + cell] = distance;
    }
}

}  // namespace siamfda
