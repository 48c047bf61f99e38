#include "format/container/blocking.h"
#include "recorder/capture/calls/call_table.h"

namespace rewarp {
namespace {

template <class Parameters>
CUDA_MEMSET_NODE_PARAMS fillOf(const Parameters& p) {
  CUDA_MEMSET_NODE_PARAMS fill{p.dstDevice, 0, 0, 0, 0, 1};
  if constexpr (requires { p.uc; }) {
    fill.value = p.uc;
    fill.elementSize = 1;
  }
  if constexpr (requires { p.us; }) {
    fill.value = p.us;
    fill.elementSize = 2;
  }
  if constexpr (requires { p.ui; }) {
    fill.value = p.ui;
    fill.elementSize = 4;
  }
  if constexpr (requires { p.N; }) {
    fill.width = p.N;
  } else {
    fill.pitch = p.dstPitch;
    fill.width = p.Width;
    fill.height = p.Height;
  }
  return fill;
}

void beginFill(Process& process, Call& call, const CUDA_MEMSET_NODE_PARAMS& fill, CUstream streamHandle, bool async) {
  const auto stream = process.work.takeTurn(call, streamHandle);
  if (!stream) return;
  Work::Builder work = WorkQueue::begin(call, stream->id);
  if (const auto refusal = process.describer.describeFill(call, fill, work))
    return WorkQueue::refuse(call, stream->id, *refusal);
  if (!work.isFill()) return;
  schema::Blocking blocking = blockingOfFill(work.getFill().getTo().getKind(), async);
  if (!async && blocking == schema::Blocking::NO && process.syncMemops.makesWait(call, {fill.dst}))
    blocking = schema::Blocking::GUARANTEED;
  process.work.queue(call);
  if (blocking != schema::Blocking::NO) process.work.submitBlocking(call, blocking);
}

}  // namespace

void addFillCalls(CallTable& table) {
  table.atEntry<cuMemsetD8_v2_args, cuMemsetD16_v2_args, cuMemsetD32_v2_args, cuMemsetD2D8_v2_args,
                cuMemsetD2D16_v2_args, cuMemsetD2D32_v2_args>(
      [](Process& process, Call& call, auto& p) { beginFill(process, call, fillOf(p), nullptr, false); });
  table.atEntry<cuMemsetD8Async_args, cuMemsetD16Async_args, cuMemsetD32Async_args, cuMemsetD2D8Async_args,
                cuMemsetD2D16Async_args, cuMemsetD2D32Async_args>(
      [](Process& process, Call& call, auto& p) { beginFill(process, call, fillOf(p), p.hStream, true); });
}

}  // namespace rewarp
