#pragma once

#include "replayer/fuzz/suppressions.h"
#include "replayer/lab.h"
#include "tools/verb.h"

namespace rewarp {

// The flags that `replay` and `fuzz` share.
class EngineFlags {
 public:
  void declare(Arguments& arguments);
  // All but those about a report.
  void declareEngine(Arguments& arguments);

  Patience patience() const;
  // Whether the flags, the schedule or the lack of a GPU choose the CPU. Throws Status::Usage if they disagree.
  bool choosesCpu(const Schedule& schedule = {}, const std::string& schedulePath = {}) const;
  // Saved footprints stand in for an engine only to `analyse`.
  LabOptions labFor(const Program& program, bool onCpu, bool analyse) const;
  bool isForced() const { return engine_ || residentBlocks_; }
  Suppressions suppressions() const { return suppressions_ ? Suppressions(*suppressions_) : Suppressions(); }
  std::string out() const { return out_.value_or("rewarp-out"); }

  bool json = false;

 private:
  std::optional<std::string> engine_;
  std::optional<std::uint64_t> device_;
  std::optional<std::uint64_t> residentBlocks_;
  std::optional<std::uint64_t> hangSeconds_;
  std::optional<std::uint64_t> stepBudget_;
  std::optional<std::string> suppressions_;
  std::optional<std::string> out_;
};

}  // namespace rewarp
