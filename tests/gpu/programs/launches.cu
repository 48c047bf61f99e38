// Needs sm_90.
#include <cooperative_groups.h>
#include <nvtx3/nvToolsExt.h>

#include <array>

#include "tests/gpu/programs/common.cuh"

namespace {

constexpr int kBlocks = 4;
constexpr int kThreads = 64;
constexpr int kCount = kBlocks * kThreads;
constexpr int kSharedWords = 20'000;

__global__ void reverseAcrossGrid(unsigned* values) {
  const auto grid = cooperative_groups::this_grid();
  const unsigned mirrored = values[kCount - 1 - grid.thread_rank()];
  grid.sync();
  values[grid.thread_rank()] = mirrored;
}

__global__ void swapInCluster(unsigned* values) {
  __shared__ unsigned tile[kThreads];
  const auto cluster = cooperative_groups::this_cluster();
  unsigned& value = values[blockIdx.x * kThreads + threadIdx.x];
  tile[threadIdx.x] = value;
  cluster.sync();
  value += *cluster.map_shared_rank(&tile[threadIdx.x], cluster.block_rank() ^ 1) * 3;
  cluster.sync();
}

__global__ void dependent(unsigned* values) {
  extern __shared__ unsigned large[];
  cudaGridDependencySynchronize();
  large[kSharedWords - 1 - threadIdx.x] = values[threadIdx.x];
  __syncthreads();
  values[threadIdx.x] ^= large[kSharedWords - kThreads + threadIdx.x] >> 1;
  if (threadIdx.x == 0) printf("a kernel speaks\n");
}

void launchWith(void (*kernel)(unsigned*), dim3 grid, std::size_t shared, cudaLaunchAttribute attribute,
                unsigned* values) {
  const cudaLaunchConfig_t config{grid, kThreads, shared, nullptr, &attribute, 1};
  check(cudaLaunchKernelEx(&config, kernel, values));
}

void CUDART_CB tripleOnHost(void* values) {
  for (int i = 0; i < kCount; ++i) static_cast<unsigned*>(values)[i] *= 3;
}

void callbacks(unsigned* values) {
  unsigned* pinned = nullptr;
  cudaStream_t stream = newStream();
  check(cudaMallocHost(&pinned, kCount * sizeof(unsigned)));
  for (int round = 0; round < 200; ++round) {
    check(cudaMemcpyAsync(pinned, values, kCount * sizeof(unsigned), cudaMemcpyDeviceToHost, stream));
    check(round == 0 ? cudaStreamAddCallback(
                           stream, [](cudaStream_t, cudaError_t, void* data) { tripleOnHost(data); }, pinned, 0)
                     : cudaLaunchHostFunc(stream, tripleOnHost, pinned));
    check(cudaMemcpyAsync(values, pinned, kCount * sizeof(unsigned), cudaMemcpyHostToDevice, stream));
    mix<<<kBlocks, kThreads, 0, stream>>>(values, round);
    // With the device idle, the next callback runs at about the time that the copy behind it is queued.
    if (round % 4 != 0) check(cudaStreamSynchronize(stream));
  }
  check(cudaStreamSynchronize(stream));
}

}  // namespace

int main() {
  unsigned* values = deviceRamp<unsigned>(kCount);
  nvtxRangePushA("launches");
  std::array<void*, 1> arguments{&values};
  check(cudaLaunchCooperativeKernel(reverseAcrossGrid, kBlocks, kThreads, arguments.data()));
  launchWith(swapInCluster, kBlocks, 0, {cudaLaunchAttributeClusterDimension, {}, {.clusterDim = {2, 1, 1}}}, values);
  check(cudaFuncSetAttribute(dependent, cudaFuncAttributeMaxDynamicSharedMemorySize, kSharedWords * sizeof(unsigned)));
  launchWith(dependent, 1, kSharedWords * sizeof(unsigned),
             {cudaLaunchAttributeProgrammaticStreamSerialization, {}, {.programmaticStreamSerializationAllowed = 1}},
             values);
  nvtxRangePop();
  showDevice("launches", values, kCount);

  void* tooMuch = nullptr;
  std::printf("failed call %d\n", cudaMalloc(&tooMuch, std::size_t{1} << 50));
  std::printf("last error %d\n", cudaGetLastError());
  callbacks(values);
  showDevice("callbacks", values, kCount);
}
