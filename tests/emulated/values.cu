// `values [fixed]`: kernels that meet undefined values, or leave their bounds. Without that word each statement
// that ends in the name of a kind of finding is a bug of that kind. All else is correct either way.
#include <cooperative_groups.h>
#include <cuda_fp16.h>
#include <cuda_pipeline.h>
#include <mma.h>

#include <map>
#include <string>

#include "kernels/gallery/hopper/hopper.cuh"
#include "kernels/nvtx_pool.h"

struct Arguments {
  int* given;  // 0, 1, 2 and so on
  int* fresh;
  int* out;
  bool fixed;
};

bool isFixed = false;

template <class T = int>
T* freshMemory(int count = kCount) {
  T* memory = nullptr;
  check(cudaMalloc(&memory, count * sizeof(T)));
  return memory;
}

void download(const void* from, std::size_t bytes = kBytes) {
  std::vector<char> host(bytes);
  check(cudaMemcpy(host.data(), from, bytes, cudaMemcpyDeviceToHost));
}

void run(void (*kernel)(Arguments), int threads = 32, int blocks = 1, int sharedBytes = 0) {
  const Arguments arguments{countingInts(), freshMemory(), deviceInts(), isFixed};
  kernel<<<blocks, threads, sharedBytes>>>(arguments);
  download(arguments.out);
}

// So that the compiler keeps what a test is about.
__device__ __forceinline__ unsigned opaque(unsigned value) {
  asm volatile("" : "+r"(value));
  return value;
}

// Registers

__global__ void masks(Arguments a) {
  const unsigned garbage = a.fresh[threadIdx.x];  // uninitialised
  const unsigned low = opaque(garbage << 16) | threadIdx.x;
  unsigned field = 0;
  asm("bfi.b32 %0, %1, %2, 8, 8;" : "=r"(field) : "r"(garbage), "r"(threadIdx.x));
  a.out[threadIdx.x] = (garbage & opaque(0)) + (garbage | opaque(~0U)) + garbage * opaque(0) + (opaque(low) & 0xffff) +
                       (opaque(opaque(low) + 7) & 255) + (opaque(field) >> 16) +
                       __byte_perm(garbage, 5, opaque(0x4444)) + (opaque(low | 1) == 0) +
                       (opaque(garbage >> 24) < opaque(256)) + (opaque(field) & opaque(a.fixed ? 0xff : 0x1ff));
}

__global__ void selects(Arguments a) {
  const int garbage = a.fresh[threadIdx.x];  // uninitialised
  int chosen = 0;
  asm("{ .reg .pred p, q; setp.ne.s32 p, %2, 0; setp.gt.s32 q, %1, 3; and.pred q, q, p; selp.s32 %0, 1, 2, q;"
      "@p add.s32 %0, %0, %1; }"
      : "=&r"(chosen)
      : "r"(garbage), "r"(a.fixed ? 0 : a.given[threadIdx.x] / 31));
  a.out[threadIdx.x] = chosen;
}

__global__ void halves(Arguments a) {
  const float garbage = __int_as_float(a.fresh[threadIdx.x]);  // uninitialised
  const __half2 pair = __floats2half2_rn(1.F, garbage);
  const __half2 square = __hfma2(pair, pair, pair);
  a.out[threadIdx.x] = __half2int_rn(a.fixed ? square.x : square.y);
}

__global__ void timesZero(Arguments a) {
  const float old = __int_as_float(a.fresh[threadIdx.x]);  // uninitialised
  const float beta = static_cast<float>(a.given[0]);
  a.out[threadIdx.x] = __float_as_int(a.fixed ? 1.F : 1.F + beta * old);
}

__global__ void partOfVector(Arguments a) {
  a.fresh[threadIdx.x * 4] = a.fresh[threadIdx.x * 4 + 1] = 1;
  int4 four;
  asm volatile("ld.v4.s32 {%0, %1, %2, %3}, [%4];"
               : "=r"(four.x), "=r"(four.y), "=r"(four.z), "=r"(four.w)
               : "l"(a.fresh + threadIdx.x * 4)
               : "memory");  // uninitialised
  a.out[threadIdx.x] = four.x + (a.fixed ? four.y : four.z);
}

__global__ void asAddress(Arguments a) {
  if (a.fixed) a.fresh[threadIdx.x] = 0;
  const int index = a.fresh[opaque(threadIdx.x)];  // uninitialised
  a.out[index & 31] = 0;
}

__global__ void asBranch(Arguments a) {
  if (a.fixed) a.fresh[threadIdx.x] = 0;
  const int flag = a.fresh[opaque(threadIdx.x)];  // uninitialised
  if (flag > 7) atomicAdd(a.out, 1);
}

__global__ void droppedSine(Arguments a) {
  const float garbage = __int_as_float(a.fresh[threadIdx.x]);
  a.fresh[32 + threadIdx.x] = __float_as_int(sinf(garbage));
}

__global__ void unsetSum(Arguments a) {
  asm volatile(
      "{ .reg .pred p; .reg .f32 sum; setp.ne.s32 p, %1, 0; @p mov.f32 sum, 0.0; add.f32 sum, sum, 1.0; st.f32 [%0], "
      "sum; }" ::"l"(a.out + threadIdx.x),
      "r"(+a.fixed));  // uninitialised
}

// Memory

struct Triple {
  int first;
  int second;
  int third;
};

__device__ __noinline__ Triple rotated(Triple triple) { return {triple.second, triple.third, triple.first}; }

__global__ void throughCall(Arguments a) {
  const int garbage = a.fresh[threadIdx.x];  // uninitialised
  const Triple result = rotated({garbage, a.given[1], a.given[2]});
  a.out[threadIdx.x] = a.fixed ? result.first + result.second : result.third;
}

__global__ void localArray(Arguments a) {
  int counts[40];
  for (int i = 0; i < a.given[a.fixed ? 32 : 31]; ++i) counts[i] = i;
  a.out[threadIdx.x] = counts[a.given[threadIdx.x]] + 1;  // uninitialised
}

__global__ void heapBlock(Arguments a) {
  auto* block = static_cast<volatile int*>(malloc(2 * sizeof(int)));
  block[0] = 1;
  a.out[threadIdx.x] = block[a.fixed ? 0 : 1];  // uninitialised
  free(const_cast<int*>(block));
}

__global__ void sumIntoFresh(Arguments a) {
  if (a.fixed && threadIdx.x == 0) atomicExch(a.fresh, 0);
  __syncthreads();
  atomicAdd(a.fresh, 1);  // uninitialised
  __syncthreads();
  a.out[threadIdx.x] = a.fresh[0];
}

// An atomic on a half is a loop around the whole word.
__global__ void halfOfWord(Arguments a) {
  if (threadIdx.x == 0) *reinterpret_cast<short*>(a.fresh) = 0;
  __syncthreads();
  int expected = 0;
  int old = *static_cast<volatile int*>(a.fresh);
  do {
    expected = old;
    old = atomicCAS(a.fresh, expected, (expected & ~0xffff) | ((expected + 1) & 0xffff));
  } while (old != expected);
  __syncthreads();
  a.out[threadIdx.x] = *reinterpret_cast<short*>(a.fresh);
}

__global__ void asyncCopy(Arguments a) {
  __shared__ alignas(16) int tile[128];
  for (int i = 0; i < 3; ++i) a.fresh[threadIdx.x * 4 + i] = i;
  __pipeline_memcpy_async(tile + threadIdx.x * 4, a.fresh + threadIdx.x * 4, 16, a.fixed ? 4 : 0);  // uninitialised
  __pipeline_commit();
  __pipeline_wait_prior(0);
  a.out[threadIdx.x] = tile[threadIdx.x * 4 + 3] + 1;
}

__global__ void bulkStore(Arguments a) {
  __shared__ alignas(16) int tile[32];
  if (a.fixed || threadIdx.x < 24) tile[threadIdx.x] = 1;
  fenceProxy();
  __syncthreads();
  if (threadIdx.x != 0) return;
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 128; cp.async.bulk.commit_group;" ::"l"(a.out),
               "r"(inShared(tile))
               : "memory");  // uninitialised
  awaitStores();
}

__global__ void __cluster_dims__(2, 1, 1) otherBlock(Arguments a) {
  __shared__ int tile[32];
  const auto cluster = cooperative_groups::this_cluster();
  if (a.fixed || blockIdx.x == 0) tile[threadIdx.x] = 1;
  cluster.sync();
  if (blockIdx.x == 0) a.out[threadIdx.x] = cluster.map_shared_rank(tile, 1)[threadIdx.x];  // uninitialised
  cluster.sync();
}

__global__ void doubleAll(const int* from, int* to) {
  to[threadIdx.x] = from[threadIdx.x] * 3;  // uninitialised
}

void throughCopies() {
  int* partly = freshMemory();
  int* copy = deviceInts();
  int* doubled = freshMemory();
  int* pinned = nullptr;
  check(cudaMallocHost(&pinned, kBytes));
  check(cudaMemset(partly, 0, 32 * sizeof(int)));
  check(cudaMemcpy(copy, partly, kBytes, cudaMemcpyDeviceToDevice));
  doubleAll<<<1, 64>>>(copy, doubled);
  check(cudaMemcpy(copy, doubled, kBytes, cudaMemcpyDeviceToDevice));
  if (isFixed) check(cudaMemset(copy + 32, 0, 32 * sizeof(int)));
  check(cudaMemcpy(pinned, copy, kBytes, cudaMemcpyDeviceToHost));
  std::printf("%d\n", pinned[40]);
}

__global__ void testsState(Arguments a) {
  if (a.fixed) a.fresh[threadIdx.x] = a.given[threadIdx.x];
  __syncthreads();
  if (a.fresh[31 - threadIdx.x] == 7) a.out[threadIdx.x] = 1;  // uninitialised
}

// As an exclusive scan is made of an inclusive one.
__global__ void takesBack(Arguments a) {
  const unsigned own = a.fresh[threadIdx.x];
  a.out[threadIdx.x] = static_cast<int>(opaque(a.given[threadIdx.x] + own) - own);
}

// Padding

struct Small {
  char letter;
  int number;
};
struct Wide {
  double sum;
  int count;
};
struct alignas(16) Point {
  float x;
  float y;
  float z;
};
struct Hit {
  int isValid;
  float place[7];
};
struct ShortList {
  int count;
  int items[7];
};
struct alignas(64) Slot {
  int value;
};

__device__ void fill(Small& to, int value) {
  to.letter = static_cast<char>(value);
  to.number = value;
}
__device__ void fill(Wide& to, int value) { to.sum = to.count = value; }
__device__ void fill(Point& to, int value) { to.x = to.y = to.z = static_cast<float>(value); }
__device__ void fill(Hit& to, int value) {
  to.isValid = value % 3 == 0 ? 1 : 0;
  for (int i = 0; i < 7 && value % 3 == 0; ++i) to.place[i] = 1;
}
__device__ void fill(ShortList& to, int value) {
  ShortList list;
  for (list.count = 0; list.count < value % 7; ++list.count) list.items[list.count] = value;
  to = list;
}
__device__ void fill(Slot& to, int value) { to.value = value; }

template <class T>
__global__ void fillFields(T* to) {
  fill(to[threadIdx.x], static_cast<int>(threadIdx.x));
}

template <class T>
__global__ void copyThroughShared(const T* from, T* to) {
  __shared__ T tile[32];
  tile[threadIdx.x] = from[threadIdx.x];
  __syncthreads();
  to[threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x];
}

template <class T>
void copyStructs(int count) {
  T* from = freshMemory<T>(count);
  T* to = freshMemory<T>(count);
  fillFields<<<1, count>>>(from);
  copyThroughShared<<<1, count>>>(from, to);
  download(to, count * sizeof(T));
}

__global__ void reverseHits(const Hit* from, Hit* to) {
  to[threadIdx.x] = from[blockDim.x - 1 - threadIdx.x];  // uninitialised
}

// Some structs are left out altogether.
void copyWholeHits() {
  Hit* from = freshMemory<Hit>(32);
  Hit* to = freshMemory<Hit>(32);
  for (const int first : {0, 8, 16, 24})
    check(cudaMemset(from + first, 0, (isFixed ? 8 : 7 - first / 8) * sizeof(Hit)));
  reverseHits<<<1, 32>>>(from, to);
  download(to, 32 * sizeof(Hit));
}

__global__ void builtInRegisters(Arguments a) {
  Wide wide;
  fill(wide, a.given[threadIdx.x]);
  reinterpret_cast<Wide*>(a.out)[threadIdx.x] = wide;
}

__global__ void copyFlat(const float* from, float* to) {
  to[blockIdx.x * blockDim.x + threadIdx.x] = from[blockIdx.x * blockDim.x + threadIdx.x];  // uninitialised
}

void copyPitched() {
  constexpr int kRows = 4;
  float* from = nullptr;
  std::size_t pitch = 0;
  check(cudaMallocPitch(&from, &pitch, 100, kRows));
  check(cudaMemset2D(from, pitch, 0, 100, isFixed ? kRows : kRows - 1));
  auto* to = freshMemory<float>();
  copyFlat<<<kRows, pitch / sizeof(float)>>>(from, to);
  download(to, kRows * pitch);
}

// Between lanes

__global__ void votes(Arguments a) {
  if (threadIdx.x < 16) a.fresh[threadIdx.x] = 1;
  const bool holds = a.fresh[opaque(threadIdx.x)] > 0;  // uninitialised
  const unsigned all = __ballot_sync(~0U, holds);
  a.out[threadIdx.x] = __any_sync(~0U, holds) + (all & opaque(a.fixed ? 0xffff : 0x1ffff));
}

// The lanes come to the shuffle from two places.
__global__ void gathered(Arguments a) {
  const int garbage = a.fresh[threadIdx.x];  // uninitialised
  if (threadIdx.x < 16) {
    a.out[threadIdx.x] = __shfl_sync(~0U, 1, a.fixed ? 3 : 20) + 1;
  } else {
    atomicAdd(a.out + 32, __shfl_sync(~0U, garbage, 0));
  }
}

// Row 5 of A is undefined, and column 2 of B.
__global__ void warpProduct(Arguments a) {
  __shared__ alignas(16) __half left[16][16];
  __shared__ alignas(16) __half right[8][16];
  const unsigned lane = threadIdx.x;
  for (unsigned i = lane; i < 256; i += 32) {
    if (i != 5 * 16 + 11) left[i / 16][i % 16] = 1;
    if (i < 128 && i != 2 * 16 + 9) right[i / 16][i % 16] = 1;
  }
  __syncwarp();
  unsigned x[4];
  unsigned y[2];
  float d[4] = {};
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])
               : "r"(inShared(&left[lane % 16][lane / 16 * 8]))
               : "memory");  // uninitialised
  asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
               : "=r"(y[0]), "=r"(y[1])
               : "r"(inShared(&right[lane % 8][lane / 8 % 2 * 8]))
               : "memory");  // uninitialised
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, "
      "%3};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(y[0]), "r"(y[1]));
  for (unsigned i = 0; i < 4; ++i) {
    const unsigned row = lane / 4 + i / 2 * 8;
    const unsigned column = lane % 4 * 2 + i % 2;
    if ((row != 5 && column != 2) || (!a.fixed && row == 5 && column == 2))
      a.out[row * 8 + column] = static_cast<int>(d[i]);
  }
}

// Line 11 is undefined, as a row of A and as a column of B.
__global__ void fragmentProduct(Arguments a) {
  namespace wmma = nvcuda::wmma;
  __shared__ alignas(32) __half factor[256];
  __shared__ alignas(32) __half sums[256];
  for (unsigned i = threadIdx.x; i < 256; i += 32) {
    if (i != 11 * 16 + 3) factor[i] = 1;
  }
  __syncwarp();
  wmma::fragment<wmma::matrix_a, 16, 16, 16, __half, wmma::row_major> left;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, __half, wmma::col_major> right;
  wmma::fragment<wmma::accumulator, 16, 16, 16, __half> sum;
  wmma::fill_fragment(sum, 0);
  wmma::load_matrix_sync(left, factor, 16);  // uninitialised
  wmma::load_matrix_sync(right, factor, 16);
  wmma::mma_sync(sum, left, right, sum);
  wmma::store_matrix_sync(sums, sum, 16, wmma::mem_row_major);
  __syncwarp();
  for (unsigned i = threadIdx.x; i < 256; i += 32) {
    if (i % 16 != 11 && (i / 16 != 11 || !a.fixed)) a.out[i] = __half2int_rn(sums[i]);
  }
}

// Four products at once. Row 1 of the first A is undefined.
__global__ void quadProducts(Arguments a) {
  const unsigned lane = threadIdx.x;
  if (lane != 1) a.fresh[lane] = 0;
  const unsigned pair = static_cast<volatile int*>(a.fresh)[lane];  // uninitialised
  unsigned d[4] = {};
  asm("mma.sync.aligned.m8n8k4.row.col.f16.f16.f16.f16 {%0, %1, %2, %3}, {%4, %5}, {%5, %5}, {%0, %1, %2, %3};"
      : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])
      : "r"(pair), "r"(a.given[0]));
  if (lane != 1 || !a.fixed) a.out[lane] = d[0] + d[1] + d[2] + d[3];
}

// Column 3 of B is undefined. So are the sums at first, which the product leaves out.
__global__ void groupProduct(Arguments a) {
  __shared__ alignas(128) char tile[kTileBytes];
  for (unsigned i = threadIdx.x; i < kTileBytes; i += blockDim.x) {
    if (i != 128 + 3 * 16 + 5) tile[i] = 1;
  }
  fenceProxy();
  __syncthreads();
  int sums[4];
  asm volatile(
      "wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n8k32.s32.s8.s8 {%0, %1, %2, %3}, {%4, %4, %4, %4}, "
      "%5, 0; wgmma.commit_group.sync.aligned;"
      : "=r"(sums[0]), "=r"(sums[1]), "=r"(sums[2]), "=r"(sums[3])
      : "r"(opaque(1)), "l"(std::uint64_t{8} << 16 | inShared(tile) / 16)
      : "memory");  // uninitialised
  awaitProducts(sums);
  for (unsigned i = 0; i < 4; ++i) {
    if (threadIdx.x % 4 * 2 + i % 2 != 3 || !a.fixed) a.out[threadIdx.x * 4 + i] = sums[i];
  }
}

// Bounds of arrays

__device__ __noinline__ int sumOfRange(const int* begin, const int* end) {
  int sum = 0;
  while (end != begin) sum += *--end;  // bounds
  return sum;
}

__global__ void pastEnd(Arguments a) {
  __shared__ int first[32];
  __shared__ int second[32];
  first[threadIdx.x] = a.given[threadIdx.x];
  second[threadIdx.x] = a.given[threadIdx.x];
  __syncthreads();
  a.out[threadIdx.x] = sumOfRange(first, first + (a.fixed ? 32 : 33)) + sumOfRange(second, second + 32);
}

__global__ void swapsBuffers(Arguments a) {
  __shared__ int ping[32];
  __shared__ int pong[32];
  __shared__ int spare[32];
  int* from = ping;
  int* to = pong;
  from[threadIdx.x] = spare[threadIdx.x] = a.given[threadIdx.x];
  for (int turn = 0; turn < a.given[3]; ++turn) {
    __syncthreads();
    to[threadIdx.x] = from[31 - threadIdx.x];
    int* const old = from;
    from = to;
    to = old;
  }
  __syncthreads();
  // The distance between two arrays leads from one to the other.
  const int distance = static_cast<int>(opaque(spare - from));
  a.out[threadIdx.x] = from[distance + static_cast<int>(threadIdx.x)];
}

__global__ void unusedHalo(Arguments a) {
  __shared__ int tile[32];
  __shared__ int behind[32];
  tile[threadIdx.x] = a.given[threadIdx.x];
  behind[threadIdx.x] = a.given[threadIdx.x];
  __syncthreads();
  const int next = static_cast<volatile int*>(tile)[threadIdx.x + 1];  // bounds
  a.out[threadIdx.x] = behind[31 - threadIdx.x] + (threadIdx.x < 31 || !a.fixed ? next : 0);
}

__global__ void beforeDynamic(Arguments a) {
  __shared__ int small[4];
  extern __shared__ int dynamic[];
  if (threadIdx.x == 0) small[0] = a.given[1];
  dynamic[static_cast<int>(threadIdx.x) - (a.fixed ? 0 : 1)] = 1;  // bounds
  __syncthreads();
  a.out[threadIdx.x] = dynamic[threadIdx.x % 31] + small[0];
}

// Blocks of a pool

__global__ void fillBoth(int* first, int* second, unsigned count) {
  if (threadIdx.x < count) first[threadIdx.x] = 1;  // bounds
  __syncthreads();
  if (threadIdx.x < 32) second[threadIdx.x] = 2;
}

__global__ void readFromEnd(const int* end, int* out) { out[threadIdx.x] = end[-1 - static_cast<int>(threadIdx.x)]; }

__global__ void readAhead(const int* from, int* out, bool fixed) {
  const int next = static_cast<const volatile int*>(from)[threadIdx.x + 1];  // bounds
  out[threadIdx.x] = threadIdx.x < 31 || !fixed ? next : 0;
}

__global__ void addOne(int* values) {
  values[threadIdx.x] += 1;  // uninitialised
}

__global__ void copyOut(const int* from, int* out) { out[threadIdx.x] = from[threadIdx.x] + 1; }

void inPool() {
  NvtxHeap pool(deviceInts(), kBytes);
  int* out = deviceInts();
  int* first = pool.takeAt<int>(0, 32);
  int* second = pool.takeAt<int>(32, 32);
  fillBoth<<<1, 64>>>(first, second, isFixed ? 32 : 33);
  readFromEnd<<<1, 32>>>(first + 32, out);
  readAhead<<<1, 32>>>(first, out + 32, isFixed);
  pool.reset();
  int* again = pool.takeAt<int>(0, 32);
  if (isFixed) check(cudaMemset(again, 0, 32 * sizeof(int)));
  addOne<<<1, 32>>>(again);
  download(again, 32 * sizeof(int));
  download(out);
}

// The bytes are handed out again while their last owner's work is still queued, and other work goes first.
void handedOutEarly() {
  NvtxHeap pool(deviceInts(), kBytes);
  int* out = deviceInts();
  int* other = deviceInts();
  cudaStream_t slow = nullptr;
  check(cudaStreamCreateWithFlags(&slow, cudaStreamNonBlocking));
  int* old = pool.takeAt<int>(0, 32);
  check(cudaMemsetAsync(old, 0, 32 * sizeof(int), slow));
  otherWork<<<1, 1, 0, slow>>>();
  copyOut<<<1, 32, 0, slow>>>(old, out);
  pool.reset();
  pool.takeAt<int>(0, 32);
  copyOut<<<1, 32>>>(other, other);
  check(cudaDeviceSynchronize());
  download(out);
}

void inRegisters() {
  for (const auto kernel : {masks, selects, halves, timesZero, partOfVector, asAddress, asBranch, droppedSine,
                            takesBack, testsState, unsetSum})
    run(kernel);
}

void inMemory() {
  for (const auto kernel : {throughCall, localArray, heapBlock, sumIntoFresh, halfOfWord, asyncCopy, bulkStore})
    run(kernel);
  run(otherBlock, 32, 2);
  throughCopies();
}

void inPadding() {
  for (const int count : {1, 32}) {
    copyStructs<Small>(count);
    copyStructs<Wide>(count);
    copyStructs<Point>(count);
  }
  copyStructs<Slot>(32);
  copyStructs<Hit>(32);
  copyStructs<ShortList>(32);
  copyWholeHits();
  run(builtInRegisters);
  copyPitched();
}

void acrossLanes() {
  for (const auto kernel : {votes, gathered, warpProduct, fragmentProduct, quadProducts}) run(kernel);
  run(groupProduct, 128);
}

void inArrays() {
  for (const auto kernel : {pastEnd, swapsBuffers, unusedHalo}) run(kernel);
  run(beforeDynamic, 32, 1, 32 * sizeof(int));
}

int main(int argc, char** /*argv*/) {
  isFixed = argc > 1;
  for (const auto group : {inRegisters, inMemory, inPadding, acrossLanes, inArrays, inPool, handedOutEarly}) group();
  check(cudaGetLastError());
}
