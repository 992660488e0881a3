#include <cuda_runtime.h>

#include "../correlation.cuh"
#include "../softmax_pool.cuh"
#include "launch.h"

namespace siamfda {
namespace {

cudaLaunchConfig_t grid(int blocks, int batch, int threads, cudaStream_t stream) {
    cudaLaunchConfig_t config = {};
    config.gridDim = dim3(blocks, batch), config.blockDim = dim3(threads), config.stream = stream;
    return config;
}

template <typename T>
cudaError_t correlate(const void* search, const void* filters, void* out, int batch, int size, int kernel_size,
                      int channels, cudaStream_t stream) {
    if (channels % Pack<T>::size || (kernel_size != 3 && kernel_size != 5)) return cudaErrorInvalidValue;
    const int result = size - kernel_size + 1;
    const int packs = (channels / Pack<T>::size + kStripPacks - 1) / kStripPacks * kStripPacks;
    const int threads = result * ((result + kStrip - 1) / kStrip) * packs;
    const auto config = grid((threads + kThreads - 1) / kThreads, batch, kThreads, stream);
    return cudaLaunchKernelEx(&config, kernel_size == 3 ? correlation<T, 3> : correlation<T, 5>,
                              static_cast<const T*>(search), static_cast<const T*>(filters), static_cast<T*>(out), size,
                              channels);
}

template <typename T>
cudaError_t pool(const void* t, const float* weight, void* out, int batch, int positions, int channels,
                 cudaStream_t stream) {
    if (channels % Pack<T>::size || channels > kPoolPacks * Pack<T>::size) return cudaErrorInvalidValue;
    const auto config = grid(1, batch, kPoolThreads, stream);
    return cudaLaunchKernelEx(&config, softmax_pool<T>, static_cast<const T*>(t), weight, static_cast<T*>(out),
                              positions, channels);
}

}  // namespace

cudaError_t launch_correlation(bool half, const void* search, const void* filters, void* out, int batch, int size,
                               int kernel_size, int channels, cudaStream_t stream) {
    return (half ? correlate<__half> : correlate<float>)(search, filters, out, batch, size, kernel_size, channels, stream);
}

cudaError_t launch_softmax_pool(bool half, const void* t, const float* weight, void* out, int batch, int positions,
                                int channels, cudaStream_t stream) {
    return (half ? pool<__half> : pool<float>)(t, weight, out, batch, positions, channels, stream);
}

}  // namespace siamfda
