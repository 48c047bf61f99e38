// One `rewarp fuzz` or `check`: what it was asked to do, and how it stands.
#pragma once

#include <fstream>

#include "replayer/fuzz/campaign.h"
#include "tools/cli/common/engine_flags.h"
#include "tools/cli/fuzzing/checkpoint.h"
#include "tools/cli/fuzzing/time_budget.h"
#include "tools/reports/replay_report.h"

namespace rewarp {

constexpr std::uint64_t kMostJobs = 512;

class Fuzzing {
 public:
  // Names the campaign by `settings` and the options. Returns the state to go on from, if there is one.
  std::optional<SavedState> begin(std::map<std::string, std::string> settings);
  // Saves the state, or removes it if nothing will need it.
  void end(const Checkpoint::Encode& encode);
  // Adds a line to --log.
  void logRun(std::uint64_t run, const std::string& fields);
  // Leaves out what is suppressed or known, and saves the schedules and the file of results.
  void publish(Report& report, ReportContext& how) const;
  // Whether it is likely to be run again, or read while it runs.
  bool isLongLived() const { return resumes || options.shard.count > 1; }

  ReplayOptions replayOptionsFor(const Program& program) const;
  const char* doing() const { return options.onlyChecks ? "checking" : "fuzzing"; }
  std::string engineName() const { return flags.describeChoice(engine); }
  bool usesGpu() const { return capabilitiesOf(engine).usesGpu; }

  EngineFlags flags;
  std::optional<std::string> trace;
  std::vector<std::string> job;  // the folder or traces that were given, of which `trace` is the one in hand
  std::vector<std::string> command;
  CampaignOptions options;
  FindingFilter filter;
  std::optional<std::uint64_t> jobs;
  bool allJobs = false;
  bool resumes = false;
  bool noPatches = false;
  EngineKind engine{};
  std::optional<std::string> logPath;
  std::optional<std::string> footprintsTo;
  std::optional<Duration> runTimeout;
  bool pythonLines = false;

  TimeBudget budget;
  std::optional<Checkpoint> checkpoint;
  ReportContext context;
  bool cutShort = false;    // by the budget, so it can be resumed
  bool incomplete = false;  // something could not be run or saved

 private:
  std::uint64_t campaignHash_ = 0;
  std::ofstream log_;
};

// In fuzz_trace.cc: the campaign that was asked for, and a short one on the trace that a live run left, which is
// neither split nor saved.
Report fuzzTrace(Fuzzing& fuzzing);
Report fuzzKeptTrace(Fuzzing& fuzzing, const Program& program);
// In fuzz_live.cc.
Report fuzzLive(Fuzzing& fuzzing);

}  // namespace rewarp
