// out[n, o] = activation(weight[o, :] . x[n, :] + bias[o]): SE's two small layers. Launch one warp an output.
#pragma once
#include "common.cuh"

namespace siamfda {

enum Activation { kNone, kRelu, kSigmoid };

template <typename T>
__global__ void linear(const T* x, const float* weight, const float* bias, T* out, int inputs, int outputs,
                       int activation) {
    await_inputs();
    const int output = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
    float sum = 0;
    for (int input = lane; input < inputs && output < outputs; input += 32) {
        sum += weight[output * inputs + input] * float(x[size_t(blockIdx.y) * inputs + input]);
    }
    sum = lane_sum(sum, 32);
    if (lane != 0 || output >= outputs) return;
    sum += bias[output];
    if (activation == kRelu) sum = relu(sum);
    if (activation == kSigmoid) sum = 1 / (1 + expf(-sum));
    out[size_t(blockIdx.y) * outputs + output] = T(sum);
}

}  // namespace siamfda
