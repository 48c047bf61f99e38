#include "recorder/capture/calls/call_table.h"
#include "recorder/capture/calls/callers.h"

namespace rewarp {
namespace {

// After the call, because waiting for a captured event draws the stream into the capture.
void queueEventWork(Process& process, Call& call, CUstream streamHandle, CUevent eventHandle,
                    void (Work::Builder::*set)(std::uint32_t)) {
  const auto stream = process.handles.stream(call, streamHandle);
  if (!stream) return;
  const std::uint32_t event = process.handles.event(call, eventHandle);
  process.work.submit(call, stream->id, [&](Work::Builder work) { (work.*set)(event); });
}

// For what changes no byte, but has its place in the stream. On the legacy one it stands between all blocking streams.
void queueNothing(Process& process, Call& call, CUstream streamHandle) {
  const auto stream = process.work.takeTurn(call, streamHandle);
  if (!stream) return;
  call.onSuccess = [&process, id = stream->id](Call& done) {
    process.work.submit(done, id, [](Work::Builder work) { work.setNothing(); });
  };
}

void queueCallback(Process& process, Call& call, const std::optional<Handles::Stream>& stream, HostFunction* function) {
  if (!stream || function == nullptr) return;
  process.marks.beforeOtherWork(call, stream->id, false);
  call.onSuccess = [&process, id = stream->id, function](Call& done) {
    Clock before = done.recording.order().streams().beforeNext(id);
    const OpId op = process.work.submit(done, id, [](Work::Builder work) { work.setCallback(); });
    function->expect({{{id, op}, nullptr}, kNoNode, std::move(before)});
  };
  HostFunction::announce(call, {function});
}

void queueValues(Process& process, Call& call, CUstream streamHandle, std::span<const CUstreamBatchMemOpParams> steps) {
  const auto stream = process.work.takeTurn(call, streamHandle);
  if (!stream) return;
  if (const auto refusal = process.describer.describeValues(steps, WorkQueue::begin(call, stream->id)))
    return WorkQueue::refuse(call, stream->id, *refusal);
  process.work.queue(call);
}

template <class Parameters>
void queueValue(Process& process, Call& call, const Parameters& p, CUstreamBatchMemOpType narrow,
                CUstreamBatchMemOpType wide) {
  CUstreamBatchMemOpParams step{};
  step.waitValue = {sizeof p.value == 8 ? wide : narrow, p.addr, {}, p.flags, 0};
  step.waitValue.value64 = p.value;
  queueValues(process, call, p.stream, {&step, 1});
}

}  // namespace

void addStreamCalls(CallTable& table) {
  table.onSuccess<cuStreamCreate_args, cuStreamCreateWithPriority_args>([](Process& process, Call& call, auto& p) {
    const auto stream = process.handles.createStream(call, *p.phStream);
    if (stream && isMadeByMathLibrary(call)) process.deviceOrder.streamsOfLibraries.insert(stream->id);
  });
  table.onSuccess<cuEventCreate_args>(
      [](Process& process, Call& call, auto& p) { process.handles.createEvent(call, *p.phEvent, p.Flags); });
  table.atEntry<cuStreamDestroy_args, cuStreamDestroy_v2_args>([](Process& process, Call& call, auto& p) {
    call.announceRelease();
    const std::uint32_t stream = process.handles.findStream(p.hStream);
    process.deviceOrder.streamsOfLibraries.erase(stream);
    process.marks.beforeStreamGoes(call, stream);
  });
  table.atEntry<cuEventDestroy_args, cuEventDestroy_v2_args>(
      [](Process&, Call& call, auto&) { call.announceRelease(); });
  table.onSuccess<cuStreamDestroy_args, cuStreamDestroy_v2_args>(
      [](Process& process, Call& call, auto& p) { process.handles.destroyStream(call, p.hStream); });
  table.onSuccess<cuEventDestroy_args, cuEventDestroy_v2_args>(
      [](Process& process, Call& call, auto& p) { process.handles.destroyEvent(call, p.hEvent); });

  table.atEntry<cuEventRecord_args, cuEventRecordWithFlags_args, cuStreamWaitEvent_args>(
      [](Process& process, Call& call, auto& p) { process.work.takeTurn(call, p.hStream, p.hEvent); });
  table.onSuccess<cuEventRecord_args, cuEventRecordWithFlags_args>([](Process& process, Call& call, auto& p) {
    queueEventWork(process, call, p.hStream, p.hEvent, &Work::Builder::setEventRecord);
  });
  table.onSuccess<cuStreamWaitEvent_args>([](Process& process, Call& call, auto& p) {
    queueEventWork(process, call, p.hStream, p.hEvent, &Work::Builder::setEventWait);
  });

  table.atEntry<cuMemPrefetchAsync_args, cuMemPrefetchAsync_v2_args, cuMemPrefetchBatchAsync_args,
                cuStreamAttachMemAsync_args, cuGraphUpload_args>(
      [](Process& process, Call& call, auto& p) { queueNothing(process, call, p.hStream); });

  table.atEntry<cuLaunchHostFunc_args>([](Process& process, Call& call, auto& p) {
    const auto stream = process.work.takeTurn(call, p.hStream);
    queueCallback(process, call, stream, HostFunction::wrap(process.callbacks, p.fn, p.userData, stream.has_value()));
  });
  table.atEntry<cuStreamAddCallback_args>([](Process& process, Call& call, auto& p) {
    const auto stream = process.work.takeTurn(call, p.hStream);
    if (stream) queueCallback(process, call, stream, HostFunction::wrap(process.callbacks, p.callback, p.userData));
  });

  table.atEntry<cuStreamWaitValue32_args, cuStreamWaitValue32_v2_args, cuStreamWaitValue64_args,
                cuStreamWaitValue64_v2_args>([](Process& process, Call& call, auto& p) {
    queueValue(process, call, p, CU_STREAM_MEM_OP_WAIT_VALUE_32, CU_STREAM_MEM_OP_WAIT_VALUE_64);
  });
  table.atEntry<cuStreamWriteValue32_args, cuStreamWriteValue32_v2_args, cuStreamWriteValue64_args,
                cuStreamWriteValue64_v2_args>([](Process& process, Call& call, auto& p) {
    queueValue(process, call, p, CU_STREAM_MEM_OP_WRITE_VALUE_32, CU_STREAM_MEM_OP_WRITE_VALUE_64);
  });
  table.atEntry<cuStreamBatchMemOp_args, cuStreamBatchMemOp_v2_args>([](Process& process, Call& call, auto& p) {
    queueValues(process, call, p.stream, {p.paramArray, p.paramArray == nullptr ? 0 : p.count});
  });
}

}  // namespace rewarp
