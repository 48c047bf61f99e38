#pragma once

#include "format/container/trace_reader.h"
#include "format/container/trace_writer.h"

namespace rewarp {

// Writes a rank's trace again, with what its collectives received in a replay of the job. It keeps the trace's id and
// its operations' numbers, so a schedule serves for both.
class RankTrace {
 public:
  RankTrace(const std::string& trace, TraceStart start, const std::string& output);

  void addReceived(const RecordedOp& source, std::int32_t node, ByteView bytes, bool drifts);
  void seal();

 private:
  TraceReader trace_;
  TraceWriter writer_;
  std::vector<Bytes> received_;  // operations
};

}  // namespace rewarp
