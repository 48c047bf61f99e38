#include "replayer/engines/gpu/sanitizer.h"

#include <dlfcn.h>

#include "driver/nvidia_libraries.h"
#include "format/base/bytes.h"
#include "format/base/error.h"
#include "format/base/installation.h"

namespace rewarp {
namespace {

struct Patch {
  Sanitizer_InstructionId instruction;
  const char* function;
  Sanitizer::Reach reach{};
};

constexpr Patch kPatches[] = {
    {SANITIZER_INSTRUCTION_GLOBAL_MEMORY_ACCESS, "onGlobalAccess"},
    {SANITIZER_INSTRUCTION_MEMCPY_ASYNC, "onAsyncCopy"},
    {SANITIZER_INSTRUCTION_BULK_COPY_GLOBAL_TO_SHARED, "onBulkLoad"},
    {SANITIZER_INSTRUCTION_BULK_COPY_SHARED_TO_GLOBAL, "onBulkStore"},
    {SANITIZER_INSTRUCTION_BULK_REDUCTION_SHARED_TO_GLOBAL, "onBulkReduction"},
    {SANITIZER_INSTRUCTION_SHARED_MEMORY_ACCESS, "onSharedAccess", Sanitizer::Reach::Delays},
    {SANITIZER_INSTRUCTION_BARRIER, "onBarrier", Sanitizer::Reach::Delays},
    {SANITIZER_INSTRUCTION_CUDA_BARRIER_ATTEMPT, "onPhaseTest", Sanitizer::Reach::Failures},
    {SANITIZER_INSTRUCTION_BLOCK_ENTER, "onEnter", Sanitizer::Reach::Failures},
    {SANITIZER_INSTRUCTION_BLOCK_EXIT, "onExit", Sanitizer::Reach::Failures},
};

const std::string& pathOfSanitizer() {
  static const std::string path = findLibrary(kSanitizerApi, libraryFolder()).path;
  return path;
}

}  // namespace

bool Sanitizer::isInstalled() { return !pathOfSanitizer().empty(); }

Sanitizer::Sanitizer() {
  if (!isInstalled()) {
    fail(Status::CannotRun, "kernels cannot be watched or delayed on a GPU: {}. --engine cpu needs none",
         kSanitizerApi.missing());
  }
  if (dlopen(pathOfSanitizer().c_str(), RTLD_NOW | RTLD_GLOBAL) == nullptr) {
    fail(Status::CannotRun, "cannot load the Compute Sanitizer API: {}", dlerror());
  }
  const auto load = []<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(RTLD_DEFAULT, name));
    if (function == nullptr) fail(Status::CannotRun, "{} lacks {}", pathOfSanitizer(), name);
  };
  decltype(&sanitizerSubscribe) subscribe = nullptr;
  load(subscribe, "sanitizerSubscribe");
  load(addPatches_, "sanitizerAddPatchesFromFile");
  load(patchInstructions_, "sanitizerPatchInstructions");
  load(patchModule_, "sanitizerPatchModule");
  load(setData_, "sanitizerSetCallbackData");
  load(findFunction_, "sanitizerGetFunctionPcAndSize");
  load(nameResult_, "sanitizerGetResultString");
  // Patching works only for a subscriber, even one that wants no callback.
  Sanitizer_SubscriberHandle subscriber = nullptr;
  const auto ignore = [](void*, Sanitizer_CallbackDomain, Sanitizer_CallbackId, const void*) {};
  check(subscribe(&subscriber, ignore, nullptr), "start");
}

void Sanitizer::check(SanitizerResult result, const char* doing) const {
  if (result == SANITIZER_SUCCESS) return;
  const char* name = "an unknown error";
  nameResult_(result, &name);
  fail(Status::CannotRun,
       "the Compute Sanitizer API cannot {}: {}. Use --no-patches, --engine cpu, or another copy than {}", doing, name,
       pathOfSanitizer());
}

void Sanitizer::loadPatches() const {
  check(addPatches_((libraryFolder() / "patches.fatbin").c_str(), nullptr), "load rewarp's patches on this GPU");
}

void Sanitizer::patch(CUmodule module, Reach reach) const {
  for (const Patch& patch : kPatches) {
    if (patch.reach <= reach) check(patchInstructions_(patch.instruction, module, patch.function), "patch code");
  }
  check(patchModule_(module), "patch code");
}

void Sanitizer::setProbe(CUfunction kernel, std::uint64_t probe) const {
  check(setData_(kernel, pointerTo(probe)), "prepare a launch");
}

std::uint64_t Sanitizer::addressOf(CUmodule module, const char* kernel) const {
  std::uint64_t address = 0;
  std::uint64_t size = 0;
  check(findFunction_(module, kernel, &address, &size), "find a kernel");
  return address;
}

}  // namespace rewarp
