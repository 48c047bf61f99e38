#include "tools/emulator/nccl/nccl.h"

#include <random>

#include "tools/emulator/driver/runtime_hooks.h"

namespace rewarp::emulator {
namespace {

constexpr int kNcclVersion = 22809;

// Capture asks these inside a call.
constexpr NcclQueries kOwnQueries = {[](ncclComm_t comm, int* rank) {
                                       *rank = static_cast<int>(comm->endpoint->rank);
                                       return ncclSuccess;
                                     },
                                     [](ncclComm_t comm, int* size) {
                                       *size = static_cast<int>(comm->endpoint->size);
                                       return ncclSuccess;
                                     }};

CUresult runNcclBody(void* body) {
  CUcontext primary = nullptr;
  if (Contexts::top() == nullptr && cuDevicePrimaryCtxRetain(&primary, 0) == CUDA_SUCCESS) cuCtxSetCurrent(primary);
  thisThread().inside = ThreadState::Inside::Driver;
  thisThread().nccl = &kOwnQueries;
  const auto leave = kj::defer([] { thisThread().nccl = nullptr; });
  (*static_cast<kj::FunctionParam<void()>*>(body))();
  return CUDA_SUCCESS;
}

}  // namespace

Table<ncclComm>& communicators() {
  static auto* all = new Table<ncclComm>;
  return *all;
}

// Not thread_local, since calls come in after a thread's destructors have run.
NcclGroup& groupOfThread() {
  static auto* all = new std::map<std::thread::id, NcclGroup>;
  return (*all)[std::this_thread::get_id()];
}

ncclResult_t ncclApi(kj::FunctionParam<void()> body, const char* name) {
  const RuntimeCall call{name, false, false, runNcclBody, &body};
  switch (rewarpRunRuntimeCall(&call)) {
    case CUDA_SUCCESS:
      return ncclSuccess;
    case CUDA_ERROR_INVALID_VALUE:
    case CUDA_ERROR_INVALID_HANDLE:
      return ncclInvalidArgument;
    case CUDA_ERROR_ILLEGAL_STATE:
      return ncclInvalidUsage;
    case CUDA_ERROR_UNKNOWN:
      return ncclRemoteError;
    default:
      return ncclUnhandledCudaError;
  }
}

// These first ones do not start CUDA, so that a program can fork after them.
ncclResult_t ncclGetVersion(int* version) {
  offer(version, kNcclVersion);
  return version == nullptr ? ncclInvalidArgument : ncclSuccess;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* uniqueId) {
  if (uniqueId == nullptr) return ncclInvalidArgument;
  std::random_device random;
  std::ranges::generate(uniqueId->internal, [&] { return static_cast<char>(random()); });
  return ncclSuccess;
}

const char* errorString(ncclResult_t result) asm("rewarp_ncclGetErrorString");
const char* errorString(ncclResult_t result) {
  constexpr std::array kTexts = {"no error",         "unhandled cuda error", "unhandled system error", "internal error",
                                 "invalid argument", "invalid usage",        "a rank has gone",        "in progress"};
  return result >= 0 && std::cmp_less(int{result}, kTexts.size()) ? kTexts.at(result) : "unknown result code";
}

const char* lastError() asm("rewarp_ncclGetLastError");
const char* lastError() { return ""; }

ncclResult_t ncclMemAlloc(void** ptr, size_t size) {
  return ncclApi([&] {
    thisThread().inside = ThreadState::Inside::Runtime;
    const CUresult result = cuMemAlloc(reinterpret_cast<CUdeviceptr*>(ptr), size);
    require(result == CUDA_SUCCESS, result);
  });
}

ncclResult_t ncclMemFree(void* ptr) {
  return ncclApi([&] {
    thisThread().inside = ThreadState::Inside::Runtime;
    const CUresult result = cuMemFree(addressOf(ptr));
    require(result == CUDA_SUCCESS, result);
  });
}

ncclResult_t ncclGroupStart() {
  return ncclApi([] {
    ++groupOfThread().depth;
    record(ncclGroupStart_args{});
  });
}

ncclResult_t ncclGroupEnd() {
  return ncclApi([] {
    require(groupOfThread().depth > 0, CUDA_ERROR_ILLEGAL_STATE);
    --groupOfThread().depth;
    recordNccl(ncclGroupEnd_args{});
  });
}

}  // namespace rewarp::emulator
