#include "recorder/frontends/cupti/callbacks.h"

#include <fmt/core.h>

#include "recorder/frontends/cupti/callback_rows.h"
#include "recorder/frontends/cupti/library.h"

namespace rewarp {
namespace {

const std::vector<const CallTable::Row*>* callbackRows = nullptr;

void onCall(Capture& capture, const CallTable::Row& row, const CUpti_CallbackData& data) {
  Call* started = Call::startedOnThisThread();
  if (started == nullptr && InsideRewarp::now()) return;  // a thread of our own
  Call& call = started != nullptr ? *started : capture.callOfThisThread();
  void* const arguments = const_cast<void*>(data.functionParams);  // they lie as driver/arguments.h has them
  if (data.callbackSite == CUPTI_API_ENTER) {
    if (++call.depth != 1) return;
    call.context = data.context;
    call.correlation = data.correlationId;
    char none = 0;
    capture.enter(call, row, arguments != nullptr ? arguments : &none);
  } else if (call.depth > 0) {
    if (call.depth == 1) {
      call.context = data.context;
      capture.finish(call, row, arguments, *static_cast<CUresult*>(data.functionReturnValue));
    }
    --call.depth;
  }
}

// The driver holds locks of its own here, so this only takes notes for the call's handler.
void onResource(CUpti_CallbackId id, const CUpti_ResourceData& data) {
  Call* call = Call::startedOnThisThread();
  if (call == nullptr || call->depth != 1) return;
  if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) return call->destroyedContexts.push_back(data.context);
  const auto& graph = *static_cast<const CUpti_GraphData*>(data.resourceDescriptor);
  std::uint64_t nodeId = 0;
  if (cupti().cuptiGetGraphNodeId(graph.node, &nodeId) == CUPTI_SUCCESS) {
    call->clonedNodes.push_back({nodeId, graph.node, graph.originalNode});
  }
}

void CUPTIAPI dispatchCalls(void* /*unused*/, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* details) {
  Capture* capture = Capture::active();
  if (capture == nullptr) return;
  const auto keepErrno = kj::defer([saved = errno] { errno = saved; });
  if (domain != CUPTI_CB_DOMAIN_DRIVER_API) return onResource(id, *static_cast<const CUpti_ResourceData*>(details));
  onCall(*capture, *(*callbackRows)[id], *static_cast<const CUpti_CallbackData*>(details));
}

void CUPTIAPI dispatchIds(void* /*unused*/, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* details) {
  if (domain != CUPTI_CB_DOMAIN_DRIVER_API) return onResource(id, *static_cast<const CUpti_ResourceData*>(details));
  Call* call = Call::startedOnThisThread();
  // NCCL may prepare its kernel with copies, so there the last one counts.
  if (call != nullptr && std::exchange(call->awaitsCorrelation, call->awaitsCorrelation && call->nccl != nullptr))
    call->correlation = static_cast<const CUpti_CallbackData*>(details)->correlationId;
}

// CUPTI 13.2 does not refuse a driver that it cannot serve: it crashes.
bool isDriverTooOld(const Capture& capture) {
  return capture.process.recording.driver.cudaVersion() < kOldestCudaVersion;
}

bool queuesTimedWork(std::string_view function) {
  return std::ranges::any_of(std::array{"cuLaunch", "cuMemcpy", "cuMemset", "cuGraphLaunch"},
                             [&](const char* start) { return function.starts_with(start); });
}

}  // namespace

void subscribeForCalls(Capture& capture) {
  Journal& journal = capture.process.recording.journal;
  if (!cupti().whyMissing.empty())
    return journal.giveUp("CUDA was started past the hooks, or without them, and " + cupti().whyMissing);
  if (isDriverTooOld(capture))
    return journal.giveUp("CUPTI needs NVIDIA driver 580 or newer. Record with --capture hooks and pass LD_PRELOAD on");
  callbackRows = new std::vector(rowsOfCallbacks(capture.table, cupti().cuptiGetCallbackName));
  CUpti_SubscriberHandle subscriber = nullptr;
  const CUptiResult result = cupti().cuptiSubscribe(&subscriber, dispatchCalls, nullptr);
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
    return journal.giveUp(
        "another tool holds CUPTI, which serves only one. Record with --capture hooks and pass LD_PRELOAD on, or "
        "without profilers and debuggers");
  }
  if (result != CUPTI_SUCCESS) {
    return journal.giveUp(
        fmt::format("CUPTI refused with error {}. Run `rewarp doctor` here", static_cast<int>(result)));
  }
  for (CUpti_CallbackId id = 1; id < callbackRows->size(); ++id) {
    const CallTable::Row* row = (*callbackRows)[id];
    if (row != nullptr && row->kind != CallTable::Class::NoEffect) {
      cupti().cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
    }
  }
  for (const auto id : {CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED}) {
    cupti().cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, id);
  }
}

CUpti_SubscriberHandle subscribeForDeviceOrder() {
  const Capture* capture = Capture::active();
  if (capture == nullptr || isDriverTooOld(*capture)) return nullptr;
  CUpti_SubscriberHandle subscriber = nullptr;
  if (cupti().cuptiSubscribe(&subscriber, dispatchIds, nullptr) != CUPTI_SUCCESS) return nullptr;
  for (CUpti_CallbackId id = 1; id < CUPTI_DRIVER_TRACE_CBID_SIZE; ++id) {
    const char* name = nullptr;
    cupti().cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &name);
    if (name != nullptr && queuesTimedWork(name))
      cupti().cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
  }
  cupti().cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED);
  return subscriber;
}

}  // namespace rewarp
