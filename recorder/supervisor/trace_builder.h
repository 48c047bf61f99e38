#pragma once

#include "format/model/summary.h"
#include "format/trace_writer.h"
#include "recorder/protocol.h"

namespace rewarp {

// Turns one process's records into its trace. A failed write throws std::system_error.
class TraceBuilder {
 public:
  TraceBuilder(std::unique_ptr<Output> output, schema::Header::Reader header) : writer_(std::move(output), header) {}

  // A payload record may come in pieces.
  void add(const RecordHead& head, ByteView bytes);
  // Needs the program's binaries, so it is done here, once, and not at the desk.
  void nameSites();

  TraceWriter& writer() { return writer_; }
  const Summary& summary() const { return summary_; }
  std::string callName(std::uint32_t id) const { return callNames_.contains(id) ? callNames_.at(id) : ""; }
  // The first result that said a kernel went wrong, or 0.
  int fault() const { return fault_; }

 private:
  void addPayload(ByteView bytes);
  void addOperation(Stamp stamp, ByteView message);

  TraceWriter writer_;
  Summary summary_;
  OpId lastId_ = 0;
  Bytes unfinishedBlob_;
  Bytes blobKeys_;
  std::uint64_t payloadSize_ = 0;
  std::vector<Owned<schema::Note>> sites_;
  std::map<std::uint32_t, std::string> callNames_;
  int fault_ = 0;
};

}  // namespace rewarp
