// Tensors are channels last, with channels a multiple of a pack. T is float or __half; sums are float.
#pragma once
#include <cuda_fp16.h>

namespace siamfda {

constexpr int kThreads = 128;  // of a block, in the kernels that have no number of their own

// From Hopper on, a kernel starts while the one before it still runs, which hides its launch. It must call this
// before it touches an activation. No such pointer is __restrict__, since its loads could then move above the call.
__device__ inline void await_inputs() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

// Sixteen bytes of neighbouring channels: the widest load that a thread can make.
template <typename T>
struct alignas(16) Pack {
    static constexpr int size = 16 / sizeof(T);
    T values[size];
};

template <typename T>
struct Floats {
    float values[Pack<T>::size];
    __device__ float& operator[](int index) { return values[index]; }
};

template <typename T>
__device__ Floats<T> load(const T* source) {
    const Pack<T> pack = *reinterpret_cast<const Pack<T>*>(source);
    Floats<T> result;
#pragma unroll
    for (int i = 0; i < Pack<T>::size; ++i) result[i] = float(pack.values[i]);
    return result;
}

template <typename T>
__device__ void store(T* destination, Floats<T> values) {
    Pack<T> pack;
#pragma unroll
    for (int i = 0; i < Pack<T>::size; ++i) pack.values[i] = T(values[i]);
    *reinterpret_cast<Pack<T>*>(destination) = pack;
}

// A thread's place among one sample's [rows, columns, packs]. Neighbouring threads take neighbouring
// packs, so a warp's loads are contiguous. The grid's y is the sample.
struct Place {
    int row, column, channel;
};

template <typename T>
__device__ Place place(int columns, int channels) {
    const int index = blockIdx.x * blockDim.x + threadIdx.x, packs = channels / Pack<T>::size;
    return {index / packs / columns, index / packs % columns, index % packs * Pack<T>::size};
}

// The offset of a pixel of this block's sample in [N, size, size, channels].
__device__ inline size_t pixel(int row, int column, int size, int channels) {
    return ((size_t(blockIdx.y) * size + row) * size + column) * channels;
}

// That of the nearest pixel in the map. Loads from it need no branch, which would make each wait for the last.
__device__ inline size_t clamped_pixel(int row, int column, int size, int channels) {
    return pixel(min(max(row, 0), size - 1), min(max(column, 0), size - 1), size, channels);
}

// Sums each value over the threads that lie `stride` apart in each run of `lanes`. Both are powers of two up to
// 32, and the whole warp must call it.
template <int Count>
__device__ void lane_sums(float (&values)[Count], int stride, int lanes) {
    for (int distance = lanes / 2; distance >= stride; distance /= 2) {
#pragma unroll
        for (int i = 0; i < Count; ++i) values[i] += __shfl_xor_sync(~0u, values[i], distance);
    }
}

// Unlike fmaxf, this keeps a NaN, so that an overflow cannot pass for a result.
__device__ inline float relu(float value) { return value < 0 ? 0 : value; }

// What follows a convolution's sum.
template <typename T>
__device__ Floats<T> finish(Floats<T> sums, Floats<T> bias, Floats<T> residual, bool rectify) {
#pragma unroll
    for (int c = 0; c < Pack<T>::size; ++c) {
        sums[c] += bias[c] + residual[c];
        if (rectify) sums[c] = relu(sums[c]);
    }
    return sums;
}

}  // namespace siamfda
