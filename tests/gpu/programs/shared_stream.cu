// Threads queue work on the same streams, with no lock. The result depends on the order that the driver took it in.
#include <functional>
#include <thread>

#include "tests/gpu/programs/common.cuh"

namespace {

constexpr int kCount = 256;

void race(const char* name, const std::function<cudaStream_t(unsigned)>& streamOf, bool callbacks) {
  auto* values = deviceRamp<unsigned>(kCount);
  const auto work = [&](unsigned thread) {
    for (int round = 0; round < 500; ++round) {
      mix<<<1, kCount, 0, streamOf(thread)>>>(values, thread);
      if (callbacks) check(cudaLaunchHostFunc(streamOf(thread), [](void*) {}, nullptr));
    }
  };
  {
    const std::jthread threads[] = {std::jthread(work, 0), std::jthread(work, 1), std::jthread(work, 2)};
  }
  check(cudaDeviceSynchronize());
  showDevice(name, values, kCount);
}

}  // namespace

int main() {
  cudaStream_t shared = nullptr;
  check(cudaStreamCreate(&shared));
  race("one stream", [&](unsigned) { return shared; }, false);
  race("with callbacks", [&](unsigned) { return shared; }, true);
  race("with the legacy stream", [&](unsigned thread) { return thread == 0 ? cudaStreamLegacy : shared; }, false);
}
