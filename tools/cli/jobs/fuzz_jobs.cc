#include "tools/cli/jobs/fuzz_jobs.h"

#include "replayer/job/deadlocks.h"
#include "tools/cli/common/trace_list.h"
#include "tools/cli/jobs/job_setup.h"
#include "tools/reports/job_report.h"

namespace rewarp {
namespace {

class JobsCampaign {
 public:
  JobsCampaign(Fuzzing& fuzzing, std::optional<Duration> time) : fuzzing_(fuzzing), time_(time) {}

  Report run() {
    const SortedTraces traces = sortIntoJobs(listTraces(fuzzing_.job));
    for (const std::string& note : traces.notes) report_.addNote(note);
    const std::vector<RunnableJob> jobs = runnableJobs(traces, fuzzing_.flags);
    for (const RunnableJob& job : jobs) ranksLeft_ += job.traces().logs().size();
    try {
      for (const RunnableJob& job : jobs) {
        fuzz(job.traces());
        report_.addJob(job);
      }
    } catch (const TimeBudget::Spent& spent) {
      fuzzing_.context.stopReason = spent.reason;
      fuzzing_.incomplete = true;
    }
    fuzzing_.cutShort = wasCutShort_;
    return report_.finish(fuzzing_.context);
  }

 private:
  void fuzz(const JobTraces& job) {
    const auto tick = [this] { fuzzing_.budget.tick([] { return "still replaying the ranks together"; }); };
    const JobReplay together = prepareJob(job, fuzzing_.flags, fuzzing_.engine, {}, tick);
    std::map<std::size_t, std::string> paths;
    if (job.logs().size() > 1 && together.obstacle().empty()) {
      fuzzing_.budget.start(timeFor(ranksLeft_));
      paths = exploreTogether(together);
    } else if (job.logs().size() > 1) {
      report_.addNote(fmt::format("each rank is {} alone: {}", fuzzing_.options.onlyChecks ? "checked" : "fuzzed",
                                  together.obstacle()));
    }
    for (std::size_t i = 0; i < job.logs().size(); ++i) {
      const RankLog& log = job.logs()[i];
      fuzzing_.trace = paths.contains(i) ? paths.at(i) : log.path;
      fuzzing_.budget.start(timeFor(1));
      --ranksLeft_;
      Report report = fuzzTrace(fuzzing_);
      const bool isCutShort = std::exchange(fuzzing_.cutShort, false);
      wasCutShort_ |= isCutShort;
      const std::string stopReason = std::exchange(fuzzing_.context.stopReason, {});
      report_.addRuns(report.runs);
      report_.addRank(log, std::move(report), stopReason);
    }
  }

  // Returns the paths of the ranks' traces.
  std::map<std::size_t, std::string> exploreTogether(const JobReplay& together) {
    const JobTraces& job = together.job();
    say(fmt::format("replaying {} traces together on {}", job.logs().size(), fuzzing_.engineName()));
    std::set<std::size_t> all;
    while (all.size() < job.logs().size()) all.insert(all.size());
    std::map<std::size_t, std::string> paths = pathsOfRanks(job, all, fuzzing_.flags.out());
    const std::vector<Outcome> recorded = together.keep(together.recordedOrder(), paths);
    const Levels& levels = fuzzing_.options.focus.levels;
    const bool ends = std::ranges::all_of(
        recorded, [](const Outcome& one) { return one.report.unanswered == 0 && !one.hungOrFaulted(); });
    if (!ends || fuzzing_.options.shard.index != 0 || (!levels.has(Level::Streams) && !levels.has(Level::Threads)))
      return paths;
    DeadlockSearch search = findDeadlocks(together, recorded, levels.has(Level::Threads));
    report_.addRuns(search.runs);
    for (Finding& finding : search.findings) {
      finding.reproducer.job = fuzzing_.job;
      report_.addFinding(job, std::move(finding));
    }
    return paths;
  }

  // Each gets a second, unless the whole has less.
  std::optional<Duration> timeFor(std::size_t ranks) const {
    if (!time_) return std::nullopt;
    const Duration left = *time_ - (std::chrono::steady_clock::now() - began_);
    const auto share = std::chrono::round<std::chrono::milliseconds>(left / static_cast<std::int64_t>(ranksLeft_) *
                                                                     static_cast<std::int64_t>(ranks));
    return std::max<Duration>(share, std::min<Duration>(*time_, std::chrono::seconds(1)));
  }

  Fuzzing& fuzzing_;
  std::optional<Duration> time_;
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
  std::size_t ranksLeft_ = 0;
  bool wasCutShort_ = false;
  JobReport report_;
};

}  // namespace

Report fuzzJobs(Fuzzing& fuzzing, std::optional<Duration> time) { return JobsCampaign(fuzzing, time).run(); }

}  // namespace rewarp
