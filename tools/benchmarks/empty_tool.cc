// The least that any tool on CUPTI costs: a callback for launches that does nothing and, with EMPTY_TOOL_ACTIVITY set,
// records of kernels that nobody reads. It is loaded through CUDA_INJECTION64_PATH.
#include <cupti.h>

#include <cstdint>
#include <cstdlib>
#include <initializer_list>

namespace {

constexpr std::size_t kBufferBytes = 1 << 20;

void require(CUptiResult result) {
  if (result != CUPTI_SUCCESS) std::abort();
}

}  // namespace

extern "C" int InitializeInjection() {  // NOLINT(readability-identifier-naming): the driver's name
  CUpti_SubscriberHandle subscriber = nullptr;
  require(cuptiSubscribe(&subscriber, [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {}, nullptr));
  for (const auto id : {CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx})
    require(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id));
  if (std::getenv("EMPTY_TOOL_ACTIVITY") == nullptr) return 1;
  const auto provide = [](std::uint8_t** buffer, std::size_t* size, std::size_t* mostRecords) {
    *buffer = new std::uint8_t[kBufferBytes];
    *size = kBufferBytes;
    *mostRecords = 0;
  };
  const auto discard = [](CUcontext, std::uint32_t, std::uint8_t* buffer, std::size_t, std::size_t) {
    delete[] buffer;
  };
  require(cuptiActivityRegisterCallbacks(provide, discard));
  require(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
  return 1;
}
