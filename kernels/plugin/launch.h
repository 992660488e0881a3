// Host entry points of the two fused operations. Tensors are channels last; `half` picks FP16 over FP32.
#pragma once
#include <cuda_runtime_api.h>

namespace siamfda {

cudaError_t launch_correlation(bool half, const void* search, const void* filters, void* out, int batch, int size,
                               int kernel_size, int channels, cudaStream_t stream);

cudaError_t launch_softmax_pool(bool half, const void* t, const float* weight, void* out, int batch, int positions,
                                int channels, cudaStream_t stream);

}  // namespace siamfda
