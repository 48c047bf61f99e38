#include "recorder/capture/work/sync_memops.h"

#include "recorder/capture/memory/memory_map.h"

namespace rewarp {

void SyncMemops::notePointerAttribute(Call& call) {
  onSomePointer_ = true;
  for (const auto& entry : std::exchange(returnedEarly_, {})) {
    const Mark work{entry.first, entry.second};
    if (call.recording.order().streams().isDone(work)) continue;
    call.thread.emit([&](auto op) {
      auto query = op.initQuery();
      query.initTarget().setStream(work.wholeStream());
      query.setOvertaken(true);  // it says nothing of the stream's later work
      query.setUpTo(work.position);
    });
  }
}

bool SyncMemops::makesWait(Call& call, std::initializer_list<std::uint64_t> addresses) {
  unsigned flags = 0;
  if (onSomeContext_ && call.ask(&Driver::cuCtxGetFlags, &flags) && (flags & CU_CTX_SYNC_MEMOPS) != 0) return true;
  for (const std::uint64_t address : addresses) {
    if (onSomePointer_ && address != 0 && askPointer(call, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, address) != 0) return true;
  }
  call.onExit = [this, stream = call.work.value().reader().getStream()](Call& done) {
    if (done.result == CUDA_SUCCESS) returnedEarly_[stream] = done.recording.journal.lastOperation();
  };
  return false;
}

}  // namespace rewarp
