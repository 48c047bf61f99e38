#include "recorder/capture/calls/call_table.h"
#include "recorder/capture/core/waits.h"

namespace rewarp {
namespace {

// Whether a release was the last one shows only in the frontend's notice that the context goes.
void forgetDestroyedContexts(Process& process, Call& call) {
  for (CUcontext handle : call.destroyedContexts) {
    const std::uint32_t context = process.handles.findContext(handle);
    if (context == 0) continue;
    beginSync(call, schema::Target::CONTEXT, context, schema::Blocking::CUSTOMARY, Proof::Yes);
    commitReturn(call);  // with no look at its host memory, which is gone
    process.memory.freeContext(call, context);
    process.code.forgetContext(call, context);
    process.marks.forgetContext(context);
    process.handles.destroyContext(call, handle);
    process.device.forget(handle);
  }
}

}  // namespace

void addContextCalls(CallTable& table) {
  table.onSuccess<cuDevicePrimaryCtxRetain_args, cuCtxCreate_v2_args, cuCtxCreate_v3_args, cuCtxCreate_v4_args>(
      [](Process& process, Call& call, auto& p) {
        if constexpr (requires { p.flags; }) process.syncMemops.noteContextFlags(p.flags);
        if constexpr (!requires { p.flags; }) process.handles.primaryContexts[p.dev] = *p.pctx;
        process.handles.context(call, *p.pctx);
      });
  table.onSuccess<cuCtxSetFlags_args, cuDevicePrimaryCtxSetFlags_args, cuDevicePrimaryCtxSetFlags_v2_args>(
      [](Process& process, Call&, auto& p) { process.syncMemops.noteContextFlags(p.flags); });

  table.atEntry<cuCtxDestroy_args, cuCtxDestroy_v2_args, cuCtxDetach_args, cuDevicePrimaryCtxRelease_args,
                cuDevicePrimaryCtxRelease_v2_args, cuDevicePrimaryCtxReset_args, cuDevicePrimaryCtxReset_v2_args>(
      [](Process& process, Call& call, auto&) {
        call.announceRelease();
        process.marks.awaitQuery(call);
        call.onSuccess = [&process](Call& done) { forgetDestroyedContexts(process, done); };
      });

  // In replay, every kernel reaches all memory of its process.
  table.onSuccess<cuCtxEnablePeerAccess_args, cuCtxDisablePeerAccess_args>(
      [](Process&, Call& call, auto&) { call.thread.emit([](auto op) { op.setNoted(); }); });

  table.onSuccess<cuCtxSetLimit_args>([](Process& process, Call& call, auto& p) {
    const std::uint32_t context = process.handles.context(call, call.context).id;
    call.thread.emit(
        [&](auto op) { fillSetting(op.initLimit(), context, p.limit, static_cast<std::int64_t>(p.value)); });
  });
}

}  // namespace rewarp
