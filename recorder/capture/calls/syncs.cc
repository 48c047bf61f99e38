#include "recorder/capture/calls/call_table.h"
#include "recorder/capture/core/waits.h"

namespace rewarp {
namespace {

using Target = schema::Target;

void sync(Call& call, Target::Which kind, std::uint32_t id) {
  if (id != 0) beginSync(call, kind, id, schema::Blocking::GUARANTEED, Proof::Yes);
}

void syncContext(Process& process, Call& call, CUcontext context) {
  sync(call, Target::CONTEXT, process.handles.context(call, context != nullptr ? context : call.context).id);
}

OpId newestWork(const OperationOrder& order, Target::Which kind, std::uint32_t id) {
  return kind == Target::STREAM ? order.streams().tail(id) : order.lastRecordOf(id);
}

Clock clockOf(const StreamOrder& order, Target::Which kind, std::uint32_t id) {
  return kind == Target::STREAM ? order.ofStream(id) : order.ofEvent(id);
}

// What to do at the call's exit. The answer speaks of the target as it was at entry.
std::function<void(Call&)> queryOf(Process& process, Call& call, Target::Which kind, std::uint32_t id) {
  Clock asked = clockOf(call.recording.order().streams(), kind, id);
  return [&process, kind, id, asked = std::move(asked),
          newest = newestWork(call.recording.order(), kind, id)](Call& done) {
    if (done.result != CUDA_SUCCESS && done.result != CUDA_ERROR_NOT_READY) return;
    Draft<Operation> op;
    op.root().setResult(done.result);
    if (kind == Target::STREAM) op.root().setStream(id);
    auto query = op.root().initQuery();
    setTarget(query.initTarget(), kind, id);
    if (done.result == CUDA_ERROR_NOT_READY) {
      if (done.thread.startsPollRun(query.getTarget())) done.thread.commit(op);
      return;
    }
    // The legacy stream also waits for what other threads have queued on blocking streams since.
    const Clock now = clockOf(done.recording.order().streams(), kind, id);
    const bool grown = !std::ranges::all_of(now.marks(), [&](Mark mark) { return asked.covers(mark); });
    if (grown || newestWork(done.recording.order(), kind, id) != newest) {
      query.setOvertaken(true);
      query.setUpTo(newest);
    }
    process.hostMemory.learnDone(done, asked, [&] { done.thread.commit(op); });
  };
}

}  // namespace

void addSyncCalls(CallTable& table) {
  table.atEntry<cuCtxSynchronize_args>(
      [](Process& process, Call& call, auto&) { syncContext(process, call, nullptr); });
  table.atEntry<cuCtxSynchronize_v2_args>(
      [](Process& process, Call& call, auto& p) { syncContext(process, call, p.ctx); });
  table.atEntry<cuStreamSynchronize_args>([](Process& process, Call& call, auto& p) {
    if (const auto stream = process.handles.stream(call, p.hStream)) sync(call, Target::STREAM, stream->id);
  });
  table.atEntry<cuEventSynchronize_args>(
      [](Process& process, Call& call, auto& p) { sync(call, Target::EVENT, process.handles.event(call, p.hEvent)); });

  table.atEntry<cuStreamQuery_args>([](Process& process, Call& call, auto& p) {
    if (const auto stream = process.handles.stream(call, p.hStream))
      call.onExit = queryOf(process, call, Target::STREAM, stream->id);
  });
  table.atEntry<cuEventQuery_args>([](Process& process, Call& call, auto& p) {
    call.onExit = queryOf(process, call, Target::EVENT, process.handles.event(call, p.hEvent));
  });
  // It succeeds only once both events have happened, so it is a query of each. A failure does not say of which.
  table.atEntry<cuEventElapsedTime_args, cuEventElapsedTime_v2_args>([](Process& process, Call& call, auto& p) {
    const std::uint32_t start = process.handles.event(call, p.hStart);
    const std::uint32_t end = process.handles.event(call, p.hEnd);
    call.onSuccess = queryOf(process, call, Target::EVENT, start);
    call.onExit = queryOf(process, call, Target::EVENT, end);
  });
}

}  // namespace rewarp
