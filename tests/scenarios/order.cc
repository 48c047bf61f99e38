// Where a scenario takes a number, 1 puts in the synchronisation that 0 leaves out.
#include <array>
#include <atomic>
#include <numeric>
#include <thread>

#include "tests/fake_driver/markup_kernel.h"
#include "tests/scenarios/scenario.h"

namespace scenario {
namespace {

CUevent recordEvent(CUstream stream) {
  CUevent event = nullptr;
  check(cuEventCreate(&event, 0));
  check(cuEventRecord(event, stream));
  return event;
}

void twoMixes(CUstream first, CUstream second, const std::function<void()>& between) {
  const CUdeviceptr values = deviceRamp();
  launch(kMix, first, values, 1U);
  between();
  launch(kMix, second, values, 2U);
  check(cuCtxSynchronize());
  showDevice(values);
}

void events(unsigned fixed) {
  start();
  CUstream first = newStream();
  CUstream second = newStream();
  twoMixes(first, second, [&] {
    CUevent event = recordEvent(first);
    if (fixed != 0) check(cuStreamWaitEvent(second, event, 0));
    check(cuEventDestroy(event));
  });
}

// A race between kernels with a name that looks like markup, in the middle of so many harmless launches.
void markup(unsigned launches) {
  start();
  const CUdeviceptr values = deviceRamp();
  const CUdeviceptr own = deviceRamp();
  const std::array streams = {newStream(), newStream(), newStream()};
  for (unsigned i = 0; i <= launches; ++i) {
    if (i == launches / 2) {
      launch(fake::kMarkupKernel, streams[0], values, 1U);
      launch(fake::kMarkupKernel, streams[1], values, 2U);
    }
    if (i < launches) launch("flip", streams[2], own);
  }
  check(cuCtxSynchronize());
  showDevice(values);
}

// A job of about so many operations, with no race: two streams hand a buffer back and forth, and the host checks it.
void steady(unsigned operations) {
  constexpr unsigned kLaunchesOfTurn = 18;
  constexpr unsigned kTurnsOfStep = 50;
  start();
  const CUdeviceptr values = deviceRamp();
  const std::array streams = {newStream(), newStream()};
  CUevent handed = recordEvent(streams[0]);
  std::array<unsigned, kCount> host{};
  for (unsigned turn = 1; turn <= operations / (kLaunchesOfTurn + 2); ++turn) {
    CUstream stream = streams.at(turn % 2);
    check(cuStreamWaitEvent(stream, handed, 0));
    for (unsigned i = 0; i < kLaunchesOfTurn; ++i) launch(kMix, stream, values, i);
    check(cuEventRecord(handed, stream));
    if (turn % kTurnsOfStep == 0) {
      check(cuEventSynchronize(handed));
      check(cuMemcpyDtoH(host.data(), values, kBytes));
    }
  }
  check(cuCtxSynchronize());
  showDevice(values);
}

// Twice, a side stream has one launch, and then another stream is alone for so many steps.
void mostlyAlone(unsigned steps) {
  constexpr unsigned kLaunchesOfStep = 1000;
  start();
  const CUdeviceptr values = deviceRamp();
  const std::array streams = {newStream(), newStream()};
  for (int round = 0; round < 2; ++round) {
    launch(kMix, streams[1], values, 0);
    check(cuStreamSynchronize(streams[1]));
    for (unsigned i = 1; i <= steps * kLaunchesOfStep; ++i) {
      launch(kMix, streams[0], values, i);
      if (i % kLaunchesOfStep == 0) check(cuStreamSynchronize(streams[0]));
    }
  }
  showDevice(values);
}

// The kernels' bytes share a cache line. 0 makes them share a word too.
void neighbours(unsigned fixed) {
  start();
  const CUdeviceptr values = deviceRamp(3 * kCount) + sizeof(unsigned);
  launch(kMix, newStream(), values, 1U);
  launch(kMix, newStream(), values + kBytes - (fixed != 0 ? 0 : sizeof(unsigned)), 2U);
  check(cuCtxSynchronize());
  showDevice(values, 2 * kCount);
}

// Nothing orders the upload of a pointer and the kernel that follows it.
void latePointer(unsigned /*fixed*/) {
  start();
  const CUdeviceptr values = deviceRamp();
  const CUdeviceptr table = deviceRamp();
  const CUdeviceptr null = 0;
  check(cuMemcpyHtoD(table, &null, sizeof null));
  check(cuCtxSynchronize());
  check(cuMemcpyAsync(table, addressOf(&values), sizeof values, newStream()));
  launch("mixThrough", newStream(), table);
  check(cuCtxSynchronize());
  showDevice(values);
}

void defaultStream(unsigned fixed) {
  start();
  twoMixes(newStream(fixed != 0 ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING), nullptr, [] {});
}

void perThreadStream(unsigned fixed) {
  start();
  twoMixes(CU_STREAM_PER_THREAD, fixed != 0 ? CU_STREAM_LEGACY : newStream(CU_STREAM_DEFAULT), [] {});
}

void hostSync(unsigned fixed) {
  start();
  CUstream first = newStream();
  twoMixes(first, newStream(), [&] { check(cuEventSynchronize(recordEvent(fixed != 0 ? first : newStream()))); });
}

void freeDrains(unsigned fixed) {
  start();
  const CUdeviceptr other = deviceRamp();
  twoMixes(newStream(), newStream(), [&] {
    if (fixed != 0) check(cuMemFree(other));
  });
}

void streamValues(unsigned fixed) {
  start();
  CUstream first = newStream();
  CUstream second = newStream();
  const CUdeviceptr flag = deviceRamp();
  twoMixes(first, second, [&] {
    check(cuStreamWaitValue32(second, flag, fixed, CU_STREAM_WAIT_VALUE_GEQ));
    check(cuStreamWriteValue32(first, flag, 5, 0));
  });
}

void pinnedFlag(unsigned /*unused*/) {
  start();
  CUstream first = newStream();
  CUstream second = newStream();
  unsigned* pinned = pinnedRamp();
  *pinned = 0;
  const auto flag = reinterpret_cast<CUdeviceptr>(pinned);
  twoMixes(first, second, [&] {
    check(cuStreamWriteValue32(first, flag, 5, 0));
    newStream();  // in which a driver that catches up stores the flag
    check(cuStreamWaitValue32(second, flag, 5, CU_STREAM_WAIT_VALUE_GEQ));
  });
}

void unansweredValue(unsigned /*unused*/) {
  start();
  CUstream stream = newStream();
  const CUdeviceptr flag = deviceRamp();
  check(cuStreamWaitValue32(stream, flag + sizeof(unsigned), 100, CU_STREAM_WAIT_VALUE_GEQ));
  check(cuStreamSynchronize(stream));
}

// The driver need not make a small upload wait for the stuck work before it. The host then idles.
void uploadBehindUnansweredValue(unsigned /*unused*/) {
  start();
  const CUdeviceptr flag = deviceRamp();
  const unsigned word = 0;
  check(cuStreamWaitValue32(nullptr, flag + sizeof(unsigned), 100, CU_STREAM_WAIT_VALUE_GEQ));
  check(cuMemcpyHtoD(flag, &word, sizeof word));
  std::this_thread::sleep_for(std::chrono::seconds(30));
}

void pinnedReuse(unsigned fixed) {
  start();
  unsigned* host = pinnedRamp();
  const CUdeviceptr device = deviceRamp();
  CUstream stream = newStream();
  check(cuMemcpyAsync(device, addressOf(host), kBytes, stream));
  if (fixed != 0) check(cuStreamSynchronize(stream));
  host[3] = 0;
  check(cuStreamSynchronize(stream));
  showDevice(device);
}

void incrementAll(void* values) {
  for (unsigned& value : std::span(static_cast<unsigned*>(values), kCount)) ++value;
}

void callbacks(unsigned /*unused*/) {
  start();
  unsigned* host = pinnedRamp();
  const CUdeviceptr device = deviceRamp();
  CUstream stream = newStream();
  for (unsigned round = 0; round < 3; ++round) {
    check(cuMemcpyAsync(addressOf(host), device, kBytes, stream));
    check(cuLaunchHostFunc(stream, incrementAll, host));
    check(cuMemcpyAsync(device, addressOf(host), kBytes, stream));
    launch(kMix, stream, device, round);
  }
  check(cuStreamSynchronize(stream));
  showDevice(device);
}

// Only the legacy stream puts the download before the callback, which with a number other than 0 is in a graph.
void callbackBehindLegacy(unsigned inGraph) {
  start();
  unsigned* host = pinnedRamp();
  const CUdeviceptr device = deviceRamp();
  CUstream blocking = newStream(CU_STREAM_DEFAULT);
  CUgraph built = nullptr;
  CUgraphNode node = nullptr;
  CUgraphExec exec = nullptr;
  const CUDA_HOST_NODE_PARAMS increment{incrementAll, host};
  check(cuGraphCreate(&built, 0));
  check(cuGraphAddHostNode(&node, built, nullptr, 0, &increment));
  check(cuGraphInstantiateWithFlags(&exec, built, 0));

  check(cuMemcpyAsync(addressOf(host), device, kBytes, nullptr));
  check(inGraph != 0 ? cuGraphLaunch(exec, blocking) : cuLaunchHostFunc(blocking, incrementAll, host));
  check(cuMemcpyAsync(device, addressOf(host), kBytes, blocking));
  showDevice(device);
}

void graph(unsigned fixed) {
  start();
  CUdeviceptr device = deviceRamp();
  unsigned* host = pinnedRamp();
  std::vector<unsigned> pageable(kCount);
  std::array<unsigned, 2> salts{1, 2};
  std::array<void*, 4> arguments{&device, salts.data(), &device, &salts[1]};
  const CUDA_KERNEL_NODE_PARAMS first{kernel(kMix),     1,       1,       1,      kCount, 1, 1, 0,
                                      arguments.data(), nullptr, nullptr, nullptr};
  CUDA_KERNEL_NODE_PARAMS second = first;
  second.kernelParams = &arguments[2];

  CUgraph built = nullptr;
  std::array<CUgraphNode, 2> mixes{};
  CUgraphNode last = nullptr;
  const auto addCopy = [&](std::uint64_t to, std::uint64_t from, std::span<const CUgraphNode> parents) {
    CUDA_MEMCPY3D copy{};
    copy.srcMemoryType = copy.dstMemoryType = CU_MEMORYTYPE_UNIFIED;
    copy.srcDevice = from;
    copy.dstDevice = to;
    copy.WidthInBytes = kBytes;
    copy.Height = copy.Depth = 1;
    check(cuGraphAddMemcpyNode(&last, built, parents.data(), parents.size(), &copy, nullptr));
  };
  const CUDA_HOST_NODE_PARAMS increment{incrementAll, host};
  check(cuGraphCreate(&built, 0));
  addCopy(device, addressOf(pageable.data()), {});
  check(cuGraphAddKernelNode(mixes.data(), built, &last, 1, &first));
  check(cuGraphAddKernelNode(&mixes[1], built, fixed != 0 ? mixes.data() : &last, 1, &second));
  addCopy(addressOf(host), device, mixes);
  check(cuGraphAddHostNode(&last, built, &last, 1, &increment));
  addCopy(device, addressOf(host), {&last, 1});
  addCopy(addressOf(pageable.data()), device, {&last, 1});

  CUgraphExec exec = nullptr;
  check(cuGraphInstantiateWithFlags(&exec, built, 0));
  for (unsigned round = 0; round < 3; ++round) {
    pageable[round] = 99;
    salts[0] = 50;
    if (round == 1) check(cuGraphExecKernelNodeSetParams(exec, mixes[0], &first));
    if (round == 2) check(cuGraphNodeSetEnabled(exec, mixes[1], 0));
    check(cuGraphLaunch(exec, nullptr));
    check(cuStreamSynchronize(nullptr));
    show(pageable.data());
  }
}

void threads(unsigned /*unused*/) {
  start();
  kernel(kMix);
  std::array<unsigned, 4> results{};
  std::vector<std::thread> workers;
  workers.reserve(results.size());
  for (unsigned& result : results) {
    workers.emplace_back([&result] {
      CUstream stream = newStream();
      for (unsigned round = 0; round < 25; ++round) {
        const CUdeviceptr values = deviceRamp();
        launch(kMix, stream, values, result);
        check(cuStreamSynchronize(stream));
        check(cuMemcpyDtoH(&result, values + 4, sizeof result));
        check(cuMemFree(values));
      }
      check(cuStreamDestroy(stream));
    });
  }
  for (std::thread& worker : workers) worker.join();
  show(results.data(), results.size());
}

// One thread's syncs run the others' work, also that of calls which have yet to return. With 1, kernels work on the
// threads' slices of one pinned buffer; otherwise each thread uploads its buffer and downloads into it.
void overtakenCalls(unsigned shared) {
  start();
  kernel(kMix);
  constexpr unsigned kThreads = 3;
  void* slices = nullptr;
  check(cuMemHostAlloc(&slices, kThreads * kBytes, 0));
  std::fill_n(static_cast<unsigned*>(slices), kThreads * kCount, 1);
  const auto work = [&](unsigned thread) {
    CUstream stream = newStream();
    const CUdeviceptr device = deviceRamp();
    unsigned* pinned = pinnedRamp();
    for (unsigned round = 0; round < 60; ++round) {
      if (shared != 0) {
        launch(kMix, stream, addressOf(slices) + thread * kBytes, round);
      } else {
        check(cuMemcpyAsync(device, addressOf(pinned), kBytes, stream));
        launch(kMix, stream, device, round);
        check(cuMemcpyAsync(addressOf(pinned), device, kBytes, stream));
      }
      check(cuCtxSynchronize());
    }
  };
  std::vector<std::jthread> workers;
  workers.reserve(kThreads);
  for (unsigned thread = 0; thread < kThreads; ++thread) workers.emplace_back(work, thread);
}

// Threads queue work whose order shows in the result: on one stream or, with 1, on the legacy and a blocking one.
void sharedStream(unsigned withLegacy) {
  start();
  kernel(kMix);
  const CUdeviceptr values = deviceRamp();
  CUstream shared = newStream(CU_STREAM_DEFAULT);
  const auto work = [&](CUstream stream, unsigned salt) {
    for (unsigned round = 0; round < 100; ++round) {
      launch(kMix, stream, values, salt);
      check(cuLaunchHostFunc(stream, [](void*) {}, nullptr));
    }
  };
  std::thread other(work, withLegacy != 0 ? nullptr : shared, 1);
  work(shared, 2);
  other.join();
  showDevice(values);
}

// The driver holds two threads' launches for longer than a turn lasts: on one stream or, with 1, on two. Then a store
// that the recorder cannot see makes replay diverge.
void stuckTurn(unsigned apart) {
  start();
  const CUdeviceptr values[] = {deviceRamp(), deviceRamp()};
  const std::array streams = {newStream(), newStream(), newStream()};
  for (CUstream stream : streams) {
    launch(kMix, stream, values[0], 1U);
    check(cuStreamSynchronize(stream));
  }
  static std::atomic<bool> isHeld = false;
  const auto work = [&](unsigned thread) {
    while (!isHeld) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    launch(kMix, streams.at(thread * apart), values[thread], 1U);
  };
  std::array workers = {std::thread(work, 0), std::thread(work, 1)};
  const auto holdDriver = [](void*) {
    isHeld = true;
    std::this_thread::sleep_for(std::chrono::seconds(1));
  };
  check(cuLaunchHostFunc(streams[2], holdDriver, nullptr));
  check(cuStreamSynchronize(streams[2]));
  for (std::thread& worker : workers) worker.join();
  check(cuCtxSynchronize());
  *pointerTo<unsigned>(values[0]) += 1;
  showDevice(values[0]);
}

// A kernel waits for one that is launched later, while the host polls it.
void waitingKernel(unsigned polls) {
  start();
  const CUdeviceptr flag = deviceRamp();
  CUstream waiter = newStream();
  launch("await", waiter, flag);
  launch(kMix, waiter, flag, 1U);
  for (unsigned poll = 0; poll < polls; ++poll) {
    if (cuStreamQuery(waiter) != CUDA_ERROR_NOT_READY) std::exit(8);
  }
  launch(kMix, newStream(), flag, 2U);
  check(cuStreamQuery(waiter));
  showDevice(flag);
}

// A kernel waits for the host. With 0, it finds the flag through a table, where the recorder does not look.
void hostFlag(unsigned visible) {
  start();
  unsigned* flag = pinnedRamp();
  const CUdeviceptr table = deviceRamp();
  const std::uint64_t address = addressOf(flag);
  *flag = 0;
  check(cuMemcpyHtoD(table, &address, sizeof address));
  launch(visible != 0 ? "await" : "awaitThrough", nullptr, visible != 0 ? address : table);
  check(cuMemcpyAsync(addressOf(pinnedRamp()), table + 8, 8, nullptr));  // checked before the flag is looked at
  *flag = 1;
  check(cuCtxSynchronize());
  showDevice(table + 8, 2);
}

void briefWait(unsigned /*unused*/) {
  start();
  unsigned* flag = pinnedRamp();
  for (int round = 0; round < 3; ++round) {
    *flag = 0;
    launch("awaitBriefly", nullptr, flag);
    *flag = 1;
    check(cuCtxSynchronize());
    show(flag);
  }
}

}  // namespace

Scenarios orderScenarios() {
  return {{"events", events},
          {"markup", markup},
          {"steady", steady},
          {"mostly-alone", mostlyAlone},
          {"neighbours", neighbours},
          {"late-pointer", latePointer},
          {"default-stream", defaultStream},
          {"per-thread-stream", perThreadStream},
          {"host-sync", hostSync},
          {"free-drains", freeDrains},
          {"stream-values", streamValues},
          {"pinned-flag", pinnedFlag},
          {"unanswered-value", unansweredValue},
          {"upload-behind-unanswered-value", uploadBehindUnansweredValue},
          {"pinned-reuse", pinnedReuse},
          {"callbacks", callbacks},
          {"callback-behind-legacy", callbackBehindLegacy},
          {"graph", graph},
          {"threads", threads},
          {"overtaken-calls", overtakenCalls},
          {"shared-stream", sharedStream},
          {"stuck-turn", stuckTurn},
          {"waiting-kernel", waitingKernel},
          {"brief-wait", briefWait},
          {"host-flag", hostFlag}};
}

}  // namespace scenario
