// The checks of values: why a result is wrong in every order of the work.
//
// They all start from one watched run in the recorded order. What that leaves in doubt, a check settles with runs of
// its own. These go through an executor, since a run with other bytes in memory may fault, which is the end of a GPU
// worker.
#pragma once

#include "replayer/run/replay_session.h"

namespace rewarp {

struct CheckContext {
  const Program& program;
  RunExecutor& executor;  // its outcomes are as the engine gave them, with no judge between
  const ReplayOptions& options;
  const std::set<Analysis>& checks;
  // Watched as `watchForChecks` says. It has footprints if the engine can see inside kernels.
  const Outcome& watched;
  bool repeats = false;  // a plain run gave the same outputs

  const Capabilities& engine() const { return options.capabilities(); }
  bool wants(Analysis check) const { return checks.contains(check); }
  // For a further run in the recorded order. It is quick to start, and a GPU worker for it has patches.
  RunRequest request() const;
};

struct CheckResult {
  std::vector<Finding> findings;  // `checkValues` gives each its schedule
  std::vector<std::string> notes;
  std::vector<std::string> gaps;    // what was not checked, in words
  bool explainsDivergence = false;  // all outputs that differ from the recording's descend from a finding
};

inline std::set<Analysis> defaultChecks() {
  return {Analysis::Uninitialised, Analysis::Bounds, Analysis::Lifetime, Analysis::Undefined};
}

// Adds what the checks need of a launch.
void watchForChecks(Watch& watch, const std::set<Analysis>& checks, const Capabilities& engine);

CheckResult checkValues(const CheckContext& context);

// Whether two checks, or two engines, have found the same.
bool areOneBug(const Finding& a, const Finding& b);
// Its findings come first, since they may be the cause of the others.
void addToReport(CheckResult result, Report& report);

}  // namespace rewarp
