// Built for each default-stream mode.
#include <thread>

#include "tests/gpu/programs/common.cuh"

namespace {

constexpr int kCount = 4096;
constexpr std::size_t kBytes = kCount * sizeof(unsigned);

void work(unsigned salt, unsigned& result) {
  cudaStream_t side = newStream();
  cudaEvent_t mixed = nullptr;
  check(cudaEventCreateWithFlags(&mixed, cudaEventDisableTiming));
  for (unsigned round = 0; round < 20; ++round) {
    unsigned* device = nullptr;
    unsigned* pinned = nullptr;
    check(cudaMalloc(&device, kBytes));
    check(cudaMallocHost(&pinned, kBytes));
    std::iota(pinned, pinned + kCount, result);
    check(cudaMemcpyAsync(device, pinned, kBytes, cudaMemcpyHostToDevice));
    mix<<<kCount / 256, 256>>>(device, salt);
    check(cudaEventRecord(mixed));
    check(cudaStreamWaitEvent(side, mixed));
    mix<<<kCount / 256, 256, 0, side>>>(device, round);
    check(cudaMemcpyAsync(pinned, device, kBytes, cudaMemcpyDeviceToHost, side));
    while (cudaStreamQuery(side) == cudaErrorNotReady) {
    }
    result = std::accumulate(pinned, pinned + kCount, 0U);
    check(cudaFreeHost(pinned));
    check(cudaFree(device));
  }
  check(cudaEventDestroy(mixed));
  check(cudaStreamDestroy(side));
}

}  // namespace

int main() {
  std::vector<unsigned> results(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(results.size());
    for (unsigned i = 0; i < results.size(); ++i) threads.emplace_back(work, i, std::ref(results[i]));
  }
  check(cudaDeviceReset());
  work(9, results[0]);
  show("threads", results.data(), results.size() * sizeof(unsigned));
}
