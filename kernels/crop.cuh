// Cuts each sample's window from its frame and resizes it bilinearly, as the host's crop does.
//
// The windows are read from device memory, so one CUDA graph serves every frame. Launch one thread a pixel.
#pragma once
#include "common.cuh"

namespace siamfda {

// One channel of a part of a frame. These three are mirrored in backends/pipeline/uploads.py.
struct Plane {
    const unsigned char* pixels;
    long long row_stride, pixel_stride;  // in bytes
    int width, height;
    int first_x, first_y;  // where the part starts in the whole plane
    int step_x, step_y;  // frame pixels to one of the plane's
};

struct Picture {
    Plane planes[3];
    float to_bgr[3][4];
    int exact, unused;  // whether to follow cv2.resize, which never reads past the window's edge
};

struct Window {
    Picture picture;
    int left, top, side;
    float fill[3];  // for each plane
};

static_assert(sizeof(Plane) == 48 && sizeof(Picture) == 200 && sizeof(Window) == 224, "as the host packs them");

template <typename T>
struct alignas(4 * sizeof(T)) Pixel {
    T values[4];
};

// The two plane pixels that an output pixel lies between, and the second one's share.
struct Between {
    int first, second;
    float share;
};

__device__ inline Between between(int index, int size, int start, int side, int step, bool exact) {
    // In whole numbers, since a float would lose the fraction in a large window.
    const int unit = 2 * size * step, scaled = (2 * index + 1) * side + 2 * size * start - size * step;
    const int rest = (scaled % unit + unit) % unit, first = (scaled - rest) / unit;
    const float share = float(rest) / unit;
    return exact ? Between{max(first, start), min(first + 1, start + side - 1), share}
                 : Between{first, first + 1, share};
}

__device__ inline float sample(const Plane& plane, int y, int x, float fill) {
    x -= plane.first_x, y -= plane.first_y;
    if (x < 0 || y < 0 || x >= plane.width || y >= plane.height) return fill;
    return plane.pixels[y * plane.row_stride + x * plane.pixel_stride];
}

// Writes [N, 3, size, size] if Planar, and else [N, size, size, 4] with a fourth channel of zeros.
template <typename T, bool Planar>
__global__ void crop(const Window* windows, T* out, int size) {
    await_inputs();
    const int index = blockIdx.x * blockDim.x + threadIdx.x, area = size * size;
    if (index >= area) return;
    const Window& window = windows[blockIdx.y];
    const Picture& picture = window.picture;
    float levels[3];
    Between x, y;
#pragma unroll
    for (int c = 0; c < 3; ++c) {
        const Plane plane = picture.planes[c];
        if (c == 0 || (c == 1 && !picture.exact)) {  // only chroma has steps of its own
            x = between(index % size, size, window.left, window.side, plane.step_x, picture.exact);
            y = between(index / size, size, window.top, window.side, plane.step_y, picture.exact);
        }
        const auto along = [&](int row) {
            return sample(plane, row, x.first, window.fill[c]) * (1 - x.share) +
                   sample(plane, row, x.second, window.fill[c]) * x.share;
        };
        levels[c] = rintf(along(y.first) * (1 - y.share) + along(y.second) * y.share);
    }
    Pixel<T> result;
    result.values[3] = T(0.f);
#pragma unroll
    for (int c = 0; c < 3; ++c) {
        const float* mix = picture.to_bgr[c];
        result.values[c] =
            T(fminf(fmaxf(rintf(mix[0] * levels[0] + mix[1] * levels[1] + mix[2] * levels[2] + mix[3]), 0), 255));
    }
#pragma unroll
    for (int c = 0; c < 3 && Planar; ++c) out[(size_t(blockIdx.y) * 3 + c) * area + index] = result.values[c];
    if (!Planar) reinterpret_cast<Pixel<T>*>(out)[size_t(blockIdx.y) * area + index] = result;
}

}  // namespace siamfda
