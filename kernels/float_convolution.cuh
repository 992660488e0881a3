// An FP32 convolution with its bias, residual and ReLU, as a matrix product without tensor cores.
//
// It is for Winograd's products above all: cuDNN is slow at their many channels-last groups.
// A block makes kFloatRows positions by Columns outputs, eight by eight a thread, so it has Columns threads.
// Channels of a group must be a multiple of kDepth, and its outputs a multiple of Columns.
#pragma once
#include "common.cuh"

namespace siamfda {

constexpr int kFloatRows = 64, kDepth = 16;  // kDepth channels of one tap make a step

// One step of an operand, channel by channel. Each four channels shuffle the rows, so that stores do not conflict.
template <int Rows>
struct alignas(16) Panel {
    float values[kDepth][Rows];

    __device__ void put(int row, int channel, Floats<float> four) {
#pragma unroll
        for (int c = 0; c < 4; ++c) values[channel + c][row ^ 2 * channel] = four[c];
    }
    __device__ Floats<float> four_rows(int row, int channel) const {
        return load(&values[channel][row ^ channel / 4 * 8]);
    }
};

template <int Columns>
__global__ void __launch_bounds__(Columns)
    float_convolution(const float* x, const float* weight, const float* bias, const float* residual, float* out,
                      int size, int channels, int outputs, int kernel, int group_channels, int stride, int padding,
                      int dilation, int result, int rectify) {
    await_inputs();
    __shared__ Panel<kFloatRows> pixels[2];
    __shared__ Panel<Columns> filters[2];
    const int first_output = blockIdx.x % (outputs / Columns) * Columns;
    const int first_position = blockIdx.x / (outputs / Columns) * kFloatRows;
    const int depth = kernel * kernel * group_channels;

    // To load a step, each four threads take a row, in as many passes as the panel needs.
    constexpr int pass_rows = Columns / 4, passes = kFloatRows / pass_rows;
    const int load_row = threadIdx.x / 4, load_channel = threadIdx.x % 4 * 4;
    x += pixel(0, 0, size, channels) + first_output / (outputs / (channels / group_channels)) * group_channels +
         load_channel;
    weight += size_t(first_output + load_row) * depth + load_channel;
    int offsets[passes], tap = 0, channel = 0;  // of the rows' pixels under the tap; negative for padding
    Floats<float> next_pixels[passes], next_filters[4];
    const auto fetch = [&] {
        if (channel == 0) {
#pragma unroll
            for (int pass = 0; pass < passes; ++pass) {
                const int position = first_position + load_row + pass * pass_rows;
                const int row = position / result * stride - padding + tap / kernel * dilation;
                const int column = position % result * stride - padding + tap % kernel * dilation;
                const bool inside = min(row, column) >= 0 && max(row, column) < size;
                offsets[pass] = inside ? (row * size + column) * channels : -1;
            }
        }
#pragma unroll
        for (int pass = 0; pass < passes; ++pass) {
            next_pixels[pass] = offsets[pass] < 0 ? Floats<float>{} : load(x + offsets[pass] + channel);
        }
#pragma unroll
        for (int pass = 0; pass < 4; ++pass) next_filters[pass] = load(weight + pass * pass_rows * depth);
        weight += kDepth;
        if ((channel += kDepth) == group_channels) channel = 0, ++tap;
    };

    // A thread's rows and columns are two runs of four, half a tile apart, so that a warp's reads are dense.
    const int row = threadIdx.x % 8 * 4, column = threadIdx.x / 8 * 4;
    Floats<float> sums[8][2] = {};
    fetch();
    for (int done = 0, side = 0; done < depth; done += kDepth, side ^= 1) {
#pragma unroll
        for (int pass = 0; pass < passes; ++pass)
            pixels[side].put(load_row + pass * pass_rows, load_channel, next_pixels[pass]);
#pragma unroll
        for (int pass = 0; pass < 4; ++pass)
            filters[side].put(load_row + pass * pass_rows, load_channel, next_filters[pass]);
        __syncthreads();
        if (done + kDepth < depth) fetch();
#pragma unroll
        for (int c = 0; c < kDepth; ++c) {
            Floats<float> left[2] = {pixels[side].four_rows(row, c), pixels[side].four_rows(row + kFloatRows / 2, c)};
            Floats<float> right[2] = {filters[side].four_rows(column, c),
                                      filters[side].four_rows(column + Columns / 2, c)};
#pragma unroll
            for (int i = 0; i < 8; ++i) {
#pragma unroll
                for (int j = 0; j < 8; ++j) sums[i][j / 4][j % 4] += left[i / 4][i % 4] * right[j / 4][j % 4];
            }
        }
    }

#pragma unroll
    for (int i = 0; i < 16; ++i) {
        const int position = first_position + row + i / 8 * (kFloatRows / 2) + i / 2 % 4;
        const int output = first_output + column + i % 2 * (Columns / 2);
        if (position >= result * result) continue;
        const size_t index = pixel(0, position, result, outputs) + output;
        store(out + index, finish(sums[i / 2][i % 2], load(bias + output),
                                  residual ? load(residual + index) : Floats<float>{}, rectify));
    }
}

}  // namespace siamfda
