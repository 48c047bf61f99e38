#include "tools/emulator/driver/api/contents.h"
#include "tools/emulator/driver/api/queries.h"

namespace rewarp::emulator {
namespace {

// An external event becomes a node of the graph that is being captured.
void captureExternal(CUstream stream, CUgraphNodeType type, CUevent event) {
  require(state().streams.capture(stream, eventContent(type, event)) != nullptr, CUDA_ERROR_ILLEGAL_STATE);
}

void recordEvent(CUevent handle, CUstream stream, unsigned flags) {
  Streams& streams = state().streams;
  CUevent_st& event = streams.events[handle];
  require(flags <= CU_EVENT_RECORD_EXTERNAL);
  require(event.context == streams[stream].context, CUDA_ERROR_INVALID_HANDLE);
  if (flags == CU_EVENT_RECORD_EXTERNAL) return captureExternal(stream, CU_GRAPH_NODE_TYPE_EVENT_RECORD, handle);
  if (streams.captureRecord(stream, event)) return;
  event.recorded = true;
  record(cuEventRecord_args{handle, stream});
}

CUevent_st& uncapturedEvent(CUevent handle) {
  CUevent_st& event = state().streams.events[handle];
  if (event.point.active()) spoil(*event.point.capture, CUDA_ERROR_CAPTURED_EVENT);
  return event;
}

// To wait for it, or ask about it, is unsafe during any capture that its mode does not excuse.
CUevent waitableEvent(CUevent handle) {
  uncapturedEvent(handle);
  state().streams.requireNoStrictCapture();
  return handle;
}

std::uint32_t idOf(Call& call, CUevent event) { return recordedProcess().handles.event(call, event); }

CUresult queryEvent(Call& call, CUevent event) {
  if (event->shared && !event->shared->hasReached(event->shared->lastRecord())) return CUDA_ERROR_NOT_READY;
  return answerQuery(schema::Target::EVENT, idOf(call, event));
}

// Its record may be another process's.
CUresult awaitShared(Call& call, const std::shared_ptr<SharedObject>& event, std::uint64_t record) {
  const auto isOver = [&] { return !event || event->hasReached(record) || stickyError() != CUDA_SUCCESS; };
  if (!isOver()) {
    waitInCall(call, [&] {
      while (!isOver()) std::this_thread::sleep_for(std::chrono::microseconds(200));
    });
  }
  return CUDA_SUCCESS;
}

void announceShared(CUevent event) {
  if (!event->shared) return;
  withRecorder([&](Process&, Call& call) { executor().sharedObjects().addEvent(idOf(call, event), event->shared); });
}

CUresult measure(Call& call, CUevent start, CUevent end, float& milliseconds) {
  const CUresult result = std::max(queryEvent(call, start), queryEvent(call, end));
  if (result != CUDA_SUCCESS) return result;
  const auto between = executor().timeOf(idOf(call, end)) - executor().timeOf(idOf(call, start));
  milliseconds = std::chrono::duration<float, std::milli>(between).count();
  return result;
}

}  // namespace

Content eventContent(CUgraphNodeType type, CUevent event) {
  Content content(type);
  content.parameters.eventRecord.event = &state().streams.events[event];  // a wait has it in the same place
  event->recorded |= type == CU_GRAPH_NODE_TYPE_EVENT_RECORD;
  return content;
}

extern "C" {

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  return api([&] {
    require(event != nullptr && flags <= (CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS));
    require((flags & CU_EVENT_INTERPROCESS) == 0 || (flags & CU_EVENT_DISABLE_TIMING) != 0);
    const auto shared = (flags & CU_EVENT_INTERPROCESS) != 0 ? SharedObject::create(0) : nullptr;
    *event = state().streams.events.add({.context = &currentContext(), .flags = flags, .shared = shared});
    record(cuEventCreate_args{event, flags});
    announceShared(*event);
  });
}

CUresult cuIpcGetEventHandle(CUipcEventHandle* handle, CUevent event) {
  return api([&] {
    require(state().streams.events[event].shared != nullptr, CUDA_ERROR_INVALID_HANDLE);
    at(handle) = std::bit_cast<CUipcEventHandle>(event->shared->handle());
    record(cuIpcGetEventHandle_args{handle, event});
  });
}

CUresult cuIpcOpenEventHandle(CUevent* event, CUipcEventHandle handle) {
  return api([&] {
    const auto shared = SharedObject::open(std::bit_cast<SharedObject::Handle>(handle));
    require(event != nullptr && shared->size() == 0);
    *event = state().streams.events.add(
        {.context = &currentContext(), .flags = CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING, .shared = shared});
    record(cuIpcOpenEventHandle_args{event, handle});
    announceShared(*event);
  });
}

CUresult cuEventDestroy(CUevent event) {
  return api([&] {
    state().streams.events.remove(event);
    record(cuEventDestroy_v2_args{event});
  });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return api([&] { recordEvent(event, stream, CU_EVENT_RECORD_DEFAULT); });
}

CUresult cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned flags) {
  return api([&] { recordEvent(event, stream, flags); });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  return api([&] {
    require(flags <= CU_EVENT_WAIT_EXTERNAL);
    if (flags == CU_EVENT_WAIT_EXTERNAL) return captureExternal(stream, CU_GRAPH_NODE_TYPE_WAIT_EVENT, event);
    if (!state().streams.captureWait(stream, state().streams.events[event]))
      record(cuStreamWaitEvent_args{stream, event, flags});
  });
}

CUresult cuEventSynchronize(CUevent event) {
  return api([&] {
    const std::shared_ptr<SharedObject> shared = waitableEvent(event)->shared;
    const std::uint64_t last = shared ? shared->lastRecord() : 0;
    record(cuEventSynchronize_args{event}, [&](Call& call) { return awaitShared(call, shared, last); });
  });
}

CUresult cuEventQuery(CUevent event) {
  return api(
      [&] { record(cuEventQuery_args{waitableEvent(event)}, [&](Call& call) { return queryEvent(call, event); }); });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return api([&] {
    require(milliseconds != nullptr);
    for (CUevent event : {start, end}) {
      require(uncapturedEvent(event).recorded && (event->flags & CU_EVENT_DISABLE_TIMING) == 0,
              CUDA_ERROR_INVALID_HANDLE);
    }
    record(cuEventElapsedTime_v2_args{milliseconds, start, end},
           [&](Call& call) { return measure(call, start, end, *milliseconds); });
  });
}

}  // extern "C"

}  // namespace rewarp::emulator
