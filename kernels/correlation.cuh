// out[n, y, x, c] = sum over i, j of search[n, y + i, x + j, c] * kernels[n, i, j, c]
//
// A thread makes a patch of outputs for a few channels, so each value that it loads serves many of them. A block
// takes one run of channels of many patches, whose loads overlap in L1.
// Launch one thread for each patch and kPatchChannels, with the channels rounded up to whole runs.
#pragma once
#include "common.cuh"

namespace siamfda {

constexpr int kPatchRows = 1, kPatchColumns = 5, kPatchChannels = 4, kRunChannels = 64;

template <typename T>
struct alignas(kPatchChannels * sizeof(T)) FewChannels {
    T values[kPatchChannels];
};

template <typename T, int K>
__global__ void correlation(const T* search, const T* kernels, T* out, int size, int channels) {
    using Few = FewChannels<T>;
    constexpr int lanes = kRunChannels / kPatchChannels;
    const int result = size - K + 1;
    const int across = (result + kPatchColumns - 1) / kPatchColumns, down = (result + kPatchRows - 1) / kPatchRows;
    const unsigned index = blockIdx.x * blockDim.x + threadIdx.x, patch = index / lanes, line = patch / across;
    const int left = patch % across * kPatchColumns, top = line % down * kPatchRows;
    const int channel = line / down * kRunChannels + index % lanes * kPatchChannels;
    if (channel >= channels) return;

    Few weights[K * K];  // no layer writes them, so they need not wait
#pragma unroll
    for (int tap = 0; tap < K * K; ++tap) {
        weights[tap] = *reinterpret_cast<const Few*>(kernels + pixel(0, tap, K, channels) + channel);
    }
    await_inputs();

    search += pixel(0, 0, size, channels) + channel;
    float sums[kPatchRows][kPatchColumns][kPatchChannels] = {};
#pragma unroll
    for (int y = 0; y < kPatchRows + K - 1; ++y) {
#pragma unroll
        for (int x = 0; x < kPatchColumns + K - 1; ++x) {
            // Clamped places feed only outputs past the map's edge, which are not stored.
            const unsigned offset = min(top + y, size - 1) * size * channels + min(left + x, size - 1) * channels;
            const Few few = *reinterpret_cast<const Few*>(search + offset);
#pragma unroll
            for (int tap = 0; tap < K * K; ++tap) {
                const int row = y - tap / K, column = x - tap % K;
                if (row < 0 || row >= kPatchRows || column < 0 || column >= kPatchColumns) continue;
#pragma unroll
                for (int c = 0; c < kPatchChannels; ++c) {
                    sums[row][column][c] += float(few.values[c]) * float(weights[tap].values[c]);
                }
            }
        }
    }
    out += pixel(top, left, result, channels) + channel;
#pragma unroll
    for (int i = 0; i < kPatchRows * kPatchColumns; ++i) {
        const int row = i / kPatchColumns, column = i % kPatchColumns;
        Few few;
#pragma unroll
        for (int c = 0; c < kPatchChannels; ++c) few.values[c] = T(sums[row][column][c]);
        if (max(top + row, left + column) < result) *reinterpret_cast<Few*>(out + (row * result + column) * channels) = few;
    }
}

}  // namespace siamfda
