#include "recorder/supervisor/trace_builder.h"

#include "driver/driver.h"
#include "recorder/transport/packed_block_event.h"
#include "recorder/transport/packed_launch.h"

namespace rewarp {
namespace {

constexpr std::size_t kCommunicatorsThatTellRank = 64;

PendingWork::Progress progressOf(RingControl& control) {
  if (!control.options.followsProgress() && !control.watchdog.alwaysReported) return nullptr;
  return [&control](std::uint32_t stream) { return control.watchdog.progressOf(stream); };
}

}  // namespace

TraceBuilder::TraceBuilder(const std::string& path, schema::Header::Reader header, RingControl& control)
    : control_(control), window_(path, header, control, notes_), pending_(progressOf(control)) {}

void TraceBuilder::add(const RecordHead& head, ByteView bytes) {
  if (head.kind == RecordKind::Payload) {
    addPayload(bytes);
  } else if (head.kind == RecordKind::Operation) {
    addOperation(head.stamp, bytes);
  } else if (head.kind == RecordKind::Launch) {
    addLaunch(head.stamp, bytes);
  } else if (head.kind == RecordKind::BlockEvent) {
    window_.addBlockEvent(PackedBlockEvent::unpack(bytes, lastId_));
  } else if (head.kind == RecordKind::DeviceRuns) {
    window_.addRuns({reinterpret_cast<const DeviceRun*>(bytes.data()), bytes.size() / sizeof(DeviceRun)});
  } else if (head.kind == RecordKind::Note) {
    notes_.addNote(decodeMessage<schema::Note>(bytes));
    window_.addNote(bytes);
  } else {
    const Stamp stamp{StampRounder::roundedDown(head.stamp.entry), StampRounder::roundedDown(head.stamp.exit)};
    window_.addSnapshotRecord({head.kind, head.size, stamp}, bytes, lastId_ + 1, summary_.launches);
  }
}

void TraceBuilder::addPayload(ByteView bytes) {
  payloadSize_ += bytes.size();
  while (!bytes.empty()) {
    const ByteView piece = bytes.first(std::min(bytes.size(), kBlobBytes - unfinishedBlob_.size()));
    bytes = bytes.subspan(piece.size());
    if (piece.size() == kBlobBytes) {
      append(blobKeys_, bytesOf(window_.addBlob(piece)));
      continue;
    }
    append(unfinishedBlob_, piece);
    if (unfinishedBlob_.size() == kBlobBytes) {
      append(blobKeys_, bytesOf(window_.addBlob(unfinishedBlob_)));
      unfinishedBlob_.clear();
    }
  }
}

void TraceBuilder::addLaunch(Stamp stamp, ByteView record) {
  Draft<Operation> op;
  PackedLaunch::unpack(record, op.root());
  launch_.clear();
  op.appendTo(launch_);
  addOperation(stamp, launch_);
}

void TraceBuilder::addOperation(Stamp stamp, ByteView message) {
  RecordedOp op{++lastId_, stamp, decodeMessage<Operation>(message)};
  op.stamp = stamps_.rounded(op.get().getThread(), stamp);
  if (fault_ == 0 && isDeviceFault(op.get().getResult())) {
    Draft<schema::Ending> ending;
    describeWaits(ending.root());
    atFault_ = Owned<schema::Ending>(ending.reader());
    fault_ = op.get().getResult();
  }
  Bytes withPayload;
  if (payloadSize_ != 0) {
    Draft<Operation> draft(op.get());
    auto payload = draft.root().initPayload();
    payload.setSize(payloadSize_);
    if (payloadSize_ <= kInlinePayloadBytes) {
      payload.setBytes(asData(unfinishedBlob_));
    } else {
      if (!unfinishedBlob_.empty()) append(blobKeys_, bytesOf(window_.addBlob(unfinishedBlob_)));
      payload.setBlobs(asData(blobKeys_));
    }
    op.message = Owned<Operation>(draft.reader());
    message = withPayload = draft.encode();
    payloadSize_ = 0;
    unfinishedBlob_.clear();
    blobKeys_.clear();
  }
  if (communicators_.all().size() < kCommunicatorsThatTellRank) communicators_.apply(op.get());
  summary_.add(op.id, op.stamp, op.get());
  window_.addOperation(op, message);
  if (fault_ == 0) pending_.apply(std::move(op));
}

void TraceBuilder::describeWaits(schema::Ending::Builder ending, ThreadStacks stacks,
                                 const std::set<std::uint32_t>& stuckThreads) {
  if (fault_ != 0) {
    ending.setThreads(atFault_.get().getThreads());
    ending.setStreams(atFault_.get().getStreams());
    ending.setRanges(atFault_.get().getRanges());
    return ending.setExact(atFault_.get().getExact());
  }
  PendingWork::Glimpses glimpses{{}, stacks.empty() ? lastStacks_ : std::move(stacks)};
  for (const auto& slot : control_.lastCalls) {
    if (const std::uint32_t call = slot.call)
      glimpses.lastCalls[slot.thread] = {call, slot.site, slot.pythonSite, stuckThreads.contains(slot.thread),
                                         !slot.isOpen};
  }
  pending_.askProgress();
  pending_.describe(ending, notes_, summary_.objects(), glimpses);
  if (control_.watchdog.broken) ending.setExact(false);
  for (auto stream : ending.getStreams()) {
    if (stream.getFirst() <= control_.watchdog.unmarked[stream.getStream()]) ending.setExact(false);
  }
}

}  // namespace rewarp
