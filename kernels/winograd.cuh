// The two transforms around the products of Winograd's F(4x4, 3x3); graphs/winograd.py makes their matrices.
//
// A map of [N, size, size, C] becomes tiles of [N, along, along, 36, C], and the products go back the same way.
// Launch one thread for each tile and channel.
#pragma once
#include "common.cuh"

namespace siamfda {

constexpr int kTileInputs = 6, kTileOutputs = 4;

// A thread's tile: where it starts in the map, and where its first product is.
struct WinogradTile {
    int row, column, channel;
    size_t products;
    bool exists;

    __device__ WinogradTile(int along, int channels, int dilation) {
        const int index = blockIdx.x * blockDim.x + threadIdx.x, y = index / channels / along,
                  x = index / channels % along;
        row = y / dilation * dilation * kTileOutputs + y % dilation;
        column = x / dilation * dilation * kTileOutputs + x % dilation;
        channel = index % channels;
        products = pixel(y, x, along, kTileInputs * kTileInputs * channels) + channel;
        exists = y < along;
    }
};

// write(i, j, (matrix * values * matrix')[i][j]) for a matrix of [Rows, 6], where values[i][j] is read(i, j).
template <int Rows, typename Read, typename Write>
__device__ void transform(const float* matrix, Read read, Write write) {
    float values[kTileInputs * kTileInputs], halfway[Rows][kTileInputs] = {};
#pragma unroll
    for (int k = 0; k < kTileInputs * kTileInputs; ++k) values[k] = read(k / kTileInputs, k % kTileInputs);
#pragma unroll
    for (int k = 0; k < kTileInputs * kTileInputs; ++k) {
#pragma unroll
        for (int i = 0; i < Rows; ++i)
            halfway[i][k % kTileInputs] += __ldg(matrix + i * kTileInputs + k / kTileInputs) * values[k];
    }
#pragma unroll
    for (int i = 0; i < Rows * Rows; ++i) {
        float sum = 0;
#pragma unroll
        for (int k = 0; k < kTileInputs; ++k) sum += halfway[i / Rows][k] * __ldg(matrix + i % Rows * kTileInputs + k);
        write(i / Rows, i % Rows, sum);
    }
}

template <typename T>
__global__ void winograd_spread(const T* in, const float* matrix, T* out, int size, int channels, int along,
                                int dilation, int padding) {
    await_inputs();
    const WinogradTile tile(along, channels, dilation);
    if (!tile.exists) return;
    const auto read = [&](int i, int j) {
        const int row = tile.row + i * dilation - padding, column = tile.column + j * dilation - padding;
        const float value = in[clamped_pixel(row, column, size, channels) + tile.channel];
        return min(row, column) >= 0 && max(row, column) < size ? value : 0;
    };
    transform<kTileInputs>(matrix, read, [&](int i, int j, float value) {
        out[tile.products + (i * kTileInputs + j) * channels] = value;
    });
}

template <typename T>
__global__ void winograd_collect(const T* in, const float* matrix, T* out, int size, int channels, int along,
                                 int dilation, int rectify) {
    await_inputs();
    const WinogradTile tile(along, channels, dilation);
    if (!tile.exists) return;
    const auto read = [&](int i, int j) { return in[tile.products + (i * kTileInputs + j) * channels]; };
    transform<kTileOutputs>(matrix, read, [&](int i, int j, float value) {
        const int row = tile.row + i * dilation, column = tile.column + j * dilation;
        if (max(row, column) < size)
            out[pixel(row, column, size, channels) + tile.channel] = rectify ? relu(value) : value;
    });
}

}  // namespace siamfda
