// From Hopper on, the blocks along a grid's z form a cluster and can read each other's shared memory.
// Before it, a cluster is one block.
#pragma once

namespace siamfda {

#if __CUDA_ARCH__ >= 900

// A barrier after which the cluster's threads see what each other wrote.
__device__ inline void cluster_sync() { asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory"); }

// Keeps a block's shared memory alive while others may be reading it.
__device__ inline void cluster_leave() {
    asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}

// The same place in the shared memory of another block.
template <typename T>
__device__ const T* in_block(const T* own, int rank) {
    asm("mapa.u64 %0, %0, %1;" : "+l"(own) : "r"(rank));
    return own;
}

#else

__device__ inline void cluster_sync() { __syncthreads(); }
__device__ inline void cluster_leave() {}

template <typename T>
__device__ const T* in_block(const T* own, int) {
    return own;
}

#endif

}  // namespace siamfda
