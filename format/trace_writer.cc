#include "format/trace_writer.h"

#include <algorithm>
#include <system_error>

namespace rewarp {
namespace {

constexpr std::size_t kBatchBytes = 4 * kMiB;
constexpr std::size_t kRunsPerChunk = 64 * kKiB;

// Wraps around, as the reader's sum does.
std::int64_t delta(std::uint64_t& previous, std::uint64_t value) {
  return static_cast<std::int64_t>(value - std::exchange(previous, value));
}

}  // namespace

TraceWriter::TraceWriter(std::unique_ptr<Output> output, schema::Header::Reader header) : output_(std::move(output)) {
  output_->write(0, bytesOf(withChecksum(Preamble{})));
  writeChunk(ChunkKind::Header, {}, Draft<schema::Header>(header).encode());
}

void TraceWriter::writeChunk(ChunkKind kind, const Key& key, ByteView content) {
  const Bytes chunk = encodeChunk(kind, key, content);
  output_->write(size(), chunk);
  index_.push_back({size(), kind, static_cast<std::uint32_t>(chunk.size() - sizeof(ChunkHead)), key});
}

Key TraceWriter::addBlob(ByteView bytes) {
  const Key key = hash128(bytes);
  if (blobs_.insert(key).second) writeChunk(ChunkKind::Blob, key, bytes);
  return key;
}

void TraceWriter::addOperation(OpId id, Stamp stamp, ByteView message) {
  if (id != firstPending_ + stamps_.size() || operations_.size() + message.size() > kBatchBytes) {
    flushOperations();
    firstPending_ = id;
  }
  stamps_.push_back(stamp);
  append(operations_, message);
  // Payloads are worth nothing without their operations, and the disk may fill before the next flush.
  if (size() - sizeAtFlush_ >= kBatchBytes) flushOperations();
}

void TraceWriter::addNote(ByteView message) {
  append(notes_, message);
  if (notes_.size() >= kBatchBytes) flushNotes();
}

void TraceWriter::addRuns(std::span<const DeviceRun> runs) {
  for (const DeviceRun& run : runs) {
    runs_.push_back(run);
    if (runs_.size() == kRunsPerChunk) flush();
  }
}

void TraceWriter::flushNotes() {
  if (!notes_.empty()) writeChunk(ChunkKind::Notes, {}, std::exchange(notes_, {}));
}

void TraceWriter::flushOperations() {
  flushNotes();
  sizeAtFlush_ = size();
  if (stamps_.empty()) return;
  Draft<schema::Stamps> stamps;
  auto entries = stamps.root().initEntryDeltas(stamps_.size());
  auto durations = stamps.root().initDurations(stamps_.size());
  std::uint64_t entry = 0;
  for (unsigned i = 0; i < stamps_.size(); ++i) {
    entries.set(i, delta(entry, stamps_[i].entry));
    durations.set(i, stamps_[i].exit - stamps_[i].entry);
  }
  Bytes content = stamps.encode();
  append(content, operations_);
  writeChunk(ChunkKind::Operations, {firstPending_, stamps_.size()}, content);
  firstPending_ += stamps_.size();
  stamps_.clear();
  operations_.clear();
}

void TraceWriter::flushRuns() {
  if (runs_.empty()) return;
  Draft<schema::DeviceRuns> table;
  auto operations = table.root().initOperationDeltas(runs_.size());
  auto nodes = table.root().initNodes(runs_.size());
  auto starts = table.root().initStartDeltas(runs_.size());
  auto durations = table.root().initDurations(runs_.size());
  auto kernels = table.root().initKernels(runs_.size());
  DeviceRun previous;
  for (unsigned i = 0; i < runs_.size(); ++i) {
    operations.set(i, delta(previous.operation, runs_[i].operation));
    nodes.set(i, runs_[i].node);
    starts.set(i, delta(previous.start, runs_[i].start));
    durations.set(i, runs_[i].duration);
    kernels.set(i, runs_[i].kernel);
  }
  writeChunk(ChunkKind::DeviceRuns, {}, table.encode());
  runs_.clear();
}

void TraceWriter::flush() {
  flushOperations();
  flushRuns();
}

void TraceWriter::writeTail(schema::Ending::Reader ending) {
  writeChunk(ChunkKind::Ending, {}, Draft<schema::Ending>(ending).encode());
  const std::uint64_t indexOffset = size();
  std::uint64_t offset = indexOffset;
  ByteView entries(reinterpret_cast<const std::uint8_t*>(index_.data()), index_.size() * sizeof(IndexEntry));
  while (!entries.empty()) {
    const std::size_t count = std::min(entries.size(), kBatchBytes);
    const Bytes chunk = encodeChunk(ChunkKind::Index, {}, entries.first(count));
    output_->write(offset, chunk);
    offset += chunk.size();
    entries = entries.subspan(count);
  }
  output_->write(offset, bytesOf(withChecksum(Trailer{.indexOffset = indexOffset})));
}

void TraceWriter::seal(schema::Ending::Reader ending) {
  flush();
  writeTail(ending);
}

bool TraceWriter::sealShort(schema::Ending::Reader ending) {
  if (index_.back().kind == ChunkKind::Ending) index_.pop_back();
  // Doubling the cut keeps the number of attempts small however many tiny chunks end the file.
  for (std::size_t kept = index_.size(), cut = 1;; cut *= 2) {
    index_.resize(kept);
    try {
      output_->truncate(size());
      writeTail(ending);
      return true;
    } catch (const std::system_error&) {
      if (kept == 1) return false;
      kept -= std::min(cut, kept - 1);
    }
  }
}

}  // namespace rewarp
