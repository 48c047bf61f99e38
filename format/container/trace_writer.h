#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>

#include "format/container/block_events.h"

namespace rewarp {

// Streams a trace out. Whatever a chunk refers to is written before it, so every prefix of the file can be recovered.
// A failed write throws std::system_error; only sealShort may follow.
class TraceWriter {
 public:
  TraceWriter(std::unique_ptr<Output> output, schema::Header::Reader header);

  // At most kBlobBytes. Equal bytes are stored once. Other threads may call these four.
  Key addBlob(ByteView bytes, bool hurried = false);
  void addEncoded(ByteView chunk);
  void copyChunk(const InputFile& from, const IndexEntry& chunk);
  std::optional<IndexEntry> findBlob(const Key& key) const;
  // In place if it is short, or else as blobs.
  void storePayload(ByteView bytes, schema::Payload::Builder payload);
  // Ids must increase.
  void addOperation(OpId id, Stamp stamp, ByteView message);
  void addNote(ByteView message);
  void addRuns(std::span<const DeviceRun> runs);
  // Times must not fall.
  void addBlockEvent(BlockEvent event);

  // Keeps operations in memory until the initial state, which goes before them, is known.
  void holdOperations() { held_.emplace(); }
  void addInitialState(const std::vector<RecordedOp>& state);
  // That of a later snapshot, once its blobs and all other operations have been added.
  void addLatestState(const std::vector<RecordedOp>& state);
  // Takes back all but so many chunks, also after a failed write. No other thread may be adding any.
  void keepChunks(std::size_t count);

  void flush();
  void seal(schema::Ending::Reader ending);
  // Gives up the newest chunks until the ending and the index fit. False if even the header leaves no room.
  bool sealShort(schema::Ending::Reader ending);

  // For an owner whose other threads add blobs: it must wait for them here.
  std::function<void()> beforeOperations;
  // For an owner that a program waits for: while true, operations are packed in a hurry.
  std::function<bool()> isBehind;

  std::uint64_t size() const;
  std::vector<IndexEntry> chunks() const;

 private:
  void writeChunk(ChunkKind kind, ByteView content);
  std::uint64_t end() const { return index_.empty() ? sizeof(Preamble) : index_.back().end(); }
  void flushNotes();
  void flushOperations();
  void writeOperations(std::size_t first, std::size_t count);
  void flushRuns();
  void flushBlockEvents();
  void writeBlockEvents(std::span<const BlockEvent> events);
  void writeTail(schema::Ending::Reader ending);

  std::unique_ptr<Output> output_;
  mutable std::mutex mutex_;  // guards the next three
  std::vector<IndexEntry> index_;
  std::unordered_map<Key, std::size_t, KeyHash> blobs_;  // positions in index_
  std::uint64_t firstFailure_ = UINT64_MAX;              // the offset of a chunk that is not whole
  std::optional<std::vector<Bytes>> held_;               // encoded
  Bytes notes_;
  Bytes operations_;
  std::vector<std::size_t> starts_;  // of each within them
  std::vector<Stamp> stamps_;
  OpId firstPending_ = 0;
  ChunkKind kindOfPending_ = ChunkKind::Operations;
  std::uint64_t sizeAtFlush_ = 0;
  std::vector<DeviceRun> runs_;
  std::vector<BlockEvent> blockEvents_;
};

}  // namespace rewarp
