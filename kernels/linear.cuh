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
    weight += min(output, outputs - 1) * inputs;
    float sums[1] = {lane == 0 ? bias[min(output, outputs - 1)] : 0};
#pragma unroll 12
    for (int input = lane; input < inputs; input += 32)
        sums[0] += weight[input] * float(x[size_t(blockIdx.y) * inputs + input]);
    lane_sums(sums, 1, 32);
    if (lane != 0 || output >= outputs) return;
    float sum = sums[0];
    if (activation == kRelu) sum = relu(sum);
    if (activation == kSigmoid) sum = 1 / (1 + expf(-sum));
    out[size_t(blockIdx.y) * outputs + output] = T(sum);
}

}  // namespace siamfda
