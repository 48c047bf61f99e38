#include "format/container/trace_writer.h"

#include <algorithm>
#include <system_error>

#include "format/container/limits.h"

namespace rewarp {
namespace {

constexpr std::size_t kBatchBytes = 4 * kMiB;
constexpr std::size_t kOperationBatchBytes = 16 * kMiB;
constexpr std::size_t kRunsPerChunk = 64 * kKiB;

// Wraps around, as the reader's sum does.
std::int64_t delta(std::uint64_t& previous, std::uint64_t value) {
  return static_cast<std::int64_t>(value - std::exchange(previous, value));
}

}  // namespace

TraceWriter::TraceWriter(std::unique_ptr<Output> output, schema::Header::Reader header) : output_(std::move(output)) {
  // A reader of format 1 would replay a trace without its initial memory.
  const std::uint32_t version = header.getFirstOperation() > 1 ? 2 : 1;
  output_->write(0, bytesOf(withChecksum(Preamble{.version = version, .minimumReader = version})));
  writeChunk(ChunkKind::Header, Draft<schema::Header>(header).encode());
}

std::uint64_t TraceWriter::size() const {
  const std::lock_guard lock(mutex_);
  return end();
}

std::vector<IndexEntry> TraceWriter::chunks() const {
  const std::lock_guard lock(mutex_);
  return index_;
}

std::optional<IndexEntry> TraceWriter::findBlob(const Key& key) const {
  const std::lock_guard lock(mutex_);
  const auto found = blobs_.find(key);
  return found == blobs_.end() ? std::nullopt : std::optional(index_[found->second]);
}

void TraceWriter::storePayload(ByteView bytes, schema::Payload::Builder payload) {
  payload.setSize(bytes.size());
  if (bytes.size() <= kInlinePayloadBytes) return payload.setBytes(asData(bytes));
  Bytes keys;
  for (; !bytes.empty(); bytes = bytes.subspan(std::min(bytes.size(), kBlobBytes)))
    append(keys, bytesOf(addBlob(bytes.first(std::min(bytes.size(), kBlobBytes)))));
  payload.setBlobs(asData(keys));
}

// The place is taken first, so that threads write side by side.
void TraceWriter::addEncoded(ByteView chunk) {
  const auto head = loadUnaligned<ChunkHead>(chunk.data());
  std::unique_lock lock(mutex_);
  if (head.kind == ChunkKind::Blob && !blobs_.emplace(head.key, index_.size()).second) return;
  const std::uint64_t offset = end();
  index_.push_back({offset, head.kind, head.storedSize, head.key});
  lock.unlock();
  try {
    output_->write(offset, chunk);
  } catch (const std::system_error&) {
    lock.lock();
    firstFailure_ = std::min(firstFailure_, offset);
    throw;
  }
}

void TraceWriter::copyChunk(const InputFile& from, const IndexEntry& chunk) {
  const Bytes bytes = from.read(chunk.offset, chunk.end() - chunk.offset);
  if (bytes.size() != chunk.end() - chunk.offset) damaged(from, chunk.offset, "the file is cut short inside a chunk");
  addEncoded(bytes);
}

void TraceWriter::writeChunk(ChunkKind kind, ByteView content) { addEncoded(encodeChunk(kind, {}, content)); }

Key TraceWriter::addBlob(ByteView bytes, bool hurried) {
  const Key key = hash128(bytes);
  if (!findBlob(key)) addEncoded(encodeChunk(ChunkKind::Blob, key, bytes, hurried));
  return key;
}

void TraceWriter::addInitialState(const std::vector<RecordedOp>& state) {
  flushOperations();
  const std::vector<Bytes> later = std::exchange(held_, std::nullopt).value_or(std::vector<Bytes>());
  for (const RecordedOp& op : state) addOperation(op.id, op.stamp, Draft<Operation>(op.get()).encode());
  flushOperations();
  for (const Bytes& chunk : later) addEncoded(chunk);
}

void TraceWriter::addLatestState(const std::vector<RecordedOp>& state) {
  flushOperations();
  kindOfPending_ = ChunkKind::LatestState;
  const auto restore = kj::defer([this] {
    kindOfPending_ = ChunkKind::Operations;
    stamps_.clear();
    starts_.clear();
    operations_.clear();
  });
  addInitialState(state);
}

void TraceWriter::keepChunks(std::size_t count) {
  index_.resize(std::min(count, index_.size()));
  std::erase_if(blobs_, [&](const auto& blob) { return blob.second >= count; });
  if (firstFailure_ >= end()) firstFailure_ = UINT64_MAX;
  sizeAtFlush_ = std::min(sizeAtFlush_, end());
  output_->truncate(end());
}

void TraceWriter::addOperation(OpId id, Stamp stamp, ByteView message) {
  if (id != firstPending_ + stamps_.size() || operations_.size() + message.size() > kOperationBatchBytes) {
    flushOperations();
    firstPending_ = id;
  }
  stamps_.push_back(stamp);
  starts_.push_back(operations_.size());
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

// Most blocks are described as soon as they are made, and one event then says both.
void TraceWriter::addBlockEvent(BlockEvent event) {
  if (event.kind == BlockEvent::Kind::DESCRIBED && !blockEvents_.empty()) {
    BlockEvent& last = blockEvents_.back();
    if (last.kind == BlockEvent::Kind::MADE && last.address == event.address && last.room == event.room) {
      last.size = event.size;
      if (event.label) last.label = std::move(event.label);
      return;
    }
  }
  if (blockEvents_.size() == kBlockEventsPerChunk) flushBlockEvents();
  blockEvents_.push_back(std::move(event));
}

void TraceWriter::flushBlockEvents() {
  if (blockEvents_.empty()) return;
  flushNotes();
  writeBlockEvents(blockEvents_);
  blockEvents_.clear();
}

void TraceWriter::writeBlockEvents(std::span<const BlockEvent> events) {
  const Bytes chunk =
      encodeChunk(ChunkKind::BlockEvents, {0, events.size()}, encodeBlockEvents(events), isBehind && isBehind());
  if (events.size() == 1 || !packsTooWell(loadUnaligned<ChunkHead>(chunk.data()))) return addEncoded(chunk);
  writeBlockEvents(events.first(events.size() / 2));
  writeBlockEvents(events.subspan(events.size() / 2));
}

void TraceWriter::flushNotes() {
  if (!notes_.empty()) writeChunk(ChunkKind::Notes, std::exchange(notes_, {}));
}

void TraceWriter::flushOperations() {
  if (beforeOperations) beforeOperations();
  flushNotes();
  flushBlockEvents();  // or in a prefix of the file, work would use blocks that were never made
  sizeAtFlush_ = size();
  if (stamps_.empty()) return;
  writeOperations(0, stamps_.size());
  firstPending_ += stamps_.size();
  stamps_.clear();
  starts_.clear();
  operations_.clear();
}

void TraceWriter::writeOperations(std::size_t first, std::size_t count) {
  Draft<schema::Stamps> stamps;
  auto entries = stamps.root().initEntryDeltas(count);
  auto durations = stamps.root().initDurations(count);
  std::uint64_t entry = 0;
  for (unsigned i = 0; i < count; ++i) {
    const Stamp stamp = stamps_[first + i];
    entries.set(i, delta(entry, stamp.entry));
    durations.set(i, stamp.exit - stamp.entry);
  }
  Bytes content = stamps.encode();
  const std::size_t end = first + count < starts_.size() ? starts_[first + count] : operations_.size();
  append(content, ByteView(operations_).first(end).subspan(starts_[first]));
  Bytes chunk = encodeChunk(kindOfPending_, {firstPending_ + first, count}, content, isBehind && isBehind());
  if (count > 1 && packsTooWell(loadUnaligned<ChunkHead>(chunk.data()))) {
    writeOperations(first, count / 2);
    writeOperations(first + count / 2, count - count / 2);
  } else {
    held_ ? held_->push_back(std::move(chunk)) : addEncoded(chunk);
  }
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
  writeChunk(ChunkKind::DeviceRuns, table.encode());
  runs_.clear();
}

void TraceWriter::flush() {
  flushOperations();
  flushRuns();
}

void TraceWriter::writeTail(schema::Ending::Reader ending) {
  writeChunk(ChunkKind::Ending, Draft<schema::Ending>(ending).encode());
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
  std::erase_if(index_, [&](const IndexEntry& chunk) {
    return chunk.offset >= firstFailure_ || chunk.kind == ChunkKind::Ending;
  });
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
