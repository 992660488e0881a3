// An FP16 convolution with its bias, residual and ReLU, as a matrix product on Hopper's tensor cores.
//
// One sample has too few outputs to fill the GPU, and a layer lasts about as long as its launch. So a cluster
// of Split blocks shares each tile's sum, and a block fetches its weights while the layer before still runs.
//
// A block makes Rows positions by Columns outputs. Its last warp copies, 64 channels of one tap a step, into
// a ring of stages; each warpgroup before it multiplies 64 of the rows. The grid is columns, rows, Split.
#pragma once
#include "cluster.cuh"
#include "hopper.cuh"
#ifdef __CUDA_ARCH_FEAT_SM90_ALL

namespace siamfda {

constexpr int kStepChannels = 64, kStepBytes = 128;  // of one row
constexpr int kTilePadding = 8;  // floats after each row of the tile of sums
constexpr int kSwizzleBytes = 1024;  // the alignment of a stage; as much again holds the barriers
constexpr int kPrefetchSteps = 48;  // further ahead, weights would push activations out of L2

// Mirrored by `HalfConvolution.enqueue` in gpu/own_convolutions.py.
struct Problem {
    int positions;  // of the whole batch's output
    int result, outputs, group_outputs, group_channels, kernel, stride, padding, dilation, rectify, stages;
};

template <int Rows, int Columns>
struct Ring {
    static constexpr int stage_bytes = (Rows + Columns) * kStepBytes;
    Shared start;
    int stages, stage = 0, parity = 0;

    __device__ Shared pixels() const { return start + stage * stage_bytes; }
    __device__ Shared weights() const { return pixels() + Rows * kStepBytes; }
    __device__ Barrier filled() const { return {start - kSwizzleBytes + 16 * stage}; }
    __device__ Barrier emptied() const { return {filled().address + 8}; }
    __device__ void advance() {
        if (++stage == stages) stage = 0, parity ^= 1;
    }
};

// A step's place in the filter, which is [tap_y, tap_x, channel].
struct Step {
    int tap_y, tap_x, channel;

    __device__ int column(const Problem& p) const { return (tap_y * p.kernel + tap_x) * p.group_channels + channel; }
    __device__ void advance(const Problem& p) {
        if ((channel += kStepChannels) < p.group_channels) return;
        channel = 0;
        if (++tap_x == p.kernel) tap_x = 0, ++tap_y;
    }
};

template <int Rows, int Columns>
__device__ void feed(Ring<Rows, Columns> ring, const TensorMap& pixels, const TensorMap& weights, const Problem& p,
                     Step step, int steps) {
    const int position = blockIdx.y * Rows, output = blockIdx.x * Columns, line = position / p.result;
    const int x = position % p.result * p.stride - p.padding, y = line % p.result * p.stride - p.padding;
    const int sample = line / p.result, first_channel = output / p.group_outputs * p.group_channels;
    const auto copy_weights = [&](const Ring<Rows, Columns>& at, Step which) {
        at.filled().announce(at.stage_bytes);
        copy_tile(at.weights(), weights, at.filled(), which.column(p), output);
    };

    Ring<Rows, Columns> early = ring;
    Step ahead = step;
    // The blocks of a column need the same weights, so they take turns to ask for those beyond the ring.
    for (int i = 0, turn = ring.stages + blockIdx.y; i < min(steps, kPrefetchSteps); ++i, ahead.advance(p)) {
        if (i < ring.stages) copy_weights(early, ahead), early.advance();
        if (i == turn) prefetch_tile(weights, ahead.column(p), output), turn += gridDim.y;
    }
    await_inputs();
    for (int i = 0; i < steps; ++i, step.advance(p), ring.advance()) {
        if (i >= ring.stages) ring.emptied().wait(ring.parity ^ 1), copy_weights(ring, step);
        // Past a layer's last channel the copy gives zeros, which cancel the next tap's weights.
        copy_pixels(ring.pixels(), pixels, ring.filled(), first_channel + step.channel, x, y, sample,
                    step.tap_x * p.dilation, step.tap_y * p.dilation);
    }
}

template <int Rows, int Columns>
__device__ void accumulate(Ring<Rows, Columns> ring, int steps, float (&sums)[Columns / 2]) {
    const int own_rows = threadIdx.x / 128 * 64 * kStepBytes;
    Barrier previous = ring.emptied();
    pin(sums);
    for (int i = 0; i < steps; ++i, previous = ring.emptied(), ring.advance()) {
        ring.filled().wait(ring.parity);
        open_products();
#pragma unroll
        for (int k = 0; k < kStepBytes; k += 32)
            multiply<Columns>(sums, ring.pixels() + own_rows + k, ring.weights() + k);
        close_products();
        await_products<1>();
        if (i > 0 && threadIdx.x % 32 == 0) previous.arrive();
    }
    await_products<0>();
    pin(sums);
}

// The sums on their way out, over the ring. The halves of each pack of eight lie apart, so no banks conflict.
template <int Columns>
struct Tile {
    static constexpr int pitch = Columns + kTilePadding, second_half = Columns / 2 + 4;
    float* values;

    __device__ void write(const float (&sums)[Columns / 2]) const {
        const int lane = threadIdx.x % 32, row = threadIdx.x / 32 * 16 + lane / 4;
        float* own = values + row * pitch + lane % 4 / 2 * second_half + lane % 2 * 2;
#pragma unroll
        for (int i = 0; i < Columns / 2; i += 2) {
            *reinterpret_cast<float2*>(own + i % 4 * 4 * pitch + i / 4 * 4) = make_float2(sums[i], sums[i + 1]);
        }
    }

    template <int Split>
    __device__ Floats<__half> total(int row, int pack) const {
        Floats<__half> sums = {};
#pragma unroll
        for (int part = 0; part < 2 * Split; ++part) {
            const float* half = values + row * pitch + part % 2 * second_half + pack * 4;
            Floats<float> four = load(Split > 1 ? in_block(half, part / 2) : half);
#pragma unroll
            for (int c = 0; c < 4; ++c) sums[part % 2 * 4 + c] += four[c];
        }
        return sums;
    }
};

template <int Rows, int Columns, int Split>
__global__ void __launch_bounds__(2 * Rows + 32, Columns > 128 ? 1 : 2)
    half_convolution(const __grid_constant__ TensorMap pixels, const __grid_constant__ TensorMap weights,
                     const __half* bias, const __half* residual, __half* out, const Problem p) {
    extern __shared__ char memory[];
    const Shared base = Shared(__cvta_generic_to_shared(memory));
    const Ring<Rows, Columns> ring{(base + 2 * kSwizzleBytes - 1) / kSwizzleBytes * kSwizzleBytes, p.stages};
    const Tile<Columns> tile{reinterpret_cast<float*>(memory + (ring.start - base))};
    constexpr int workers = 2 * Rows;
    const bool works = threadIdx.x < workers;

    if (threadIdx.x == workers) prefetch_map(pixels), prefetch_map(weights);
    if (threadIdx.x < p.stages) {
        Ring<Rows, Columns> own = ring;
        own.stage = threadIdx.x;
        own.filled().start(1), own.emptied().start(workers / 32), publish_barriers();
    }
    __syncthreads();

    const int tap_steps = (p.group_channels + kStepChannels - 1) / kStepChannels;
    const int all_steps = p.kernel * p.kernel * tap_steps, first = all_steps * blockIdx.z / Split;
    const int steps = all_steps * (blockIdx.z + 1) / Split - first, tap = first / tap_steps;

    // In the end each block of the cluster finishes its share of the rows, one pack a thread in each pass.
    constexpr int packs = Columns / 8, share = Rows / Split, pass_rows = workers / packs;
    constexpr int passes = (share + pass_rows - 1) / pass_rows;
    const int pack = threadIdx.x % packs, output = blockIdx.x * Columns + 8 * pack;
    const int row = blockIdx.z * share + threadIdx.x / packs, position = blockIdx.y * Rows + row;
    const int rows_left =
        works && output < p.outputs ? min(share - int(threadIdx.x / packs), p.positions - position) : 0;
    const size_t index = size_t(position) * p.outputs + output, pass_stride = size_t(pass_rows) * p.outputs;

    float sums[Columns / 2] = {};
    uint4 shift = {}, skipped[passes] = {};
    const auto fetch_residual = [&] {
#pragma unroll
        for (int pass = 0; pass < passes; ++pass) {
            if (residual && pass * pass_rows < rows_left) {
                skipped[pass] = *reinterpret_cast<const uint4*>(residual + index + pass * pass_stride);
            }
        }
    };
    constexpr bool registers_to_spare = passes <= 4;
    if (works) {
        if (rows_left > 0) shift = *reinterpret_cast<const uint4*>(bias + output);
        await_inputs();
        if (registers_to_spare) fetch_residual();
        accumulate(ring, steps, sums);
    } else if (threadIdx.x == workers) {
        feed(ring, pixels, weights, p, {tap / p.kernel, tap % p.kernel, first % tap_steps * kStepChannels}, steps);
    }
    __syncthreads();
    if (works) tile.write(sums);
    if (!registers_to_spare) fetch_residual();
    Split > 1 ? cluster_sync() : __syncthreads();

    Floats<__half> shifts = load(reinterpret_cast<const __half*>(&shift));
#pragma unroll
    for (int pass = 0; pass < passes; ++pass) {
        if (pass * pass_rows >= rows_left) break;
        Floats<__half> values = tile.template total<Split>(row + pass * pass_rows, pack);
        Floats<__half> skips = load(reinterpret_cast<const __half*>(&skipped[pass]));
        store(out + index + pass * pass_stride, finish(values, shifts, skips, p.rectify));
    }
    if (Split > 1) cluster_leave();
}

}  // namespace siamfda
#endif
