#include "format/container/trace_reader.h"

#include <capnp/any.h>

#include "format/base/error.h"
#include "format/base/words.h"
#include "format/container/limits.h"

namespace rewarp {
namespace {

constexpr std::string_view kLatestMark = "@latest";

template <class Visit>
bool visitChunksOf(const TraceReader& trace, ChunkKind kind, OpId first, Visit visit) {
  for (const IndexEntry& chunk : trace.chunks()) {
    if (chunk.kind != kind || (first > 0 && chunk.key[0] + chunk.key[1] <= first)) continue;
    for (RecordedOp& op : readOperations(trace.file(), chunk)) {
      if (op.id >= first && !visit(op)) return false;
    }
  }
  return true;
}

template <class Visit>
void visitStoredOperations(const TraceReader& trace, Visit visit) {
  const OpId first = trace.start() == TraceStart::Latest ? trace.latestSnapshot().value_or(0) : 0;
  if (first == 0 || visitChunksOf(trace, ChunkKind::LatestState, 0, visit))
    visitChunksOf(trace, ChunkKind::Operations, first, visit);
}

}  // namespace

TraceStart startOfTraceId(std::string_view traceId) {
  return traceId.ends_with(kLatestMark) ? TraceStart::Latest : TraceStart::First;
}

std::string withoutStartMark(std::string traceId) {
  if (traceId.ends_with(kLatestMark)) traceId.resize(traceId.size() - kLatestMark.size());
  return traceId;
}

void requireReadable(const InputFile& file, const Preamble& preamble) {
  if (preamble.minimumReader <= kFormatVersion) return;
  fail(Status::BadFile, "{} needs a reader of format {}, and this rewarp reads up to {}: upgrade rewarp", file.path(),
       preamble.minimumReader, kFormatVersion);
}

TraceReader::TraceReader(const std::string& path, TraceStart start) : file_(path), preamble_(readPreamble(file_)) {
  requireReadable(file_, preamble_);
  verifyFraming();
  requireChunksInLimits(file_, chunks_);
  loadTables();
  findLatestSnapshot();
  if (start == TraceStart::First || !latestSnapshot_) return;
  Draft<schema::Header> later(header());
  later.root().setFirstOperation(*latestSnapshot_);
  later.root().setTraceId(text(header().getTraceId()).append(kLatestMark));
  header_ = Owned<schema::Header>(later.reader());
}

// A state that does not end in its memory was cut short, and serves for nothing.
void TraceReader::findLatestSnapshot() {
  const IndexEntry* last = nullptr;
  for (const IndexEntry& chunk : chunks_) {
    if (chunk.kind != ChunkKind::LatestState) continue;
    if (chunk.key[0] < (last == nullptr ? 1 : last->key[0] + last->key[1]))
      damaged(file_, chunk.offset, "operation ids go backwards");
    last = &chunk;
  }
  if (last == nullptr) return;
  const std::vector<RecordedOp> state = readOperations(file_, *last);
  if (!state.empty() && state.back().get().isMemory()) latestSnapshot_ = state.back().id + 1;
}

void TraceReader::verifyFraming() {
  std::uint64_t offset = sizeof(Preamble);
  do {
    chunks_.push_back(verifyChunk(file_, offset));
    offset = chunks_.back().end();
  } while (chunks_.back().kind != ChunkKind::Ending);

  const std::uint64_t indexOffset = offset;
  for (std::size_t matched = 0; matched < chunks_.size();) {
    const IndexEntry chunk = verifyChunk(file_, offset);
    const Bytes entries = readChunk(file_, offset);
    const std::size_t count = entries.size() / sizeof(IndexEntry);
    if (chunk.kind != ChunkKind::Index || count == 0 || count > chunks_.size() - matched ||
        std::memcmp(entries.data(), &chunks_[matched], count * sizeof(IndexEntry)) != 0) {
      damaged(file_, offset, "the index does not match the chunks");
    }
    matched += count;
    offset = chunk.end();
  }

  const auto trailer = readFixed<Trailer>(file_, offset);
  if (!trailer || trailer->magic != kTrailerMagic || trailer->indexOffset != indexOffset) {
    damaged(file_, offset, "the trailer is cut short or fails its checksum");
  }
  if (offset + sizeof(Trailer) != file_.size()) damaged(file_, offset + sizeof(Trailer), "bytes follow the trailer");
}

void TraceReader::loadTables() {
  if (chunks_.front().kind != ChunkKind::Header) damaged(file_, sizeof(Preamble), "the header is missing");
  header_ = readHeader(file_, chunks_.front());
  ending_ = readEnding(file_, chunks_.back());
  requireListsInLimits(file_, header(), "the header");
  requireListsInLimits(file_, ending(), "the ending");
  OpId nextId = 1;
  for (std::size_t i = 0; i < chunks_.size(); ++i) {
    const IndexEntry& chunk = chunks_[i];
    if (chunk.kind == ChunkKind::Blob) {
      blobs_.emplace(chunk.key, i);
    } else if (chunk.kind == ChunkKind::Notes) {
      for (auto& read : readNotes(file_, chunk)) {
        requireListsInLimits(file_, read.get(), "a note");
        addNote(std::move(read));
      }
    } else if (chunk.kind == ChunkKind::Operations) {
      if (chunk.key[0] < nextId) damaged(file_, chunk.offset, "operation ids go backwards");
      nextId = chunk.key[0] + chunk.key[1];
    }
  }
}

void TraceReader::forEachOperation(const std::function<bool(RecordedOp&)>& visit) const {
  OperationLimits limits(file_.path());
  bool allAdmitted = false;
  visitStoredOperations(*this, [&](RecordedOp& op) {
    if (!allAdmitted) {
      limits.admit(op.id, op.get());
      if ((allAdmitted = limits.expandsMuch())) {
        visitStoredOperations(*this, [&](const RecordedOp& later) {
          if (later.id > op.id) limits.admit(later.id, later.get());
          return true;
        });
      }
    }
    if (amended_.contains(op.id)) op.message = amended_.at(op.id);
    return visit(op);
  });
}

void TraceReader::forEachRun(const std::function<void(const DeviceRun&)>& visit) const {
  const OpId first = start() == TraceStart::Latest ? header().getFirstOperation() : 0;
  for (const IndexEntry& chunk : chunks_) {
    if (chunk.kind != ChunkKind::DeviceRuns) continue;
    for (const DeviceRun& run : readRuns(file_, chunk)) {
      if (run.operation == 0 || run.operation >= first) visit(run);
    }
  }
}

void TraceReader::forEachBlockEvent(const std::function<void(const BlockEvent&)>& visit) const {
  BlockTime time;
  for (const IndexEntry& chunk : chunks_) {
    if (chunk.kind != ChunkKind::BlockEvents) continue;
    for (const BlockEvent& event : readBlockEvents(file_, chunk)) {
      if (event.time < time || event.time.after >= UINT64_MAX - 1)
        damaged(file_, chunk.offset, "the events of blocks are out of order");
      time = event.time;
      visit(event);
    }
  }
}

Bytes TraceReader::blob(const Key& key) const {
  const auto found = blobs_.find(key);
  if (found == blobs_.end()) fail(Status::BadFile, "{}: blob {:016x} is missing", file_.path(), key[0]);
  return readBlob(file_, chunks_[found->second]);
}

void TraceReader::streamPayload(schema::Payload::Reader payload, const ByteSink& sink) const {
  std::uint64_t left = payload.getSize();
  const auto deliver = [&](ByteView piece) {
    if (piece.size() > left) fail(Status::BadFile, "{}: a payload is longer than it says", file_.path());
    left -= piece.size();
    sink(piece);
  };
  if (payload.hasBytes()) deliver(view(payload.getBytes()));
  for (const Key& key : blobKeys(payload)) deliver(blob(key));
  if (left > 0) fail(Status::BadFile, "{}: a payload is shorter than it says", file_.path());
}

Bytes TraceReader::payload(schema::Payload::Reader payload) const {
  Bytes bytes;
  try {
    bytes.reserve(payload.getSize());
  } catch (const std::bad_alloc&) {
    fail(Status::CannotRun, "{}: there is no memory for a payload of {}", file_.path(),
         counted(payload.getSize(), "byte"));
  }
  streamPayload(payload, [&](ByteView piece) { append(bytes, piece); });
  return bytes;
}

}  // namespace rewarp
