#include "recorder/supervisor/trace_builder.h"

#include "driver/driver.h"
#include "recorder/supervisor/symbolizer.h"

namespace rewarp {

void TraceBuilder::add(const RecordHead& head, ByteView bytes) {
  if (head.kind == RecordKind::Payload) {
    addPayload(bytes);
  } else if (head.kind == RecordKind::Operation) {
    addOperation(head.stamp, bytes);
  } else if (head.kind == RecordKind::DeviceRuns) {
    writer_.addRuns({reinterpret_cast<const DeviceRun*>(bytes.data()), bytes.size() / sizeof(DeviceRun)});
  } else if (head.kind == RecordKind::Note) {
    auto note = decodeMessage<schema::Note>(bytes);
    writer_.addNote(bytes);
    if (note.get().isCall()) callNames_[note.get().getId()] = text(note.get().getCall());
    if (note.get().isSite()) sites_.push_back(std::move(note));
  }
}

void TraceBuilder::addPayload(ByteView bytes) {
  payloadSize_ += bytes.size();
  while (!bytes.empty()) {
    const ByteView piece = bytes.first(std::min(bytes.size(), kBlobBytes - unfinishedBlob_.size()));
    bytes = bytes.subspan(piece.size());
    if (piece.size() == kBlobBytes) {
      append(blobKeys_, bytesOf(writer_.addBlob(piece)));
      continue;
    }
    append(unfinishedBlob_, piece);
    if (unfinishedBlob_.size() == kBlobBytes) {
      append(blobKeys_, bytesOf(writer_.addBlob(unfinishedBlob_)));
      unfinishedBlob_.clear();
    }
  }
}

void TraceBuilder::addOperation(Stamp stamp, ByteView message) {
  const auto received = decodeMessage<Operation>(message);
  if (fault_ == 0 && isDeviceFault(received.get().getResult())) fault_ = received.get().getResult();
  summary_.add(++lastId_, stamp, received.get());
  if (payloadSize_ == 0) return writer_.addOperation(lastId_, stamp, message);

  Draft<Operation> op(received.get());
  auto payload = op.root().initPayload();
  payload.setSize(payloadSize_);
  if (payloadSize_ <= kInlinePayloadBytes) {
    payload.setBytes(asData(unfinishedBlob_));
  } else {
    if (!unfinishedBlob_.empty()) append(blobKeys_, bytesOf(writer_.addBlob(unfinishedBlob_)));
    payload.setBlobs(asData(blobKeys_));
  }
  writer_.addOperation(lastId_, stamp, op.encode());
  payloadSize_ = 0;
  unfinishedBlob_.clear();
  blobKeys_.clear();
}

void TraceBuilder::nameSites() {
  Symbolizer symbolizer;
  for (const auto& site : sites_) {
    Draft<schema::Note> named(site.get());
    for (auto frame : named.root().getSite()) symbolizer.name(frame);
    writer_.addNote(named.encode());
  }
}

}  // namespace rewarp
