#include "tools/cli/common/output_file.h"
#include "tools/cli/common/trace_list.h"
#include "tools/cli/common/verb.h"
#include "tools/reports/console.h"
#include "tools/reports/writers.h"

namespace rewarp {
namespace {

std::vector<SavedFinding> findingsIn(const RankLog& log, const std::vector<SavedRun>& runs) {
  std::vector<SavedFinding> findings;
  for (const SavedRun& run : runs) {
    const bool isOfItsJob = run.job && std::ranges::count(run.job->logs(), log.path, &RankLog::path) > 0;
    std::ranges::copy_if(run.findings, std::back_inserter(findings), [&](const SavedFinding& saved) {
      return withoutStartMark(saved.traceId) == text(log.header.get().getTraceId()) ||
             (isOfItsJob && (!log.rank || std::ranges::count(saved.finding.sites, log.rank, &Site::rank) > 0));
    });
  }
  return findings;
}

class ExportVerb final : public Verb {
 public:
  void declare(Arguments& arguments) override {
    arguments.required("TRACE", traces_, "The trace to export; or several, or a folder, for one timeline");
    arguments.choice("--format", format_, {"perfetto"}, "What to write [perfetto]");
    arguments.text("-o,--output", output_, "The file to write [standard output]");
    arguments.list("--findings", folders_, "A folder that fuzz or replay wrote, whose findings are to be marked");
  }

  int run(char** /*commandLine*/) override {
    ReportInputs inputs(folders_);
    inputs.traces = listTraces(traces_);
    std::vector<std::string> read = inputs.results;
    read.insert(read.end(), inputs.traces.begin(), inputs.traces.end());
    OutputFile output(output_, read);
    const std::vector<SavedRun> runs = gatherRuns(inputs);
    const SortedTraces sorted = sortIntoJobs(inputs.traces);
    std::ranges::for_each(sorted.notes, say);
    std::vector<const RankLog*> logs;
    std::uint64_t start = UINT64_MAX;
    for (const JobTraces& job : sorted.jobs) {
      for (const RankLog& log : job.logs())
        start = std::min(start, logs.emplace_back(&log)->header.get().getStartedUnixNs());
    }

    PerfettoFile file([&](std::string_view piece) { output.write(piece); }, start);
    bool marksAny = false;
    for (const RankLog* log : logs) {
      const std::vector<SavedFinding> findings = findingsIn(*log, runs);
      marksAny |= !findings.empty();
      const TraceReader trace(log->path);
      const Program program = Program::forViewing(trace);
      file.add(program, logs.size() > 1 ? nameRanks({log}) : "", findings);
      if (!program.stopReason().empty()) say("the timeline ends early: " + program.stopReason());
    }
    file.finish();
    output.flush();
    if (!marksAny && !folders_.empty()) say("there is no finding of this trace to mark");
    return 0;
  }

 private:
  std::vector<std::string> traces_;
  std::optional<std::string> format_;
  std::optional<std::string> output_;
  std::vector<std::string> folders_;
};

}  // namespace

VerbEntry exportVerb() {
  static ExportVerb verb;
  return {"export", "Write a trace, or all ranks of a job, as a timeline for Perfetto", verb};
}

}  // namespace rewarp
