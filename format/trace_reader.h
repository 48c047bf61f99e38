#pragma once

#include <map>
#include <unordered_map>

#include "format/chunk_content.h"

namespace rewarp {

// A sealed trace. Opening checks every byte against its checksum; operations and payloads then stream from the file.
class TraceReader {
 public:
  explicit TraceReader(const std::string& path);

  const InputFile& file() const { return file_; }
  const Preamble& preamble() const { return preamble_; }
  const std::vector<IndexEntry>& chunks() const { return chunks_; }
  schema::Header::Reader header() const { return header_.get(); }
  schema::Ending::Reader ending() const { return ending_.get(); }

  // Empty where the trace has no such note.
  schema::Note::Reader note(schema::Note::Which kind, std::uint32_t id) const;
  std::string callName(std::uint32_t id) const;
  capnp::List<schema::Frame>::Reader site(std::uint32_t id) const;
  schema::Thread::Reader thread(std::uint32_t id) const;

  // In order of id, until `visit` returns false.
  void forEachOperation(const std::function<bool(RecordedOp&)>& visit) const;
  void forEachRun(const std::function<void(const DeviceRun&)>& visit) const;

  // In pieces of at most kBlobBytes, which together never pass the payload's stated size.
  void streamPayload(schema::Payload::Reader payload, const ByteSink& sink) const;
  Bytes payload(schema::Payload::Reader payload) const;

 private:
  void verifyFraming();
  void loadTables();

  InputFile file_;
  Preamble preamble_;
  std::vector<IndexEntry> chunks_;
  std::unordered_map<Key, std::size_t, KeyHash> blobs_;  // positions in chunks_
  Owned<schema::Header> header_;
  Owned<schema::Ending> ending_;
  std::map<std::pair<schema::Note::Which, std::uint32_t>, Owned<schema::Note>> notes_;
};

// Throws unless this build can read a file that starts so.
void requireReadable(const InputFile& file, const Preamble& preamble);

}  // namespace rewarp
