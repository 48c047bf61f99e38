#pragma once

#include "format/container/trace_writer.h"

namespace rewarp {

// The snapshot that a window's second file starts from, on its way into the first.
//
// It is copied only when a trace is sealed. So the running job pays nothing for it, and the blobs that both snapshots
// have are stored once.
class LatestSnapshot {
 public:
  // `second` has written the file at `path`, which may lose that name afterwards.
  LatestSnapshot(const std::string& path, const TraceWriter& second, std::vector<RecordedOp> state);

  // The trace matters more. If the snapshot would take it past `sizeLimit`, which is 0 for none, or cannot be written,
  // the trace stays as it was, and this returns why. Else it returns nothing.
  std::string addTo(TraceWriter& trace, std::uint64_t sizeLimit) const;

 private:
  std::shared_ptr<InputFile> file_;
  std::vector<IndexEntry> blobs_;
  std::vector<RecordedOp> state_;
};

}  // namespace rewarp
