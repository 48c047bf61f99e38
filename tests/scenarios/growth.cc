// Programs that go on for long, or use much.
#include <chrono>
#include <cstring>
#include <thread>

#include "tests/scenarios/scenario.h"

namespace scenario {
namespace {

using namespace std::chrono_literals;

// A new thread makes, uses and destroys a stream, an event and memory of both kinds.
void churnOnce(CUdeviceptr values, unsigned round) {
  std::thread([=] {
    CUstream stream = newStream(round % 2 == 0 ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING);
    CUevent event = nullptr;
    CUdeviceptr scratch = 0;
    unsigned* pinned = pinnedRamp();
    check(cuEventCreate(&event, 0));
    check(cuMemAlloc(&scratch, kBytes * (1 + round % 8)));
    check(cuMemcpyAsync(scratch, addressOf(pinned), kBytes, stream));
    launch(kMix, stream, scratch, round);
    check(cuEventRecord(event, stream));
    check(cuStreamWaitEvent(CU_STREAM_PER_THREAD, event, 0));
    launch(kMix, CU_STREAM_PER_THREAD, values, round);
    check(cuMemcpyAsync(addressOf(pinned), values, kBytes, CU_STREAM_PER_THREAD));
    check(cuStreamSynchronize(CU_STREAM_PER_THREAD));
    check(cuStreamSynchronize(stream));
    check(cuEventDestroy(event));
    check(cuStreamDestroy(stream));
    check(cuMemFree(scratch));
    check(cuMemFreeHost(pinned));
  }).join();
}

void churns(unsigned rounds) {
  start();
  const CUdeviceptr values = deviceRamp();
  for (unsigned round = 0; round < rounds; ++round) churnOnce(values, round);
  showDevice(values);
}

// A round each millisecond, so that the rate does not depend on the machine.
void soaks(unsigned seconds) {
  start();
  const CUdeviceptr values = deviceRamp();
  const auto began = std::chrono::steady_clock::now();
  for (unsigned round = 0; std::chrono::steady_clock::now() < began + seconds * 1s; ++round) {
    churnOnce(values, round);
    std::this_thread::sleep_until(began + round * 1ms);
  }
}

void leaksStreams(unsigned count) {
  const CUdeviceptr values = startFlipping();
  flip(values);
  std::this_thread::sleep_for(500ms);
  for (unsigned i = 0; i < count; ++i) newStream();
  flip(values);
}

// Between small launches, the host writes near the kernel's words and far from them. In the second half, kernels also
// write far from their pointer, and the host then puts back what the word held before.
void largePinned(unsigned rounds) {
  constexpr std::size_t kWords = 8 << 20;
  start();
  void* memory = nullptr;
  check(cuMemHostAlloc(&memory, kWords * sizeof(unsigned), 0));
  std::memset(memory, 0, kWords * sizeof(unsigned));
  auto* words = static_cast<unsigned*>(memory);
  auto* table = static_cast<std::uint64_t*>(memory);
  for (unsigned round = 0; round < rounds; ++round) {
    unsigned* far = words + kWords - kCount - round % 3 * std::size_t{100'000};
    table[0] = addressOf(far);
    if (round % 7 == 0) far[1] = 0;
    words[kCount + round * std::size_t{50'021} % (kWords / 2)] = round;
    if (round >= rounds / 2) launch("mixThrough", nullptr, table);
    launch("_Z7consumePKiPi", nullptr, far, words + kCount);
    check(cuCtxSynchronize());
  }
  show(words + kCount);
}

// The host stops with no sync behind many quick launches. With `hangs`, the last of them does not end.
void restsAfterQuickWork(unsigned hangs) {
  start();
  const CUdeviceptr one = deviceRamp() + sizeof(unsigned);
  for (int i = 0; i < 50; ++i) {
    launch("await", nullptr, one);
    if (i < 20) check(cuCtxSynchronize());
  }
  if (hangs != 0) launch("await", nullptr, one - sizeof(unsigned));
  std::this_thread::sleep_for(hangs != 0 ? 60s : 2s);
}

}  // namespace

Scenarios growthScenarios() {
  return {{"churns", churns},
          {"soaks", soaks},
          {"leaks-streams", leaksStreams},
          {"large-pinned", largePinned},
          {"rests-after-quick-work", restsAfterQuickWork}};
}

}  // namespace scenario
