#pragma once

#include "replayer/run/replay_session.h"
#include "tools/cli/common/finding_filter.h"
#include "tools/cli/common/verb.h"

namespace rewarp {

// The flags that the verbs which run a trace share.
class EngineFlags {
 public:
  void declare(Arguments& arguments);
  // Parts of them.
  void declareEngine(Arguments& arguments);
  void declareReplacements(Arguments& arguments);
  void declareResults(Arguments& arguments);

  // At the snapshot that the flag names, or else the one that the schedule was made from.
  TraceReader openTrace(const std::string& path, const std::optional<std::string>& schedulePath = {}) const;
  bool namesStart() const { return from_.has_value(); }
  TraceStart startFor(const Schedule& schedule = {}) const;

  Timeouts timeouts() const;
  // By the flags, the schedule and whether there is a GPU. Throws Status::Usage if they disagree.
  // `runsHere` is for `hasGpuToRunHere`.
  EngineKind chooseEngine(const Schedule& schedule = {}, const std::string& schedulePath = {},
                          const Program* runsHere = nullptr) const;
  ReplayOptions optionsToFollow(const Schedule& schedule, EngineKind engine) const;
  // With patches on a GPU. Saved footprints may stand in for the CPU engine.
  ReplayOptions optionsToAnalyse(const TraceReader& trace, const Schedule& schedule, EngineKind engine) const;
  // Says what it replaces.
  void replaceKernelsOf(TraceReader& trace) const;
  const std::vector<std::string>& replacements() const { return replacements_; }
  bool namesOut() const { return out_.has_value(); }
  bool namesDevice() const { return device_.has_value(); }
  // Those that change what a run shows, by name.
  std::map<std::string, std::string> settings() const;
  // Such as "the CPU engine, as there is no GPU here".
  std::string describeChoice(EngineKind engine, const Schedule& schedule = {}) const;
  FindingFilter readFilter() const;
  std::string out() const { return out_.value_or("rewarp-out"); }

  bool json = false;

 private:
  std::optional<std::string> engine_;
  std::optional<std::string> from_;
  std::optional<std::uint64_t> device_;
  std::optional<std::uint64_t> residentBlocks_;
  std::optional<Duration> hangTimeout_;
  std::optional<std::uint64_t> stepBudget_;
  std::optional<std::string> suppressions_;
  std::optional<std::string> knownFindings_;
  std::optional<std::string> out_;
  std::vector<std::string> replacements_;
};

}  // namespace rewarp
