// Small driver-API programs for the end-to-end tests: `scenario NAME [NUMBER]`. They print what they download.
#pragma once

#include <cuda.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "format/base/bytes.h"

namespace scenario {

using rewarp::addressOf;
using rewarp::pointerTo;

constexpr unsigned kCount = 64;
constexpr std::size_t kBytes = kCount * sizeof(unsigned);
constexpr const char* kMix = "_Z3mixPjj";

using Scenarios = std::map<std::string, std::function<void(unsigned)>>;
Scenarios growthScenarios();
Scenarios handOverScenarios();
Scenarios memoryScenarios();
Scenarios orderScenarios();
Scenarios processScenarios();
Scenarios rankScenarios();
Scenarios signalScenarios();
Scenarios systemScenarios();
Scenarios valueScenarios();
Scenarios variationScenarios();
Scenarios waitScenarios();

// Starts CUDA, and loads the module that `launch` uses.
void start(const char* ptx = ".target sm_75");
// PTX for a kernel of that name which does what the fake driver's `flip` does.
std::string flipNamed(const std::string& name);
// Starts CUDA with `flip`, so that the emulator can run the scenario too. Returns values for it.
CUdeviceptr startFlipping();
// Prints the result.
void flip(CUdeviceptr values, unsigned times = 1);
CUmodule& module();
CUfunction kernel(const char* name);
void check(CUresult result);

CUstream newStream(unsigned flags = CU_STREAM_NON_BLOCKING);
CUdeviceptr deviceRamp(std::size_t count = kCount);
unsigned* pinnedRamp();
void show(const unsigned* values, std::size_t count = kCount);
void showDevice(CUdeviceptr values, std::size_t count = kCount);

template <class... Arguments>
void launch(const char* name, CUstream stream, Arguments... arguments) {
  const CUlaunchConfig config{1, 1, 1, kCount, 1, 1, 0, stream, nullptr, 0};
  std::vector<void*> parameters{&arguments...};
  check(cuLaunchKernelEx(&config, kernel(name), parameters.data(), nullptr));
}

}  // namespace scenario
