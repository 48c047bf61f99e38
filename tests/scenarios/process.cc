#include <nvtx3/nvToolsExt.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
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
  if (fork() == 0) return start(), rounds(1);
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
  CUipcMemHandle shared{};
  check(cuIpcGetMemHandle(&shared, deviceRamp()));
  rounds(1);
}

void ranges(unsigned /*unused*/) {
  start();
  nvtxRangePushA("step\x1b[2J\n\xff");
  rounds(1);
  nvtxRangePop();
}

void cooperative(unsigned blocks) {
  start();
  CUlaunchAttribute attribute{CU_LAUNCH_ATTRIBUTE_COOPERATIVE, {}, {.cooperative = 1}};
  const CUlaunchConfig config{blocks, 1, 1, 1, 1, 1, 0, nullptr, &attribute, 1};
  check(cuLaunchKernelEx(&config, kernel("crash"), nullptr, nullptr));
}

}  // namespace

Scenarios processScenarios() {
  return {{"rounds", [](unsigned count) { start(), rounds(count); }},
          {"idle", [](unsigned) { start(); }},
          {"paused", paused},
          {"killed", killed},
          {"killed-in-sync", killedInSync},
          {"forks", forks},
          {"fault", fault},
          {"unsupported", unsupported},
          {"ranges", ranges},
          {"cooperative", cooperative}};
}

}  // namespace scenario
