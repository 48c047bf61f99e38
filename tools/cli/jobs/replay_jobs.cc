#include "tools/cli/jobs/replay_jobs.h"

#include "replayer/fuzz/examine.h"
#include "replayer/job/deadlocks.h"
#include "replayer/run/replacement.h"
#include "replayer/run/worker_pool.h"
#include "tools/cli/common/trace_list.h"
#include "tools/cli/jobs/job_setup.h"
#include "tools/reports/job_report.h"
#include "tools/reports/results.h"

namespace rewarp {
namespace {

class JobsReplay {
 public:
  explicit JobsReplay(const JobsToReplay& asked)
      : asked_(asked),
        flags_(asked.flags),
        schedule_(asked.schedulePath ? readSchedule(*asked.schedulePath) : Schedule()),
        scheduledEngine_(flags_.chooseEngine(schedule_, asked.schedulePath.value_or(""))),
        engine_(scheduledEngine_ == EngineKind::HandOver ? EngineKind::Gpu : scheduledEngine_) {}

  Report run(ReportContext& context) {
    const SortedTraces traces = sortIntoJobs(listTraces(asked_.given));
    const std::vector<RunnableJob> jobs = runnableJobs(traces, flags_);
    const auto isScheduled = [&](const JobTraces& job) { return rankOfSchedule(job, schedule_).has_value(); };
    if (asked_.schedulePath && std::ranges::none_of(jobs, isScheduled, &RunnableJob::traces))
      fail(Status::BadFile, "{} is a schedule of trace {}, which is none of these", *asked_.schedulePath,
           schedule_.traceId);
    for (const std::string& note : traces.notes) report_.addNote(note);
    for (const RunnableJob& job : jobs) {
      replay(job.traces());
      report_.addJob(job);
    }
    report_.addRuns(1);
    context.engine = capabilitiesOf(engine_).name;
    return report_.finish(context);
  }

 private:
  void replay(const JobTraces& job) {
    const JobReplay together = prepareJob(job, flags_, engine_, schedule_);
    JobReplay::Requests requests(job.logs().size(), RunRequest{{}, {}, asked_.seed, false});
    if (const auto rank = rankOfSchedule(job, schedule_); rank && asked_.schedulePath) {
      const TraceReader trace(job.logs()[*rank].path, together.startOf(*rank));
      requests[*rank].schedule = readLegalSchedule(Program(trace), *asked_.schedulePath);
    }
    const std::string engine = flags_.describeChoice(engine_, schedule_);
    if (job.logs().size() > 1 && together.obstacle().empty()) {
      say(fmt::format("replaying {} traces together on {}", job.logs().size(), engine));
      replayTogether(together, requests);
    } else {
      if (job.logs().size() > 1) report_.addNote("each rank is replayed alone: " + together.obstacle());
      for (std::size_t i = 0; i < requests.size(); ++i) {
        say(fmt::format("replaying {} on {}", job.logs()[i].path, engine));
        examineAlone(job.logs()[i], job.logs()[i].path, together.startOf(i), requests[i]);
      }
    }
  }

  // To judge a symptom takes more runs, which a rank makes alone, on what it received.
  void replayTogether(const JobReplay& together, const JobReplay::Requests& requests) {
    const JobTraces& job = together.job();
    JobReplay::Requests plain = requests;
    std::set<std::size_t> suspects;
    for (std::size_t i = 0; i < plain.size(); ++i) {
      if (plain[i].schedule.analyses.empty() && plain[i].schedule.handOvers.empty()) continue;
      plain[i].schedule = {};
      suspects.insert(i);
    }
    std::vector<Outcome> outcomes = together.run(plain);
    for (std::size_t i = 0; i < outcomes.size(); ++i) {
      if (outcomes[i].hasSymptom()) suspects.insert(i);
    }
    const bool isLeftWaiting =
        std::ranges::any_of(outcomes, [](const Outcome& one) { return one.report.unanswered != 0; });
    if (isLeftWaiting && !std::ranges::all_of(plain, &RunRequest::isRecordedOrder)) addDeadlock(together, outcomes);

    std::map<std::size_t, std::string> paths;
    if (!suspects.empty()) {
      for (RunRequest& request : plain) request.quiet = true;
      const bool isRecorded = std::ranges::all_of(plain, &RunRequest::isRecordedOrder);
      const std::string order = asked_.seed ? std::to_string(*asked_.seed) : formatSchedule(schedule_);
      paths = pathsOfRanks(job, suspects, flags_.out(), isRecorded ? "" : order);
      together.keep(plain, paths);
    }
    for (std::size_t i = 0; i < outcomes.size(); ++i) {
      if (suspects.contains(i)) {
        RunRequest request = requests[i];
        request.quiet = true;
        examineAlone(job.logs()[i], paths.at(i), TraceStart::First, request);
        continue;
      }
      Report& report = outcomes[i].report;
      const char* ending =
          report.unanswered == 0 ? "the trace was run to its end" : "the run was left waiting for another rank";
      const std::string stopReason = std::exchange(report.coverage.ending, ending);
      report_.addRank(job.logs()[i], std::move(report), stopReason);
    }
  }

  void addDeadlock(const JobReplay& together, const std::vector<Outcome>& outcomes) {
    std::optional<Finding> finding = deadlockIn(together.job(), outcomes, together.run(together.recordedOrder()));
    if (!finding) return;
    if (std::ranges::any_of(schedule_.rules, &Rule::movesCalls)) finding->certainty = Certainty::Possible;
    finding->reproducer.job = asked_.given;
    finding->reproducer.schedulePath = asked_.schedulePath.value_or("");
    report_.addFinding(together.job(), std::move(*finding));
  }

  void examineAlone(const RankLog& log, const std::string& path, TraceStart start, const RunRequest& request) {
    TraceReader trace(path, start);
    replaceKernels(trace, flags_.replacements());
    const Program program(trace);
    ReplayOptions options =
        request.schedule.analyses.contains(Analysis::Operations)
            ? flags_.optionsToAnalyse(trace, request.schedule, engine_)
            : flags_.optionsToFollow(request.schedule, request.schedule.handOvers.empty() ? engine_ : scheduledEngine_);
    options.start = start;
    options.patchesOnDemand = !capabilitiesOf(engine_).survivesFailures;
    WorkerPool pool(path, options, 1);
    Report report = examine(program, pool, options, request, 1, &asked_.known);
    for (Finding& finding : report.findings) {
      finding.reproducer = {report.schedule, path, {}, flags_.replacements()};
      finding.reproducer.schedulePath =
          saveScheduleIn(report.schedule, flags_.out(), nameOf(report.findings.front().kind()));
    }
    report_.addRank(log, std::move(report), program.stopReason());
  }

  const JobsToReplay& asked_;
  const EngineFlags& flags_;
  Schedule schedule_;
  EngineKind scheduledEngine_;  // for a rank that hands launches over, which it does alone
  EngineKind engine_;
  JobReport report_;
};

}  // namespace

Report replayJobs(const JobsToReplay& asked, ReportContext& context) { return JobsReplay(asked).run(context); }

}  // namespace rewarp
