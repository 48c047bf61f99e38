#pragma once

#include <string>

#include "driver/sanitizer_api.h"

namespace rewarp {

// The Compute Sanitizer API, which puts calls to kernels/instrumentation/patches.cu into any machine code. It is loaded
// only when needed, since compute-sanitizer itself cannot run beside it. Failures throw Status::CannotRun.
class Sanitizer {
 public:
  // Each takes in the one before: global memory; shared memory and barriers; mbarriers, and where threads start and
  // end.
  enum class Reach : std::uint8_t { Footprints, Delays, Failures };

  static bool isInstalled();

  Sanitizer();

  // Once CUDA has started.
  void loadPatches() const;
  void patch(CUmodule module, Reach reach) const;
  void setProbe(CUfunction kernel, std::uint64_t probe) const;
  std::uint64_t addressOf(CUmodule module, const char* kernel) const;

 private:
  void check(SanitizerResult result, const char* doing) const;

  decltype(&sanitizerAddPatchesFromFile) addPatches_ = nullptr;
  decltype(&sanitizerPatchInstructions) patchInstructions_ = nullptr;
  decltype(&sanitizerPatchModule) patchModule_ = nullptr;
  decltype(&sanitizerSetCallbackData) setData_ = nullptr;
  decltype(&sanitizerGetFunctionPcAndSize) findFunction_ = nullptr;
  decltype(&sanitizerGetResultString) nameResult_ = nullptr;
};

}  // namespace rewarp
