#include <dlfcn.h>

#include <fstream>
#include <map>
#include <thread>

#include "tests/fake_driver/fake.h"

namespace fake {

std::uint64_t setting(const char* name, std::uint64_t otherwise) {
  const char* value = std::getenv(name);
  return value == nullptr ? otherwise : std::stoull(value);
}

bool isLazy() {
  static const bool lazy = setting("FAKE_LAZY", 0) != 0;
  return lazy;
}

std::recursive_mutex& driverMutex() {
  static auto* mutex = new std::recursive_mutex;
  return *mutex;
}

CUcontext theContext() { return pointerTo<CUctx_st>(0xc0); }

namespace {

CUdevice opened = 0;
bool isActive = false;

bool isAmong(const char* mask, CUdevice device) { return (setting(mask, 0) >> device & 1) != 0; }

}  // namespace
}  // namespace fake

using namespace fake;

CUresult cuInit(unsigned) {
  if (setting("FAKE_GPUS", 1) == 0) return CUDA_ERROR_NO_DEVICE;
  // As the real driver's threads do, this one takes signals that the others block later.
  std::thread([] { std::this_thread::sleep_for(std::chrono::hours(1)); }).detach();
  if (const char* path = std::getenv("CUDA_INJECTION64_PATH")) {
    if (void* library = dlopen(path, RTLD_NOW)) reinterpret_cast<int (*)()>(dlsym(library, "InitializeInjection"))();
  }
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  *name = error == CUDA_ERROR_NO_DEVICE ? "CUDA_ERROR_NO_DEVICE" : "CUDA_ERROR_ILLEGAL_ADDRESS";
  return error == CUDA_ERROR_NO_DEVICE || error == CUDA_ERROR_ILLEGAL_ADDRESS ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
  const auto architecture = static_cast<int>(setting("FAKE_ARCHITECTURE", 90));
  *value = 1;
  if (attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)
    *value = static_cast<int>(setting("FAKE_MULTIPROCESSORS", 1));
  if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) *value = architecture / 10;
  if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR) *value = architecture % 10;
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  *version = static_cast<int>(setting("FAKE_CUDA_VERSION", CUDA_VERSION));
  return CUDA_SUCCESS;
}
CUresult cuDeviceGetCount(int* count) {
  *count = static_cast<int>(setting("FAKE_GPUS", 1));
  return CUDA_SUCCESS;
}
CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  std::strncpy(name, isAmong("FAKE_OTHER_GPUS", device) ? "Other fake GPU" : "Fake GPU", size);
  return CUDA_SUCCESS;
}
CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) {
  *bytes = setting("FAKE_MEMORY", rewarp::kGiB);
  return CUDA_SUCCESS;
}
CUresult cuMemGetInfo(size_t* free, size_t* total) {
  cuDeviceTotalMem(total, 0);
  *free = isAmong("FAKE_FULL_GPUS", opened) ? 0 : *total;
  return CUDA_SUCCESS;
}
CUresult cuCtxSetCurrent(CUcontext) { return CUDA_SUCCESS; }
CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = theContext();
  return CUDA_SUCCESS;
}
CUresult cuCtxGetDevice(CUdevice* device) {
  *device = 0;
  return CUDA_SUCCESS;
}
CUresult cuCtxGetDevice_v2(CUdevice* device, CUcontext) {
  *device = 0;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  opened = device;
  isActive = true;
  if (const char* log = std::getenv("FAKE_GPU_LOG")) std::ofstream(log, std::ios::app) << std::to_string(device) + '\n';
  return FAKE_CALL(cuDevicePrimaryCtxRetain, context, device) { *context = theContext(); };
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value) { return FAKE_CALL(cuCtxSetLimit, limit, value){}; }
CUresult cuCtxPushCurrent(CUcontext) { return CUDA_SUCCESS; }
CUresult cuCtxPopCurrent(CUcontext* context) {
  *context = theContext();
  return CUDA_SUCCESS;
}

// A function that is newer than rewarp, and a version of a known one that has no symbol.
extern "C" CUresult cuSomethingNew(int* answer, float factor) {
  *answer = static_cast<int>(21 * factor);
  return CUDA_SUCCESS;
}
static CUresult destroyStreamAnotherWay(CUstream) { return CUDA_SUCCESS; }

CUresult cuGetProcAddress(const char* name, void** function, int, cuuint64_t, CUdriverProcAddressQueryResult*) {
  const std::map<std::string, void*> known = {{"cuGetProcAddress", reinterpret_cast<void*>(cuGetProcAddress)},
                                              {"cuInit", reinterpret_cast<void*>(cuInit)},
                                              {"cuMemAlloc", reinterpret_cast<void*>(cuMemAlloc)},
                                              {"cuSomethingNew", reinterpret_cast<void*>(cuSomethingNew)},
                                              {"cuStreamDestroy", reinterpret_cast<void*>(destroyStreamAnotherWay)}};
  *function = known.contains(name) ? known.at(name) : nullptr;
  return CUDA_SUCCESS;
}

// The primary context ends at a reset, and comes back when it is next retained.
CUresult cuDevicePrimaryCtxGetState(CUdevice, unsigned* flags, int* active) {
  *flags = 0;
  *active = isActive;
  return CUDA_SUCCESS;
}
CUresult cuDevicePrimaryCtxRelease(CUdevice device) { return FAKE_CALL(cuDevicePrimaryCtxRelease_v2, device){}; }
CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  return FAKE_CALL(cuDevicePrimaryCtxReset_v2, device) {
    finishAll();
    reportEndOfContext();
    forgetTextures();
    isActive = false;
  };
}
