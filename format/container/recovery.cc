#include "format/container/recovery.h"

#include <capnp/any.h>

#include <algorithm>
#include <unordered_set>

#include "format/base/error.h"
#include "format/container/limits.h"
#include "format/container/trace_reader.h"
#include "format/container/trace_writer.h"

namespace rewarp {
namespace {

// The next head that has its checksum.
std::uint64_t findHead(const InputFile& file, std::uint64_t from) {
  constexpr std::size_t kWindow = 4 * kKiB;
  for (; from < file.size(); from += kWindow) {
    const Bytes window = file.read(from, kWindow + sizeof(ChunkHead) - 1);
    for (std::size_t at = 0; at + sizeof(ChunkHead) <= window.size(); ++at) {
      if (loadUnaligned<std::uint64_t>(&window[at]) != kSyncMarker) continue;
      if (const auto head = loadUnaligned<ChunkHead>(&window[at]); head.checksum == checksumOf(head)) return from + at;
    }
  }
  return file.size();
}

// Heads that all claim the same bytes would have them read again and again.
void chargeDamagedBody(const InputFile& file, std::uint64_t offset, std::uint64_t& charged) {
  constexpr std::uint64_t kMostOverlap = 16;
  const std::uint64_t claimed = readFixed<ChunkHead>(file, offset).value_or(ChunkHead()).storedSize;
  if (offset + claimed <= file.size()) charged += claimed;
  if (charged > kMostOverlap * file.size()) {
    fail(Status::BadFile, "{} is over a limit: its damaged chunks up to offset {} claim over {} times its size",
         file.path(), offset, kMostOverlap);
  }
}

// Before anything is written, so that what is written can be opened.
void requireRecoverable(const InputFile& file, const std::vector<IndexEntry>& chunks) {
  const auto unlessDamaged = [&](auto read, const IndexEntry& chunk) {
    try {
      return read(file, chunk);
    } catch (const Error&) {
      return decltype(read(file, chunk))();
    }
  };
  requireChunksInLimits(file, chunks);
  OperationLimits limits(file.path());
  OperationLimits limitsOfLatest(file.path());
  for (const IndexEntry& chunk : chunks) {
    if (chunk.kind == ChunkKind::Operations || chunk.kind == ChunkKind::LatestState) {
      for (const RecordedOp& op : unlessDamaged(readOperations, chunk))
        (chunk.kind == ChunkKind::Operations ? limits : limitsOfLatest).admit(op.id, op.get());
    } else if (chunk.kind == ChunkKind::Notes) {
      for (const auto& note : unlessDamaged(readNotes, chunk)) requireListsInLimits(file, note.get(), "a note");
    } else if (chunk.kind == ChunkKind::Header) {
      requireListsInLimits(file, unlessDamaged(readHeader, chunk).get(), "the header");
    } else if (chunk.kind == ChunkKind::Ending) {
      requireListsInLimits(file, unlessDamaged(readEnding, chunk).get(), "the ending");
    }
  }
}

class Rebuilder {
 public:
  Rebuilder(const InputFile& file, schema::Header::Reader header, std::unique_ptr<Output> output)
      : file_(file), writer_(std::move(output), header) {
    Draft<schema::Ending> cut;
    cut.root().setReason("recovered from a file that lacked its ending");
    ending_ = Owned<schema::Ending>(cut.reader());
  }

  void skip(std::uint64_t bytes) {
    // The damage may have held events of blocks, without which the earlier ones would mislead.
    if (bytes > 0 && result_.skippedBytes == 0 && blockTime_ != BlockTime())
      writer_.addBlockEvent({.kind = BlockEvent::Kind::LOST, .time = std::max(blockTime_, {nextId_ - 1, 0})});
    result_.skippedBytes += bytes;
    afterDamage_ |= bytes > 0;
  }

  void keep(const IndexEntry& chunk) {
    try {
      copy(chunk);
      ++result_.chunks;
    } catch (const Error&) {
      skip(chunk.end() - chunk.offset);
    }
  }

  void replaceFootprints(ByteView note) {
    keepsFootprints_ = false;
    writer_.addNote(note);
  }

  Recovery finish() {
    if (afterDamage_ && sawEnding_) addLost(nextId_, 0);  // the damage may have held the last operations
    if (!latest_.empty() && latest_.back().get().isMemory()) writer_.addLatestState(latest_);
    writer_.seal(ending_.get());
    return result_;
  }

 private:
  void copy(const IndexEntry& chunk) {
    switch (chunk.kind) {
      case ChunkKind::Blob:
        blobs_.insert(writer_.addBlob(readBlob(file_, chunk)));
        break;
      case ChunkKind::Notes:
        for (const auto& note : readNotes(file_, chunk)) {
          if (keepsFootprints_ || !note.get().isFootprint()) writer_.addNote(Draft<schema::Note>(note.get()).encode());
        }
        break;
      case ChunkKind::DeviceRuns:
        writer_.addRuns(readRuns(file_, chunk));
        break;
      case ChunkKind::BlockEvents:
        if (result_.skippedBytes != 0) break;
        for (BlockEvent& event : readBlockEvents(file_, chunk)) copy(std::move(event));
        break;
      case ChunkKind::Operations:
        for (const RecordedOp& op : readOperations(file_, chunk)) copy(op);
        break;
      case ChunkKind::LatestState:
        // Nothing would tell what damage took from it, or from the operations around its place.
        for (RecordedOp& op : readOperations(file_, chunk)) {
          if (result_.skippedBytes == 0 && (latest_.empty() || latest_.back().id < op.id))
            latest_.push_back(std::move(op));
        }
        break;
      case ChunkKind::Ending:
        ending_ = readEnding(file_, chunk);
        sawEnding_ = true;
        break;
      default:
        break;
    }
  }

  void copy(BlockEvent event) {
    if (event.time < blockTime_ || event.time.after >= UINT64_MAX - 1) return;
    blockTime_ = event.time;
    writer_.addBlockEvent(std::move(event));
  }

  void copy(const RecordedOp& op) {
    if (op.id < nextId_) return;
    if (std::exchange(afterDamage_, false) && op.id > nextId_) addLost(nextId_, op.id - nextId_);
    nextId_ = op.id + 1;
    if (std::ranges::all_of(blobKeys(op.get().getPayload()), [&](const Key& key) { return blobs_.contains(key); })) {
      writer_.addOperation(op.id, op.stamp, Draft<Operation>(op.get()).encode());
      ++result_.operations;
    } else {
      addLost(op.id, 1);
    }
  }

  void addLost(OpId first, std::uint64_t count) {
    Draft<Operation> lost;
    lost.root().setLost(count);
    writer_.addOperation(first, {}, lost.encode());
    result_.lostOperations += count;
  }

  const InputFile& file_;
  TraceWriter writer_;
  Owned<schema::Ending> ending_;
  std::unordered_set<Key, KeyHash> blobs_;
  std::vector<RecordedOp> latest_;
  OpId nextId_ = 1;
  BlockTime blockTime_;
  bool afterDamage_ = false;  // without damage, a gap in the ids was made on purpose
  bool sawEnding_ = false;
  bool keepsFootprints_ = true;
  Recovery result_;
};

}  // namespace

std::vector<IndexEntry> scanChunks(const InputFile& file) {
  if (const auto preamble = readFixed<Preamble>(file, 0)) requireReadable(file, *preamble);
  std::vector<IndexEntry> chunks;
  std::uint64_t damagedBytes = 0;
  for (std::uint64_t offset = sizeof(Preamble); offset < file.size();) {
    try {
      chunks.push_back(verifyChunk(file, offset));
      if (chunks.back().kind == ChunkKind::Ending) break;
      offset = chunks.back().end();
    } catch (const Error&) {
      chargeDamagedBody(file, offset, damagedBytes);
      offset = findHead(file, offset + 1);
    }
  }
  std::erase_if(chunks, [](const IndexEntry& chunk) { return chunk.kind == ChunkKind::Index; });
  if (chunks.empty()) fail(Status::BadFile, "{} holds no whole chunk of a rewarp trace from offset 0 on", file.path());
  requireRecoverable(file, chunks);
  return chunks;
}

Recovery recoverTrace(const InputFile& file, const std::vector<IndexEntry>& chunks, std::unique_ptr<Output> output,
                      const std::function<void(const ByteSink&)>& footprints) {
  const bool hasHeader = chunks.front().kind == ChunkKind::Header;
  const auto header = hasHeader ? readHeader(file, chunks.front()) : Owned<schema::Header>();
  Rebuilder rebuilder(file, header.get(), std::move(output));
  if (footprints) footprints([&](ByteView note) { rebuilder.replaceFootprints(note); });
  std::uint64_t offset = sizeof(Preamble);
  for (const IndexEntry& chunk : chunks) {
    rebuilder.skip(chunk.offset - offset);
    rebuilder.keep(chunk);
    offset = chunk.end();
  }
  if (chunks.back().kind != ChunkKind::Ending) rebuilder.skip(file.size() - offset);
  return rebuilder.finish();
}

}  // namespace rewarp
