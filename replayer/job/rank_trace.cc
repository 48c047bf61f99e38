#include "replayer/job/rank_trace.h"

#include <unordered_set>

namespace rewarp {

RankTrace::RankTrace(const std::string& trace, TraceStart start, const std::string& output)
    : trace_(trace, start), writer_(std::make_unique<PrivateFile>(output), trace_.header()) {}

void RankTrace::addReceived(const RecordedOp& source, std::int32_t node, ByteView bytes, bool drifts) {
  Draft<Operation> op;
  op.root().setThread(source.get().getThread());
  auto received = op.root().initReceived();
  received.setReplayed(true);
  received.setDrifts(drifts);
  received.initSource().setOperation(source.id);
  received.getSource().setNode(node);
  writer_.storePayload(bytes, op.root().initPayload());
  received_.push_back(op.encode());
}

void RankTrace::seal() {
  trace_.forEachNote([&](schema::Note::Reader note) { writer_.addNote(Draft<schema::Note>(note).encode()); });
  std::unordered_set<Key, KeyHash> blobs;
  trace_.forEachOperation([&](const RecordedOp& op) {
    for (const Key& key : blobKeys(op.get().getPayload())) {
      if (!op.get().isReceived()) blobs.insert(key);
    }
    return true;
  });
  for (const IndexEntry& chunk : trace_.chunks()) {
    if (chunk.kind == ChunkKind::Blob && blobs.contains(chunk.key) && !writer_.findBlob(chunk.key))
      writer_.copyChunk(trace_.file(), chunk);
  }
  trace_.forEachBlockEvent([&](const BlockEvent& event) { writer_.addBlockEvent(event); });
  OpId last = 0;
  std::uint64_t end = 0;
  trace_.forEachOperation([&](const RecordedOp& op) {
    if (!op.get().isReceived()) writer_.addOperation(op.id, op.stamp, Draft<Operation>(op.get()).encode());
    last = op.id;
    end = std::max(end, op.stamp.exit);
    return true;
  });
  for (const Bytes& op : received_) writer_.addOperation(++last, {end, end}, op);
  trace_.forEachRun([&](const DeviceRun& run) { writer_.addRuns({&run, 1}); });
  writer_.seal(trace_.ending());
}

}  // namespace rewarp
