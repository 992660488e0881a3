// Cuts each sample's window from its frame and resizes it bilinearly, as cv2.resize does.
//
// The windows are read from device memory, so one CUDA graph serves every frame. Launch one thread a pixel.
#pragma once
#include "common.cuh"

namespace siamfda {

// Mirrored by WINDOW in gpu/launches.py. Strides are in bytes; grey has a channel stride of 0.
struct Window {
    const unsigned char* pixels;
    long long row_stride, pixel_stride, channel_stride;
    int width, height, left, top, side;
    int fill[3];
};

template <typename T>
struct alignas(4 * sizeof(T)) Pixel {
    T values[4];
};

// The two frame pixels that an output pixel lies between, and the second one's share.
struct Between {
    int first, second;
    float share;
};

__device__ inline Between between(int index, int size, int start, int side) {
    // In whole numbers, since a float would lose the fraction in a large window.
    const int scaled = max((2 * index + 1) * side - size, 0), first = scaled / (2 * size);
    return {start + first, start + min(first + 1, side - 1), float(scaled % (2 * size)) / (2 * size)};
}

__device__ inline float sample(const Window& window, int y, int x, int channel) {
    if (x < 0 || y < 0 || x >= window.width || y >= window.height) return window.fill[channel];
    return window.pixels[y * window.row_stride + x * window.pixel_stride + channel * window.channel_stride];
}

// Writes [N, 3, size, size] if Planar, and else [N, size, size, 4] with a fourth channel of zeros.
template <typename T, bool Planar>
__global__ void crop(const Window* windows, T* out, int size) {
    await_inputs();
    const int index = blockIdx.x * blockDim.x + threadIdx.x, area = size * size;
    if (index >= area) return;
    const Window window = windows[blockIdx.y];
    const Between x = between(index % size, size, window.left, window.side);
    const Between y = between(index / size, size, window.top, window.side);
    Pixel<T> result;
    result.values[3] = T(0.f);
#pragma unroll
    for (int c = 0; c < 3; ++c) {
        const float upper = sample(window, y.first, x.first, c) * (1 - x.share) + sample(window, y.first, x.second, c) * x.share;
        const float lower = sample(window, y.second, x.first, c) * (1 - x.share) + sample(window, y.second, x.second, c) * x.share;
        result.values[c] = T(rintf(upper * (1 - y.share) + lower * y.share));
        if (Planar) out[(size_t(blockIdx.y) * 3 + c) * area + index] = result.values[c];
    }
    if (!Planar) reinterpret_cast<Pixel<T>*>(out)[size_t(blockIdx.y) * area + index] = result;
}

}  // namespace siamfda
