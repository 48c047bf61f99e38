#include <cupti.h>
#include <nvtx3/nvToolsExt.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <random>

#include "tests/scenarios/scenario.h"

namespace scenario {
namespace {

// Each round uploads 64 KiB that do not compress, and prints one line.
void rounds(unsigned count) {
  std::vector<unsigned> host(16 * rewarp::kKiB);
  const CUdeviceptr device = deviceRamp(host.size());
  std::random_device random;
  for (unsigned round = 0; round < count; ++round) {
    std::ranges::generate(host, std::minstd_rand(random()));
    check(cuMemcpyHtoD(device, host.data(), host.size() * sizeof(unsigned)));
    launch(kMix, nullptr, device, round);
    showDevice(device);
  }
}

// Waits for a line of input between its first rounds and the rest.
void paused(unsigned rest) {
  start();
  rounds(5);
  std::getchar();
  rounds(rest);
}

void killed(unsigned count) {
  start();
  rounds(count);
  std::raise(SIGKILL);
}

void killedInSync(unsigned /*unused*/) {
  start();
  launch("await", nullptr, deviceRamp());
  alarm(1);
  check(cuCtxSynchronize());
}

// One child starts CUDA for itself; one, forked after CUDA has started, runs another program that does.
void forks(unsigned /*unused*/) {
  if (fork() == 0) {
    start();
    return rounds(1);
  }
  wait(nullptr);
  start();
  rounds(2);
  if (fork() == 0) execl("/proc/self/exe", "scenario", "rounds", "3", nullptr);
  wait(nullptr);
}

void fault(unsigned /*unused*/) {
  start();
  rounds(1);
  launch(kMix, nullptr, CUdeviceptr{0}, 1U);
  check(cuCtxSynchronize());
}

void unsupported(unsigned /*unused*/) {
  start();
  rounds(1);
  deviceRamp();
  int descriptor = 0;
  check(cuMemExportToShareableHandle(&descriptor, 1, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0));  // of no memory
  rounds(1);
}

void ranges(unsigned /*unused*/) {
  start();
  nvtxRangePushA("step\x1b[2J\n\xff");
  rounds(1);
  nvtxRangePop();
}

void nestedRanges(unsigned /*unused*/) {
  start();
  const nvtxRangeId_t epoch = nvtxRangeStartA("epoch");
  nvtxRangePushA("outer");
  nvtxRangePushA("inner");
  rounds(1);
  nvtxRangePop();
  nvtxMarkA("halfway");
  nvtxRangeEnd(epoch);
  rounds(1);
}

// So many modules of a megabyte of PTX each, which the CPU engine can run too.
void modules(unsigned count) {
  start();
  const CUdeviceptr values = deviceRamp();
  std::minstd_rand random(count);  // so that they compress no better than real code
  for (unsigned i = 0; i < count; ++i) {
    std::string ptx = ".version 8.0\n.target sm_75\n.address_size 64\n" + flipNamed("flip");
    while (ptx.size() < 1'000'000) {
      std::string name = "unused";
      for (int letters = 0; letters < 200; ++letters) name += static_cast<char>('a' + random() % 26);
      ptx += flipNamed(name);
    }
    check(cuModuleLoadData(&module(), ptx.c_str()));
    launch("flip", nullptr, values);
  }
  showDevice(values);
}

void cooperative(unsigned blocks) {
  start();
  CUlaunchAttribute attribute{CU_LAUNCH_ATTRIBUTE_COOPERATIVE, {}, {.cooperative = 1}};
  const CUlaunchConfig config{blocks, 1, 1, 1, 1, 1, 0, nullptr, &attribute, 1};
  check(cuLaunchKernelEx(&config, kernel("crash"), nullptr, nullptr));
}

// Two streams have work before and after the program takes CUPTI for itself. It prints the launches that it was told
// of.
void profiled(unsigned startsFirst) {
  static unsigned callbacks = 0;
  const auto subscribe = [] {
    CUpti_SubscriberHandle subscriber = nullptr;
    const auto count = [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) { ++callbacks; };
    check(static_cast<CUresult>(cuptiSubscribe(&subscriber, count, nullptr)));
    cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx);
  };
  if (startsFirst != 0) subscribe();
  start();
  const CUdeviceptr values = deviceRamp();
  const std::array streams = {newStream(), newStream()};
  for (unsigned round = 0; round < 10; ++round) {
    if (round == 4 && startsFirst == 0) subscribe();
    launch(kMix, streams.at(round % 2), values, round);
    check(cuCtxSynchronize());
  }
  std::printf("%u launches\n", callbacks / 2);
  showDevice(values);
}

// Only the reset ends the context.
void reset(unsigned /*unused*/) {
  for (int life = 0; life < 2; ++life) {
    start();
    check(cuDevicePrimaryCtxRelease(0));
    rounds(1);
    check(cuDevicePrimaryCtxReset(0));
  }
}

}  // namespace

Scenarios processScenarios() {
  return {{"rounds",
           [](unsigned count) {
             start();
             rounds(count);
           }},
          {"idle", [](unsigned) { start(); }},
          {"paused", paused},
          {"killed", killed},
          {"killed-in-sync", killedInSync},
          {"forks", forks},
          {"profiled", profiled},
          {"reset", reset},
          {"fault", fault},
          {"unsupported", unsupported},
          {"ranges", ranges},
          {"nested-ranges", nestedRanges},
          {"modules", modules},
          {"cooperative", cooperative}};
}

}  // namespace scenario
