#include "tools/emulator/cudart/runtime.h"

#include <map>

#include "tools/emulator/driver/runtime_hooks.h"

namespace rewarp::cudart {
namespace {

CUresult runBody(void* body) try {
  CUcontext current = nullptr;
  drive(cuCtxGetCurrent, &current);
  if (current == nullptr) drive(cuCtxSetCurrent, primaryContextOf(0));
  (*static_cast<kj::FunctionParam<void()>*>(body))();
  return CUDA_SUCCESS;
} catch (const Failure& failure) {
  return as<CUresult>(failure.error);
}

cudaError_t runCall(kj::FunctionParam<void()>& body, const char* name, bool allowedInHostFunction) {
  ThreadState& thread = thisThread();
  const emulator::RuntimeCall call{name, thread.perThreadSpelling, allowedInHostFunction, runBody, &body};
  const auto result = as<cudaError_t>(emulator::rewarpRunRuntimeCall(&call));
  if (result != cudaSuccess && result != cudaErrorNotReady) thread.lastError = result;
  return result;
}

}  // namespace

ThreadState& thisThread() {
  thread_local ThreadState thread;
  return thread;
}

cudaError_t api(kj::FunctionParam<void()> body, const char* name) { return runCall(body, name, false); }

cudaError_t apiAnywhere(kj::FunctionParam<void()> body, const char* name) { return runCall(body, name, true); }

// The runtime holds one reference for good. The driver's lock guards this.
CUcontext primaryContextOf(int device) {
  static auto* all = new std::map<int, CUcontext>;
  CUcontext& primary = (*all)[device];
  if (primary == nullptr) drive(cuDevicePrimaryCtxRetain, &primary, device);
  return primary;
}

}  // namespace rewarp::cudart
