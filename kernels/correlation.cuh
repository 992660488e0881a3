// out[n, y, x, c] = sum over i, j of search[n, y + i, x + j, c] * filters[n, i, j, c]
//
// A thread makes a strip of outputs along a row, so each search value that it loads serves up to K of them.
// A block takes a few packs of many strips, whose loads overlap in L1.
// Launch one thread for each row, strip and pack, with the packs rounded up to a multiple of kStripPacks.
#pragma once
#include "common.cuh"

namespace siamfda {

constexpr int kStrip = 5, kStripPacks = 8;

template <typename T, int K>
__global__ void correlation(const T* search, const T* filters, T* out, int size, int channels) {
    await_inputs();
    const int result = size - K + 1, strips = (result + kStrip - 1) / kStrip;
    const int index = blockIdx.x * blockDim.x + threadIdx.x, strip = index / kStripPacks;
    const int pack = strip / strips / result * kStripPacks + index % kStripPacks;
    const Place at = {strip / strips % result, strip % strips, pack * Pack<T>::size};
    if (at.channel >= channels) return;
    const int first = at.column * kStrip;

    Floats<T> sums[kStrip] = {};
#pragma unroll
    for (int i = 0; i < K; ++i) {
        Floats<T> weights[K];
#pragma unroll
        for (int j = 0; j < K; ++j) weights[j] = load(filters + pixel(i, j, K, channels) + at.channel);
#pragma unroll
        for (int x = 0; x < kStrip + K - 1; ++x) {
            // Clamped columns feed only outputs past the row's end, which are not stored.
            Floats<T> values = load(search + pixel(at.row + i, min(first + x, size - 1), size, channels) + at.channel);
#pragma unroll
            for (int j = 0; j < K; ++j) {
                if (x - j < 0 || x - j >= kStrip) continue;
#pragma unroll
                for (int c = 0; c < Pack<T>::size; ++c) sums[x - j][c] += values[c] * weights[j][c];
            }
        }
    }
#pragma unroll
    for (int x = 0; x < kStrip; ++x) {
        if (first + x < result) store(out + pixel(at.row, first + x, result, channels) + at.channel, sums[x]);
    }
}

}  // namespace siamfda
