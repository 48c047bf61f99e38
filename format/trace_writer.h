#pragma once

#include <memory>
#include <unordered_set>

#include "format/container.h"
#include "format/message.h"

namespace rewarp {

// Streams a trace out. Whatever a chunk refers to is written before it, so every prefix of the file can be recovered.
// A failed write throws std::system_error; only sealShort may follow.
class TraceWriter {
 public:
  TraceWriter(std::unique_ptr<Output> output, schema::Header::Reader header);

  // At most kBlobBytes. Equal bytes are stored once.
  Key addBlob(ByteView bytes);
  // Ids must increase.
  void addOperation(OpId id, Stamp stamp, ByteView message);
  void addNote(ByteView message);
  void addRuns(std::span<const DeviceRun> runs);

  void flush();
  void seal(schema::Ending::Reader ending);
  // Gives up the newest chunks until the ending and the index fit. False if even the header leaves no room.
  bool sealShort(schema::Ending::Reader ending);

  std::uint64_t size() const { return index_.empty() ? sizeof(Preamble) : index_.back().end(); }

 private:
  void writeChunk(ChunkKind kind, const Key& key, ByteView content);
  void flushNotes();
  void flushOperations();
  void flushRuns();
  void writeTail(schema::Ending::Reader ending);

  std::unique_ptr<Output> output_;
  std::vector<IndexEntry> index_;
  std::unordered_set<Key, KeyHash> blobs_;
  Bytes notes_;
  Bytes operations_;
  std::vector<Stamp> stamps_;
  OpId firstPending_ = 0;
  std::uint64_t sizeAtFlush_ = 0;
  std::vector<DeviceRun> runs_;
};

}  // namespace rewarp
