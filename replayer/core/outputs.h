#pragma once

#include <map>
#include <set>

#include "replayer/core/distance.h"
#include "replayer/core/program.h"
#include "replayer/core/translation.h"

namespace rewarp {

// One recorded download, as a run reproduced it.
struct CheckedOutput {
  const RecordedOp* download = nullptr;
  std::uint64_t hash = 0;
  std::optional<Difference> difference;  // among the bytes that the trace kept

  bool equal() const { return hash == checkOf(download->get()).getHash(); }
};

// What the command needs to know of one that differs.
struct UnequalOutput {
  OpId id = 0;
  std::uint64_t hash = 0;
  std::optional<std::uint64_t> firstByte{};  // none if the trace does not keep it
  bool isInLastDigits = false;
  bool addsNans = false;  // these two as in `Difference`
  bool isOneByte = false;

  bool operator==(const UnequalOutput&) const = default;
};

class Outputs {
 public:
  using Reader = std::function<void(const ByteSink&)>;

  // Measuring a difference takes far longer than the hash, so it is left out for those that are known to drift.
  explicit Outputs(const TraceReader& trace, std::set<OpId> drifting = {})
      : trace_(trace), drifting_(std::move(drifting)) {}

  // `read` gives the bytes through `translation`, which learns of the pointers among them.
  void check(const RecordedOp& download, const Reader& read, Translation& translation);
  void clear() {
    checked_.clear();
    unequal_.clear();
    skipped_ = 0;
  }
  // Those of work from this operation on are only counted.
  void skipFrom(OpId first) { firstSkipped_ = first; }
  std::uint64_t skipped() const { return skipped_; }

  const std::map<OpId, CheckedOutput>& checked() const { return checked_; }
  // In the order in which they were checked.
  const std::vector<OpId>& unequal() const { return unequal_; }
  // Does not depend on the order in which the outputs came.
  std::string digest() const;

 private:
  const TraceReader& trace_;
  std::set<OpId> drifting_;
  std::map<OpId, CheckedOutput> checked_;
  std::vector<OpId> unequal_;
  OpId firstSkipped_ = UINT64_MAX;
  std::uint64_t skipped_ = 0;
};

}  // namespace rewarp
