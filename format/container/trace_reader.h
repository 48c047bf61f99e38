#pragma once

#include <unordered_map>

#include "format/container/block_events.h"
#include "format/container/notes.h"

namespace rewarp {

// A window may hold a second snapshot, later than the one that it starts from.
enum class TraceStart : std::uint8_t { First, Latest };

// What a reader gives as the id of a trace that it starts from the latest snapshot ends in a mark. So a schedule, a
// result or a campaign's state, which all hold that id, tells which start it belongs to.
TraceStart startOfTraceId(std::string_view traceId);
// The id that the file itself has.
std::string withoutStartMark(std::string traceId);

// A sealed trace. Opening checks every byte against its checksum; operations and payloads then stream from the file.
class TraceReader : public Notes {
 public:
  // From the latest snapshot, it reads like a trace that begins there. With only one snapshot, that is the latest.
  explicit TraceReader(const std::string& path, TraceStart start = TraceStart::First);

  TraceStart start() const { return startOfTraceId(text(header().getTraceId())); }
  // The first operation after the second snapshot, if the file has one.
  std::optional<OpId> latestSnapshot() const { return latestSnapshot_; }

  const InputFile& file() const { return file_; }
  const Preamble& preamble() const { return preamble_; }
  const std::vector<IndexEntry>& chunks() const { return chunks_; }
  schema::Header::Reader header() const { return header_.get(); }
  schema::Ending::Reader ending() const { return ending_.get(); }

  // From now on the operation reads so. The file stays as it is.
  void amend(OpId id, Operation::Reader op) { amended_[id] = Owned<Operation>(op); }
  bool isAmended() const { return !amended_.empty(); }

  // In order of id, until `visit` returns false.
  void forEachOperation(const std::function<bool(RecordedOp&)>& visit) const;
  void forEachRun(const std::function<void(const DeviceRun&)>& visit) const;
  // In order of time. They begin with the file's first snapshot, whichever start is read.
  void forEachBlockEvent(const std::function<void(const BlockEvent&)>& visit) const;

  // In pieces of at most kBlobBytes, which together never pass the payload's stated size.
  void streamPayload(schema::Payload::Reader payload, const ByteSink& sink) const;
  Bytes blob(const Key& key) const;
  Bytes payload(schema::Payload::Reader payload) const;

 private:
  void verifyFraming();
  void loadTables();
  void findLatestSnapshot();

  InputFile file_;
  Preamble preamble_;
  std::vector<IndexEntry> chunks_;
  std::unordered_map<Key, std::size_t, KeyHash> blobs_;  // positions in chunks_
  Owned<schema::Header> header_;
  Owned<schema::Ending> ending_;
  std::optional<OpId> latestSnapshot_;
  std::map<OpId, Owned<Operation>> amended_;
};

// Throws unless this build can read a file that starts so.
void requireReadable(const InputFile& file, const Preamble& preamble);

}  // namespace rewarp
