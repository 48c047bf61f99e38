#include <fmt/format.h>

#include <csignal>

#include "format/base/words.h"
#include "replayer/fuzz/examine.h"
#include "replayer/fuzz/match.h"
#include "replayer/job/lineup.h"
#include "replayer/run/first_run_here.h"
#include "tools/cli/common/engine_flags.h"
#include "tools/cli/common/trace_list.h"
#include "tools/cli/jobs/replay_jobs.h"
#include "tools/reports/console.h"
#include "tools/reports/results.h"

namespace rewarp {
namespace {

constexpr std::uint64_t kRunsOfMatch = 200;

// Stops a debugger of the host just before an operation's work, or each launch of its graph.
class SigtrapObserver final : public RunObserver {
 public:
  SigtrapObserver(const Program& program, OpId operation) : operation_(operation) {
    if (!program.find({operation})) fail(Status::Usage, "--break-at: the replay has no operation {}", operation);
  }

  void beforeRun(const RunContext& context, Engine& /*engine*/) override { program_ = &context.program; }

  void beforeVertex(VertexId id) override {
    const Vertex& vertex = program_->vertex(id);
    const bool isWork = vertex.work.isLaunch() || (program_->find({operation_}) == id && !vertex.work.isGraphLaunch());
    if (vertex.op->id != operation_ || !isWork) return;
    say(fmt::format("raising SIGTRAP before {}", program_->describe(id)));
    std::raise(SIGTRAP);
  }

 private:
  OpId operation_;
  const Program* program_ = nullptr;
};

class Replay final : public Verb {
 public:
  void declare(Arguments& arguments) override {
    arguments.required("TRACE", traces_, "The trace to replay; or the folder or traces of a job");
    flags_.declare(arguments);
    arguments.number("--seed", seed_, "Draw another legal order [the recorded order]");
    arguments.text("--schedule", schedule_, "Follow a saved order");
    arguments.flag("--match", match_, "Search for the order that gives the recorded outputs");
    arguments.number("--runs", runs_,
                     "How often to follow --schedule [1], or the most orders for --match to try [200]");
    arguments.text("--save-schedule", saveAs_, "Write the schedule to this file, with or without a finding");
    arguments.flag("--in-process", inProcess_, "Use no worker process, for a debugger's sake");
    arguments.number("--break-at", breakAt_, "Raise SIGTRAP before this operation, for cuda-gdb; implies --in-process");
  }

  int run(char** commandLine) override {
    if (seed_ && schedule_) fail(Status::Usage, "--seed and --schedule each fix the order: give only one");
    if (match_ && schedule_) fail(Status::Usage, "--match searches for a schedule, so it takes none");
    if (runs_ && ((!match_ && !schedule_) || runs_ == 0U))
      fail(Status::Usage, "--runs goes with --match or --schedule, and must be 1 or more");
    inProcess_ |= breakAt_.has_value();
    if (namesSeveral(traces_)) return replaySeveral();
    trace_ = traces_.front();
    Heartbeat heartbeat;
    if (!inProcess_ && !heartbeat.inWorker()) return runWorker(commandLine, flags_.timeouts().beforeHang);
    try {
      const int status = replay(heartbeat);
      if (!heartbeat.inWorker()) return status;
      std::fflush(nullptr);
      std::_Exit(status);  // the driver's exit handlers may wait for a kernel that hangs
    } catch (const AddressClash& clash) {
      heartbeat.askForAnotherWorker(clash);
    }
  }

 private:
  // Then a GPU needs a pool: any run may leave it unusable, and locating a hang or fault takes a second run.
  bool mayMakeSeveralRuns(const Program& program) const {
    return seed_ || schedule_ || match_ || program.trace().ending().getKind() != schema::Ending::Kind::EXIT;
  }

  Report runOnEngine(const Program& program, const Schedule& schedule, EngineKind engine, const KnownFindings& known,
                     Heartbeat& heartbeat) const {
    const bool analyses = schedule.analyses.contains(Analysis::Operations);
    ReplayOptions replayOptions = analyses || match_ ? flags_.optionsToAnalyse(program.trace(), schedule, engine)
                                                     : flags_.optionsToFollow(schedule, engine);
    if (match_) replayOptions.engine = engine;  // saved footprints give no outputs to match
    const Capabilities& chosen = capabilitiesOf(engine);
    keepResultsApart();
    if (!chosen.usesGpu) say("replaying on " + flags_.describeChoice(engine, schedule));
    std::optional<SigtrapObserver> sigtrap;
    std::unique_ptr<RunExecutor> executor;
    replayOptions.patchesOnDemand = !chosen.survivesFailures && !inProcess_;
    if (mayMakeSeveralRuns(program) && replayOptions.patchesOnDemand) {
      say(fmt::format("replaying on GPU {}", replayOptions.device));
      executor = std::make_unique<WorkerPool>(trace_, replayOptions, 1);
    } else {
      auto own = std::make_unique<ReplaySession>(program, replayOptions, [&](OpId op) { heartbeat.beat(op); });
      if (chosen.usesGpu) say("replaying on " + own->backend().description());
      if (breakAt_) own->setObserver(sigtrap.emplace(program, *breakAt_));
      if (replayOptions.patchesOnDemand) {
        executor = std::make_unique<FirstRunHere>(std::move(own), trace_, replayOptions);
      } else {
        executor = std::move(own);
      }
    }
    if (!match_)
      return examine(program, *executor, replayOptions, {schedule, {}, seed_, false}, runs_.value_or(1), &known);
    CampaignOptions search;
    search.runs = runs_.value_or(kRunsOfMatch);
    search.seed = seed_.value_or(0);
    return findMatch(program, *executor, replayOptions, search);
  }

  int replay(Heartbeat& heartbeat) const {
    for (const auto& input : {std::optional(trace_), schedule_}) {
      std::error_code missing;
      if (input && saveAs_ && std::filesystem::equivalent(*input, *saveAs_, missing)) {
        fail(Status::Usage, "--save-schedule would overwrite {}", *input);
      }
    }
    const FindingFilter filter = flags_.readFilter();
    TraceReader trace = flags_.openTrace(trace_, schedule_);
    flags_.replaceKernelsOf(trace);
    const Program program(trace);
    const Schedule schedule = schedule_ ? readLegalSchedule(program, *schedule_) : Schedule();
    const EngineKind engine =
        flags_.chooseEngine(schedule, schedule_.value_or(""), mayMakeSeveralRuns(program) ? nullptr : &program);
    Report report = runOnEngine(program, schedule, engine, filter.known, heartbeat);
    if (report.unanswered != 0 && !schedule_) explainUnanswered(report);
    ReportContext context{capabilitiesOf(engine).name, seed_, program.stopReason()};
    context.traceId = text(trace.header().getTraceId());
    for (Finding& finding : report.findings) {
      finding.reproducer.schedule.traceId = text(trace.header().getTraceId());
      finding.reproducer.tracePath = trace_;
      finding.reproducer.replacements = flags_.replacements();
    }
    filter.apply(report, context);
    putDivergencesLast(report.findings);
    context.schedule = save(report);
    for (Finding& finding : report.findings) finding.reproducer.schedulePath = context.schedule;
    const RunName run{"replay", trace_, seed_ ? std::to_string(*seed_) : schedule_.value_or("")};
    saveResults(report, context, run, flags_.out(),
                flags_.namesOut() || (!report.findings.empty() && !schedule_ && !saveAs_));
    return conclude(report, context);
  }

  int replaySeveral() const {
    if (match_ || runs_ || saveAs_ || inProcess_) {
      fail(Status::Usage,
           "--match, --runs, --save-schedule, --in-process and --break-at take one trace: `rewarp trim --rank` makes "
           "one of a rank");
    }
    const FindingFilter filter = flags_.readFilter();
    ReportContext context{{}, seed_, {}};
    Report report = replayJobs({flags_, filter.known, traces_, seed_, schedule_}, context);
    filter.apply(report, context);
    putDivergencesLast(report.findings);
    const RunName run{"replay", fmt::format("{}", fmt::join(traces_, " ")),
                      seed_ ? std::to_string(*seed_) : schedule_.value_or("")};
    saveResults(report, context, run, flags_.out(), flags_.namesOut() || (!report.findings.empty() && !schedule_));
    return conclude(report, context);
  }

  // A process may hold all ranks of its job.
  void explainUnanswered(Report& report) const {
    std::ranges::move(lineUp(sortIntoJobs({trace_}).jobs.front()).findings, std::back_inserter(report.findings));
  }

  int conclude(const Report& report, const ReportContext& context) const {
    printReport(report, context, flags_.json);
    flushResults();
    if (!context.stopReason.empty()) say("replay stopped early: " + context.stopReason);
    if (report.unchecked > 0) {
      say(fmt::format("{} what other ranks sent: give the traces of all ranks, or record with --peer-data keep",
                      counted(report.unchecked, "output needs", "outputs need")));
    }
    if (!report.findings.empty()) return static_cast<int>(Status::Finding);
    if (report.matched == false && report.coverage.lostRuns > 0)
      fail(Status::CannotRun, "no order matched, but {} lost",
           counted(report.coverage.lostRuns, "run was", "runs were"));
    if (report.matched == false) fail(Status::Finding, "no order ends as the recording did");
    return static_cast<int>(context.stopReason.empty() && report.unchecked == 0 ? Status::Ok : Status::CannotRun);
  }

  std::string save(const Report& report) const {
    if (saveAs_) return saveSchedule(report.schedule, *saveAs_);
    if (schedule_ || (report.findings.empty() && !match_)) return schedule_.value_or("");
    return saveScheduleIn(report.schedule, flags_.out(), match_ ? "match" : nameOf(report.findings.front().kind()));
  }

  std::vector<std::string> traces_;
  std::string trace_;  // if that is the only one
  EngineFlags flags_;
  std::optional<std::uint64_t> seed_;
  std::optional<std::uint64_t> runs_;
  std::optional<std::uint64_t> breakAt_;
  std::optional<std::string> schedule_;
  std::optional<std::string> saveAs_;
  bool match_ = false;
  bool inProcess_ = false;
};

}  // namespace

VerbEntry replayVerb() {
  static Replay verb;
  return {"replay", "Run a trace again and check every download", verb};
}

}  // namespace rewarp
