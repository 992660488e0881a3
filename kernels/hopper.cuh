// The Hopper instructions that half_convolution.cuh is built from. They need the sm_90a target.
#pragma once
#include "common.cuh"
#ifdef __CUDA_ARCH_FEAT_SM90_ALL

namespace siamfda {

// Addresses in shared memory are 32-bit offsets.
using Shared = unsigned;

// The driver's CUtensorMap: how the copy engine walks a tensor.
struct alignas(64) TensorMap {
    unsigned long long opaque[16];
};

// A phase of a barrier ends when its arrivals, and the bytes that they announced, are all in.
struct Barrier {
    Shared address;

    __device__ void start(int arrivals) const {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(arrivals) : "memory");
    }
    __device__ void arrive() const {
        asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address) : "memory");
    }
    __device__ void announce(int bytes) const {
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address), "r"(bytes) : "memory");
    }
    __device__ void wait(int parity) const {
        asm volatile(
            "{ .reg .pred ended; again: mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1; @!ended bra again; }"
            ::"r"(address), "r"(parity) : "memory");
    }
};

__device__ inline void publish_barriers() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

__device__ inline void prefetch_map(const TensorMap& map) { asm volatile("prefetch.tensormap [%0];" ::"l"(&map)); }

__device__ inline void prefetch_tile(const TensorMap& map, int column, int row) {
    asm volatile("cp.async.bulk.prefetch.tensor.2d.L2.global [%0, {%1, %2}];" ::"l"(&map), "r"(column), "r"(row));
}

__device__ inline void copy_tile(Shared to, const TensorMap& map, Barrier done, int column, int row) {
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%3, %4}], [%2];"
        ::"r"(to), "l"(&map), "r"(done.address), "r"(column), "r"(row) : "memory");
}

// One filter tap's pixels for a run of output positions. The run starts at (x, y) and may cross rows and samples.
__device__ inline void copy_pixels(Shared to, const TensorMap& map, Barrier done, int channel, int x, int y, int sample,
                                   unsigned short tap_x, unsigned short tap_y) {
    asm volatile(
        "cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
        " [%0], [%1, {%3, %4, %5, %6}], [%2], {%7, %8};"
        ::"r"(to), "l"(&map), "r"(done.address), "r"(channel), "r"(x), "r"(y), "r"(sample), "h"(tap_x), "h"(tap_y)
        : "memory");
}

// How wgmma reads rows of 128 swizzled bytes, in groups of eight that lie 1,024 bytes apart.
__device__ inline unsigned long long matrix(Shared address) {
    return (address >> 4 & 0x3fff) | 1ull << 16 | 64ull << 32 | 1ull << 62;
}

#define SUMS4(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define SUMS16(i) SUMS4(i), SUMS4(i + 4), SUMS4(i + 8), SUMS4(i + 12)
#define LIST16 "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15"
#define LIST32 LIST16 ",%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"
#define LIST64 LIST32 ",%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47" \
                      ",%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
#define WGMMA(columns, list, matrices, ...)                                                           \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #columns "k16.f32.f16.f16 {" list "}, " matrices \
                 ", 1, 1, 1, 0, 0;"                                                                   \
                 : __VA_ARGS__                                                                        \
                 : "l"(matrix(left)), "l"(matrix(right)))

// Starts sums[64, Columns] += left[64, 16] * right[Columns, 16]'. The four warps of a warpgroup call it together.
template <int Columns>
__device__ void multiply(float* sums, Shared left, Shared right) {
    if constexpr (Columns == 32) WGMMA(32, LIST16, "%16, %17", SUMS16(0));
    if constexpr (Columns == 64) WGMMA(64, LIST32, "%32, %33", SUMS16(0), SUMS16(16));
    if constexpr (Columns >= 128) WGMMA(128, LIST64, "%64, %65", SUMS16(0), SUMS16(16), SUMS16(32), SUMS16(48));
    if constexpr (Columns > 128) multiply<Columns - 128>(sums + 64, left, right + 128 * 128);
}

__device__ inline void open_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void close_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int Pending>
__device__ void await_products() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

// Keeps the compiler from moving a use of the sums across a start of, or a wait for, their products.
template <int Count>
__device__ void pin(float (&sums)[Count]) {
#pragma unroll
    for (int i = 0; i < Count; ++i) asm volatile("" : "+f"(sums[i])::"memory");
}

}  // namespace siamfda
#endif
