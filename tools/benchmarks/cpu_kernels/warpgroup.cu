// A product of f16 on wgmma, for sm_90a. Each block is one warpgroup, and sums one tile of C in f32.

constexpr unsigned kTile = 64;  // so a row of a tile is 128 bytes, the width of the swizzle
constexpr unsigned kThreads = 128;
constexpr unsigned kPiecesOfRow = 8;  // of 16 bytes

// Both factors run along the sum in memory.
static __device__ void stage(uint4* tile, const uint4* matrix, unsigned firstRow, unsigned start, unsigned side) {
  for (unsigned piece = threadIdx.x; piece < kTile * kPiecesOfRow; piece += kThreads) {
    const unsigned row = piece / kPiecesOfRow;
    tile[piece ^ row % 8] = matrix[((firstRow + row) * side + start) / 8 + piece % kPiecesOfRow];
  }
}

static __device__ unsigned long long descriptorOf(const uint4* first) {
  constexpr unsigned long long kSwizzleOf128Bytes = 1ULL << 62;
  constexpr unsigned long long kStrideOf8Rows = 8ULL * kPiecesOfRow << 32;
  return kSwizzleOf128Bytes | kStrideOf8Rows | __cvta_generic_to_shared(first) / sizeof(uint4);
}

#define FOUR_SUMS(at) "+f"(sums[at]), "+f"(sums[(at) + 1]), "+f"(sums[(at) + 2]), "+f"(sums[(at) + 3])
#define SIXTEEN_SUMS(at) FOUR_SUMS(at), FOUR_SUMS((at) + 4), FOUR_SUMS((at) + 8), FOUR_SUMS((at) + 12)

extern "C" __global__ void wgmma(const uint4* a, const uint4* b, float2* c, unsigned side) {
  __shared__ alignas(1024) uint4 left[kTile * kPiecesOfRow];
  __shared__ alignas(1024) uint4 right[kTile * kPiecesOfRow];
  float sums[kTile * kTile / kThreads] = {};
  for (unsigned start = 0; start < side; start += kTile) {
    stage(left, a, blockIdx.y * kTile, start, side);
    stage(right, b, blockIdx.x * kTile, start, side);
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncthreads();
    asm volatile("wgmma.fence.sync.aligned;" : SIXTEEN_SUMS(0), SIXTEEN_SUMS(16));
    for (unsigned piece = 0; piece < kPiecesOfRow; piece += 2) {
      asm volatile(
          "wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, "
          "%13, %14, %15, %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31}, "
          "%32, %33, 1, 1, 1, 0, 0;"
          : SIXTEEN_SUMS(0), SIXTEEN_SUMS(16)
          : "l"(descriptorOf(left + piece)), "l"(descriptorOf(right + piece)));
    }
    asm volatile("wgmma.commit_group.sync.aligned;");
    asm volatile("wgmma.wait_group.sync.aligned 0;" : SIXTEEN_SUMS(0), SIXTEEN_SUMS(16)::"memory");
    __syncthreads();
  }
#pragma unroll
  for (unsigned pair = 0; pair < kTile * kTile / kThreads / 2; ++pair) {
    const unsigned row = blockIdx.y * kTile + threadIdx.x / 32 * 16 + pair % 2 * 8 + threadIdx.x % 32 / 4;
    const unsigned column = blockIdx.x * kTile + pair / 2 * 8 + threadIdx.x % 4 * 2;
    c[(row * side + column) / 2] = {sums[2 * pair], sums[2 * pair + 1]};
  }
}
