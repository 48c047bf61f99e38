#include "recorder/capture/work/work_queue.h"

#include "format/model/work_traits.h"

namespace rewarp {
namespace {

bool movesLittle(Work::Reader work) {
  if (!work.isCopy() && !work.isFill()) return false;
  const auto extent = work.isCopy() ? work.getCopy().getExtent() : work.getFill().getExtent();
  return extent.getWidth() * extent.getHeight() * extent.getDepth() <= thresholds::kLargestQuickCopy;
}

}  // namespace

std::optional<Handles::Stream> WorkQueue::takeTurn(Call& call, CUstream handle, CUevent event) {
  const auto stream = handles_.stream(call, handle);
  if (!stream) return stream;
  snapshots_.beforeWork(call);  // with no turn held, so that other threads can finish their calls
  marks_.beforeWork(call, *stream);
  if (event == nullptr) deviceOrder_.prepare(call, stream->id);
  turns_.take(call, *stream, event);
  return stream;
}

void WorkQueue::announce(Call& call, std::uint32_t stream, bool forks) {
  deviceOrder_.noteWork(call, stream, forks);
  chaos_.beforeWork(call, stream);
}

Work::Builder WorkQueue::begin(Call& call, std::uint32_t stream) {
  Operation::Builder op = call.work.emplace().root();
  op.setStream(stream);
  return op.initWork();
}

void WorkQueue::queue(Call& call) {
  const Operation::Reader op = call.work.value().reader();
  if (!op.getWork().isLaunch()) marks_.beforeOtherWork(call, op.getStream(), movesLittle(op.getWork()));
  announce(call, op.getStream());
  hostMemory_.beforeSubmit(call, op.getStream(), op.getWork());
  call.onSuccess = [this](Call& done) { submit(done); };
}

bool WorkQueue::queuePackedLaunch(Call& call) {
  const Recording& recording = call.recording;
  if (recording.journal.onCommit || recording.launchesBlock || hostMemory_.isReachedBy(call.parameters)) return false;
  announce(call, call.launch.stream);
  call.onSuccess = [this](Call& done) {
    snapshots_.countLaunch(done);
    const OpId id = done.thread.commit(done.launch, done.parameters);
    done.streamToMark = done.launch.stream;
    done.timedWork = id;
  };
  return true;
}

void WorkQueue::refuse(Call& call, std::uint32_t stream, const std::string& reason) {
  call.onSuccess = [stream, reason](Call& done) {
    done.thread.emit([&](auto op) {
      op.setStream(stream);
      op.setUnsupported(reason);
    });
  };
}

OpId WorkQueue::submit(Call& call) { return call.timedWork = commit(call, call.work.value()); }

OpId WorkQueue::submitBlocking(Call& call, schema::Blocking blocking) {
  Operation::Builder op = call.work.value().root();
  op.setBlocking(blocking);
  const Mark mark{op.getStream(), submit(call)};
  call.blocks = true;
  turns_.shorten(call);
  call.onSuccess = nullptr;
  call.onExit = [this, mark](Call& done) {
    if (done.result != CUDA_SUCCESS) hostMemory_.takeBack(mark);
  };
  return mark.position;
}

OpId WorkQueue::commit(Call& call, Draft<Operation>& op) {
  const Work::Reader work = op.reader().getWork();
  if (work.isLaunch() || work.isGraphLaunch()) snapshots_.countLaunch(call);
  const OpId id = call.thread.commit(op);
  if (!traitsOf(work).takesTime()) return id;
  const std::uint32_t stream = op.reader().getStream();
  if (op.reader().getBlocking() == schema::Blocking::NO) call.streamToMark = stream;
  hostMemory_.submitted(call, {stream, id}, kNoNode, work);
  return id;
}

}  // namespace rewarp
