#include "../correlation.cuh"
#include "../softmax_pool.cuh"
#include "launch.h"

namespace siamfda {
namespace {

constexpr int kThreads = 128;

template <typename T>
cudaError_t correlate(const void* search, const void* kernels, void* out, int batch, int size, int kernel_size,
                      int channels, cudaStream_t stream) {
    if (channels % Pack<T>::size || (kernel_size != 3 && kernel_size != 5)) return cudaErrorInvalidValue;
    const int result = size - kernel_size + 1;
    const int packs = (channels / Pack<T>::size + kStripPacks - 1) / kStripPacks * kStripPacks;
    const int threads = result * ((result + kStrip - 1) / kStrip) * packs;
    const auto kernel = kernel_size == 3 ? correlation<T, 3> : correlation<T, 5>;
    kernel<<<dim3((threads + kThreads - 1) / kThreads, batch), kThreads, 0, stream>>>(
        static_cast<const T*>(search), static_cast<const T*>(kernels), static_cast<T*>(out), size, channels);
    return cudaGetLastError();
}

template <typename T>
cudaError_t pool(const void* t, const float* weight, void* out, int batch, int positions, int channels,
                 cudaStream_t stream) {
    if (channels % Pack<T>::size || channels > 32 * Pack<T>::size) return cudaErrorInvalidValue;
    softmax_pool<T><<<dim3(1, batch), kPoolThreads, 0, stream>>>(static_cast<const T*>(t), weight,
                                                                 static_cast<T*>(out), positions, channels);
    return cudaGetLastError();
}

}  // namespace

cudaError_t launch_correlation(bool half, const void* search, const void* kernels, void* out, int batch, int size,
                               int kernel_size, int channels, cudaStream_t stream) {
    return (half ? correlate<__half> : correlate<float>)(search, kernels, out, batch, size, kernel_size, channels, stream);
}

cudaError_t launch_softmax_pool(bool half, const void* t, const float* weight, void* out, int batch, int positions,
                                int channels, cudaStream_t stream) {
    return (half ? pool<__half> : pool<float>)(t, weight, out, batch, positions, channels, stream);
}

}  // namespace siamfda
