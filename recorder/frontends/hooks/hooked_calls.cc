#include "recorder/frontends/hooks/hooked_calls.h"

#include <dlfcn.h>

#include "recorder/capture/calls/callers.h"
#include "recorder/capture/capture.h"
#include "recorder/capture/work/work_describer.h"
#include "recorder/frontends/hooks/argument_packing.h"

namespace rewarp {
namespace {

// Which context a call may destroy.
enum class Destroys : std::uint8_t { None, Named, Current, Primary };

// What to do about one function.
struct Recipe {
  const CallTable::Row* row = nullptr;
  const ArgumentPacking* packing = nullptr;
  Destroys destroys{};
  bool copies = false;
  std::optional<NcclQueries> nccl{};  // for one of its functions
};

// A process may hold two copies of NCCL, and only its own can be asked about a communicator.
NcclQueries queriesBeside(Hook function) {
  Dl_info object;
  if (dladdr(reinterpret_cast<void*>(function), &object) == 0) return {};
  void* library = dlopen(object.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  return {reinterpret_cast<NcclQueries::Query>(dlsym(library, "ncclCommUserRank")),
          reinterpret_cast<NcclQueries::Query>(dlsym(library, "ncclCommCount"))};
}

Destroys destroysOf(std::string_view function) {
  if (function.starts_with("cuCtxDestroy")) return Destroys::Named;
  if (function.starts_with("cuCtxDetach")) return Destroys::Current;
  const bool isPrimary =
      function.starts_with("cuDevicePrimaryCtxRelease") || function.starts_with("cuDevicePrimaryCtxReset");
  return isPrimary ? Destroys::Primary : Destroys::None;
}

const Recipe& learnRecipe(Capture& capture, HookSlot& slot) {
  static std::mutex mutex;
  const InsideRewarp inside;
  const auto nccl = isOfNccl(slot.name) ? std::optional(queriesBeside(slot.real)) : std::nullopt;
  const std::lock_guard lock(mutex);
  if (slot.recipe == nullptr) {
    const CallTable::Row& row = capture.table.rowOf(slot.name);
    slot.recipe = new Recipe{&row, ArgumentPacking::of(withoutPerThreadSuffix(slot.name)), destroysOf(slot.name),
                             std::string_view(slot.name).starts_with("cuMemcpy"), nccl};
    if (row.kind == CallTable::Class::NoEffect) slot.target = slot.real.load();
  }
  return *static_cast<const Recipe*>(slot.recipe.load());
}

bool isPrimaryActive(const Driver& driver, CUdevice device) {
  unsigned flags = 0;
  int active = 0;
  return driver.cuDevicePrimaryCtxGetState(device, &flags, &active) == CUDA_SUCCESS && active != 0;
}

// Makes a call that may destroy a context, and tells `call` if it did. That depends on counts in the driver.
CUresult passAndWatchContext(Call& call, Handles& handles, const HookedCall& hooked, Destroys destroys) {
  const Driver& driver = call.recording.driver;
  const auto device = static_cast<CUdevice>(hooked.words[0]);
  CUcontext doomed = destroys == Destroys::Primary ? nullptr : pointerTo<CUctx_st>(hooked.words[0]);
  if (destroys == Destroys::Primary) call.thread.locked([&] { doomed = handles.primaryContexts[device]; });
  const auto result = static_cast<CUresult>(hooked.passTo(hooked.slot->real));
  driver.cuCtxGetCurrent(&call.context);
  const bool lives = destroys == Destroys::Primary ? isPrimaryActive(driver, device)
                                                   : destroys == Destroys::Current && call.context == doomed;
  if (doomed != nullptr && !lives) call.destroyedContexts.push_back(doomed);
  return result;
}

// NCCL hands over its parameters as one buffer, in the `extra` of cuLaunchKernelEx.
void noteInnerLaunch(Call& call, const HookedCall& hooked) {
  if (withoutPerThreadSuffix(hooked.slot->name) != "cuLaunchKernelEx") return;
  const ByteView parameters = packedParameters(pointerTo<void*>(hooked.words[3]));
  if (!parameters.empty()) call.innerLaunches->emplace_back(parameters.begin(), parameters.end());
}

// A copy leaves its host address all over the stack. PyTorch builds a later kernel's parameters there, and leaves some
// of their words unset. If one held that address, the whole buffer would count as one that kernels reach, and be read
// several times in each step.
[[gnu::noinline]] void wipeStackBelow() {
  std::array<std::uint8_t, 16 * kKiB> below;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  explicit_bzero(below.data(), below.size());
}

}  // namespace

int onHookedCall(REWARP_HOOK_PARAMETERS) {
  HookedCall hooked = REWARP_HOOK_ARGUMENTS;
  const Hook real = hooked.slot->real.load(std::memory_order_relaxed);
  Capture* capture = Capture::active();
  if (capture == nullptr) return hooked.passTo(real);
  int errnoOfProgram = errno;
  const auto* recipe = static_cast<const Recipe*>(hooked.slot->recipe.load(std::memory_order_acquire));
  if (recipe == nullptr) recipe = &learnRecipe(*capture, *hooked.slot);
  const CallTable::Row& row = *recipe->row;
  Call* started = Call::startedOnThisThread();
  if (row.kind == CallTable::Class::NoEffect || (started != nullptr ? started->depth > 0 : InsideRewarp::now())) {
    if (started != nullptr && started->innerLaunches) noteInnerLaunch(*started, hooked);
    return hooked.passTo(real);
  }
  if (started == nullptr && isThreadOfNccl()) {
    InsideRewarp::stayForGood();
    errno = errnoOfProgram;
    return hooked.passTo(real);
  }

  Call& call = started != nullptr ? *started : capture->callOfThisThread();
  const InsideRewarp inside = call.thread.hideFromProgram();  // the driver's locks order nothing for the program
  call.context = nullptr;
  // The runtime tidies up at exit, when the driver has gone already.
  if (call.recording.driver.cuCtxGetCurrent(&call.context) == CUDA_ERROR_DEINITIALIZED) return hooked.passTo(real);
  ++call.depth;
  call.nccl = recipe->nccl ? &*recipe->nccl : nullptr;
  HookedCall::Words arguments;  // NOLINT(cppcoreguidelines-pro-type-member-init): room for any struct of them
  if (recipe->packing != nullptr) recipe->packing->pack(hooked.words, &arguments);
  capture->enter(call, row, &arguments);
  if (recipe->packing != nullptr) recipe->packing->unpack(&arguments, hooked.words);

  errno = errnoOfProgram;
  call.correlation = 0;
  call.awaitsCorrelation = true;
  const int result = recipe->destroys == Destroys::None
                         ? hooked.passTo(real)
                         : passAndWatchContext(call, capture->process.handles, hooked, recipe->destroys);
  call.awaitsCorrelation = false;
  call.isInProgress = call.nccl != nullptr && result == ncclInProgress;
  errnoOfProgram = errno;

  capture->finish(
      call, row, &arguments,
      call.nccl != nullptr ? resultForTrace(static_cast<ncclResult_t>(result)) : static_cast<CUresult>(result));
  --call.depth;
  if (recipe->copies) {
    explicit_bzero(&hooked, sizeof hooked);
    explicit_bzero(&arguments, sizeof arguments);
    wipeStackBelow();
  }
  errno = errnoOfProgram;
  return result;
}

}  // namespace rewarp
