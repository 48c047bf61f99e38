// Decides where each hooked function leads, and handles the few that matter before anything is recorded.
#include <cuda.h>
#include <dlfcn.h>

#include <climits>
#include <cstdio>
#include <cstring>

#include "driver/nccl.h"
#include "recorder/frontends/hooks/preload/stubs.h"

namespace rewarp {
namespace {

std::atomic<bool> hasStarted;
std::atomic<bool> hasProfiler;
std::atomic<Hook> onCall;
std::atomic<void (*)()> onProfiler;

bool startsWith(const char* name, const char* start) { return std::strncmp(name, start, std::strlen(start)) == 0; }

// The injected library starts only once, whichever threads come here.
void startRecording() {
  Dl_info self;
  dladdr(&hasStarted, &self);
  char path[PATH_MAX];
  const auto folder = static_cast<int>(std::strrchr(self.dli_fname, '/') - self.dli_fname);
  std::snprintf(path, sizeof path, "%.*s/../librewarp-inject.so", folder, self.dli_fname);
  if (void* library = dlopen(path, RTLD_NOW)) {
    const HookHandlers handlers = reinterpret_cast<HookHandlers (*)()>(nextDlsym()(library, kStartHooksSymbol))();
    onCall = handlers.onCall;
    onProfiler = handlers.onProfiler;
    if (hasProfiler && handlers.onProfiler != nullptr) handlers.onProfiler();
  } else {
    std::fprintf(stderr, "rewarp: a process is not recorded: %s\n", dlerror());
  }
  hasStarted = true;
}

// Its address tells which version and spelling of the function the driver has chosen.
int getProcAddress(const HookedCall& call, Hook real) {
  const int result = call.passTo(real);
  const auto* wanted = std::bit_cast<const char*>(call.words[0]);
  auto** found = std::bit_cast<void**>(call.words[1]);
  if (result != CUDA_SUCCESS || found == nullptr || *found == nullptr || isStub(*found)) return result;
  Dl_info symbol;
  const bool isExported =
      dladdr(*found, &symbol) != 0 && symbol.dli_saddr == *found && startsWith(symbol.dli_sname, wanted);
  // No handler has that name, so the call counts as unsupported unless all its versions are harmless.
  char unknownVersion[128];
  std::snprintf(unknownVersion, sizeof unknownVersion, "%s_unknown", wanted);
  *found = stubFor(isExported ? symbol.dli_sname : unknownVersion, *found);
  return result;
}

}  // namespace

int onFirstCall(REWARP_HOOK_PARAMETERS) {
  const HookedCall call = REWARP_HOOK_ARGUMENTS;
  const char* name = call.slot->name;
  Hook real = call.slot->real;
  if (real == nullptr) real = findReal(name, __builtin_return_address(0));
  if (real == nullptr) return isOfNccl(name) ? int{ncclSystemError} : CUDA_ERROR_NOT_FOUND;

  if (startsWith(name, "cupti")) {
    hasProfiler = true;
    if (void (*yield)() = onProfiler) yield();
    return call.passTo(real);
  }
  call.slot->real = real;
  if (startsWith(name, "cuGetProcAddress")) return getProcAddress(call, real);
  // A call of NCCL may be the one that starts CUDA.
  if (!hasStarted && (startsWith(name, "cuInit") || isOfNccl(name))) startRecording();
  if (!hasStarted) return call.passTo(real);
  const Hook target = onCall != nullptr ? onCall.load() : real;
  call.slot->target = target;
  return call.passTo(target);
}

}  // namespace rewarp
