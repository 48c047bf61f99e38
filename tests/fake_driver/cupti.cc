// The part of CUPTI that needs a driver. Callback names still come from the real library.
#include <atomic>
#include <bitset>
#include <chrono>
#include <utility>

#include <thread>

#include "tests/fake_driver/fake.h"

namespace fake {
namespace {

CUpti_CallbackFunc subscriber = nullptr;
std::bitset<4096> enabled;
bool reportsContexts = false;
std::atomic<std::uint32_t> lastCorrelation = 0;
thread_local std::uint32_t correlation = 0;

std::atomic<bool> timesKernels = false;
std::mutex activityMutex;
CUpti_BuffersCallbackRequestFunc requestBuffer = nullptr;
CUpti_BuffersCallbackCompleteFunc completeBuffer = nullptr;
auto& pendingRecords = *new std::vector<CUpti_ActivityKernel10>;

std::uint64_t now() { return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count(); }

}  // namespace

CUresult traced(CUpti_CallbackId id, void* arguments, const std::function<CUresult()>& body) {
  CUresult result = CUDA_SUCCESS;
  CUpti_CallbackData data{};
  data.functionParams = arguments;
  data.functionReturnValue = &result;
  data.context = theContext();
  data.correlationId = ++lastCorrelation;
  const auto notify = [&](CUpti_ApiCallbackSite site) {
    data.callbackSite = site;
    if (enabled[id]) subscriber(nullptr, CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
  };
  notify(CUPTI_API_ENTER);
  correlation = data.correlationId;
  {
    const std::lock_guard lock(driverMutex());
    if (setting("FAKE_CATCH_UP", 0) != 0) finishAll();
    result = body();
    if (setting("CUDA_LAUNCH_BLOCKING", 0) != 0 && finishAll() != CUDA_SUCCESS &&
        id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx)
      result = finishAll();
  }
  if (data.correlationId % 3 == 0) std::this_thread::sleep_for(std::chrono::microseconds(setting("FAKE_DAWDLE", 0)));
  notify(CUPTI_API_EXIT);
  return result;
}

std::uint32_t currentCorrelation() { return correlation; }

void reportEndOfContext() {
  CUpti_ResourceData data{};
  data.context = theContext();
  if (reportsContexts)
    subscriber(nullptr, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, &data);
}

void reportKernel(std::uint32_t launch) {
  const std::lock_guard lock(activityMutex);
  if (!timesKernels) return;
  CUpti_ActivityKernel10& record = pendingRecords.emplace_back();
  record.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
  record.correlationId = launch;
  record.start = record.end = now();
}

}  // namespace fake

using namespace fake;

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback, void*) {
  if (subscriber != nullptr || setting("FAKE_CUPTI_TAKEN", 0) != 0)
    return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  if (setting("FAKE_CUDA_VERSION", CUDA_VERSION) < 13000) return CUPTI_ERROR_NOT_INITIALIZED;
  subscriber = callback;
  *handle = reinterpret_cast<CUpti_SubscriberHandle>(&subscriber);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle) {
  enabled.reset();
  subscriber = nullptr;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle, CUpti_CallbackDomain domain,
                                CUpti_CallbackId cbid) {
  if (domain == CUPTI_CB_DOMAIN_DRIVER_API) enabled[cbid] = enable != 0;
  reportsContexts |= domain == CUPTI_CB_DOMAIN_RESOURCE && cbid == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(uint64_t* timestamp) {
  *timestamp = now();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind) {
  timesKernels = true;
  return CUPTI_SUCCESS;
}
CUptiResult cuptiActivityDisable(CUpti_ActivityKind) {
  timesKernels = false;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  const std::lock_guard lock(activityMutex);
  requestBuffer = request;
  completeBuffer = complete;
  return CUPTI_SUCCESS;
}

// One record to a buffer.
CUptiResult cuptiActivityFlushAll(uint32_t) {
  std::unique_lock lock(activityMutex);
  const auto records = std::exchange(pendingRecords, {});
  lock.unlock();
  for (const CUpti_ActivityKernel10& record : records) {
    std::uint8_t* buffer = nullptr;
    std::size_t size = 0;
    std::size_t limit = 0;
    requestBuffer(&buffer, &size, &limit);
    std::memcpy(buffer, &record, sizeof record);
    completeBuffer(nullptr, 0, buffer, size, sizeof record);
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t, CUpti_Activity** record) {
  if (*record != nullptr) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  *record = reinterpret_cast<CUpti_Activity*>(buffer);
  return CUPTI_SUCCESS;
}
