// What reports are made of: the results of runs, and the endings of traces.
#pragma once

#include <filesystem>

#include "replayer/fuzz/finding_identity.h"
#include "replayer/job/job_traces.h"
#include "tools/reports/results.h"

namespace rewarp {

struct SavedFinding {
  // With only those details that reports draw. Its paths work from the current folder, and are empty if the file is
  // gone.
  Finding finding;
  std::string traceId;
  std::vector<std::string> text;
  std::string command;
  std::vector<FindingIdentity> identities{};  // if the results have them
};

struct SavedRun {
  std::string name;  // such as "fuzz job.rwt"
  std::uint64_t runs = 0;
  std::string stopped;  // why it ended early, or empty
  std::vector<SavedFinding> findings;
  std::optional<PartOfCampaign> campaign{};
  std::vector<std::string> remarks{};  // see `remarksOn`
  std::uint64_t suppressed = 0;
  std::uint64_t lostRuns = 0;
  bool isAnalysed = true;                           // false for a recording that nothing has replayed
  std::vector<std::string> traceIds{};              // if the results have them
  std::shared_ptr<const JobTraces> job{};           // for the recording of one
  std::vector<SavedFinding> known{};                // that a baseline left out
  std::vector<Suppressions::Entry> suppressions{};  // the used ones have no line
};

struct ReportInputs {
  // Each is a folder, a file of results or a trace. Throws Status::Usage for a folder with neither.
  explicit ReportInputs(const std::vector<std::string>& given);

  std::vector<std::string> results;
  std::vector<std::string> traces;
};

// The files of results in a folder and in all below it, as a test suite leaves them.
std::set<std::string> resultsBelow(const std::filesystem::path& folder);

// Throws Status::BadFile for a file that is none.
SavedRun readResults(const std::filesystem::path& path);
// With a finding if the recording ended in a hang or a fault.
SavedRun readEndingAsRun(const std::string& trace);
// Results are merged, as `mergeRuns` says. A trace that a run was about adds nothing. The traces of a job that has
// communicators make one run.
std::vector<SavedRun> gatherRuns(const ReportInputs& inputs);

// Equal for the same bug in another recording or checkout. `placeOf` stands for a site's line.
std::string fingerprintOf(const Finding& finding, const std::function<std::string(const SourceLine&)>& placeOf = {});

}  // namespace rewarp
