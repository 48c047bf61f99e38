#include "recorder/capture/collectives/received.h"

namespace rewarp {
namespace {

void emitReceived(Call& call, WorkKey source, ByteView bytes) {
  call.thread.stage(bytes);
  call.thread.emit([&](auto op) {
    auto work = op.initReceived().initSource();
    work.setOperation(source.operation);
    work.setNode(source.node);
  });
}

}  // namespace

std::vector<Range> rangesToKeep(const Call& call, Collectives::Reader work) {
  std::vector<Range> ranges;
  if (!call.recording.options().keepsPeerData || !needsPeers(work)) return ranges;
  for (const auto one : work.getCalls()) ranges.push_back(receivedBy(work, one));
  return ranges;
}

void remarkNotKept(Call& call, const DeviceAccess::Failure& failure) {
  call.recording.remark(std::string("what some collectives received is not kept: ") + failure.what());
}

void commitReceived(Recording& recording, WorkKey source, ByteView bytes) {
  Call& call = Call::ofThisThread(recording);
  call.beginEvent();
  call.thread.locked([&] { emitReceived(call, source, bytes); });
}

void ReceivedInGraph::addLaunch(Call& call, WorkKey source) {
  if (early_.empty()) return launches_.push_back(source);
  const Bytes bytes = std::move(early_.front());
  early_.pop_front();
  emitReceived(call, source, bytes);
}

void ReceivedInGraph::addBytes(Recording& recording, ByteView bytes) {
  Call& call = Call::ofThisThread(recording);
  call.beginEvent();
  call.thread.locked([&] {
    if (launches_.empty()) {
      early_.emplace_back(bytes.begin(), bytes.end());
      return;
    }
    const WorkKey source = launches_.front();
    launches_.pop_front();
    emitReceived(call, source, bytes);
  });
}

}  // namespace rewarp
