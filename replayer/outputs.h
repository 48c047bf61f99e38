#pragma once

#include <map>

#include "replayer/analysis/distance.h"
#include "replayer/program.h"

namespace rewarp {

// One recorded download, as a run reproduced it.
struct CheckedOutput {
  const RecordedOp* download = nullptr;
  std::uint64_t hash = 0;
  std::optional<Difference> difference;  // among the bytes that the trace kept

  bool equal() const { return hash == download->get().getDownload().getHash(); }
};

class Outputs {
 public:
  using Reader = std::function<void(const ByteSink&)>;
  // May learn from the recorded and the replayed bytes how to read them better; true asks for another reading.
  using Reconcile = std::function<bool(ByteView recorded, ByteView replayed)>;

  explicit Outputs(const TraceReader& trace) : trace_(trace) {}

  void check(const RecordedOp& download, const Reader& read, const Reconcile& reconcile);
  void clear() { checked_.clear(); }

  const std::map<OpId, CheckedOutput>& checked() const { return checked_; }
  // Does not depend on the order in which the outputs came.
  std::string digest() const;

 private:
  const TraceReader& trace_;
  std::map<OpId, CheckedOutput> checked_;
};

}  // namespace rewarp
