#include "tools/cli/debugger/target.h"

#include "replayer/engines/gpu/patching.h"
#include "replayer/fuzz/examine.h"
#include "replayer/job/lineup.h"
#include "replayer/run/replacement.h"
#include "replayer/run/worker_pool.h"
#include "tools/cli/common/trace_list.h"
#include "tools/reports/console.h"

namespace rewarp::debug {
namespace {

constexpr std::uint64_t kDefaultCheckpoints = 24;
constexpr std::uint64_t kMostCheckpoints = 500;

}  // namespace

void Target::declare(Arguments& arguments) {
  arguments.required("TRACE", traces_, "The trace to debug; or the folder or traces of a job");
  arguments.number("--rank", rank_, "Of a job: the rank to start in [the schedule's, or the one at fault, or 0]",
                   UINT32_MAX);
  flags_.declareEngine(arguments);
  flags_.declareReplacements(arguments);
  arguments.text("--schedule", schedule_, "Follow a saved order, and start at its finding");
  arguments.number("--seed", seed_, "Draw another legal order, as replay does [the recorded order]");
  arguments.flag("--from-start", fromStart_, "Do not look for the schedule's finding");
  arguments.list("--source", sources_, "A folder to look for source files in");
  arguments.number("--checkpoints", checkpoints_, "CPU engine: how many to keep [24]", kMostCheckpoints);
}

Session Target::makeSession(Session::Output output, const std::function<bool()>& wantsPause) {
  return {
      [this, wantsPause] { return History(job(), sources_, checkpoints_.value_or(kDefaultCheckpoints), wantsPause); },
      [this] { return findFinding(); }, [this]() -> ChosenRank& { return chosen(); }, std::move(output)};
}

ChosenRank& Target::chosen() {
  if (!chosen_) chosen_.emplace(traces_, rank_, schedule_ ? readSchedule(*schedule_) : Schedule(), flags_.startFor());
  return *chosen_;
}

bool Target::isOfJob() const { return namesSeveral(traces_) || rank_; }

// For a rank of a job, one that replays alone.
std::string Target::tracePath() { return isOfJob() ? chosen().keep(flags_, engine()) : traces_.front(); }

void Target::check() {
  if (seed_ && schedule_) fail(Status::Usage, "--seed and --schedule each fix the order: give only one");
  if (checkpoints_ == 0U) fail(Status::Usage, "--checkpoints must be 1 or more");
  flags_.timeouts();
  firstTrace_ = isOfJob() ? chosen().log().path : traces_.front();
  if (isOfJob() && chosen().job().logs().size() > 1)
    say(fmt::format("starting in {}; `rank N` goes to another", nameRanks({&chosen().log()})));
  TraceReader trace = flags_.openTrace(firstTrace_, schedule_);
  flags_.replaceKernelsOf(trace);
  if (schedule_) request_.schedule = readLegalSchedule(Program(trace), *schedule_);
  request_.seed = seed_;
}

std::optional<Finding> Target::findingOfRanks() {
  if (!isOfJob() || schedule_) return std::nullopt;
  Lineup lineup = lineUp(chosen().job());
  return lineup.findings.empty() ? std::nullopt : std::optional(std::move(lineup.findings.front()));
}

// As `replay` would.
std::optional<Finding> Target::findFinding() {
  TraceReader trace = flags_.openTrace(tracePath(), schedule_);
  replaceKernels(trace, flags_.replacements());
  const Program program(trace);
  ReplayOptions replayOptions = job().replayOptions;
  const bool needsPatches = canPatch(replayOptions.capabilities());
  replayOptions.patches |= needsPatches && request_.schedule.analyses.contains(Analysis::Operations);
  replayOptions.patchesOnDemand = needsPatches;
  WorkerPool pool(tracePath(), replayOptions, 1);
  const Report report = examine(program, pool, replayOptions, request_, 1);
  if (report.findings.empty()) return findingOfRanks();
  // A failure that follows a wrong output says more than that.
  const bool isAnalysed = report.findings.front().kind() != FindingKind::Divergence;
  const Finding& finding = isAnalysed ? report.findings.front() : report.findings.back();
  if (finding.kind() == FindingKind::Race && isInsideKernel(finding))
    request_.watch.instead[finding.sites[0].work()] = {.threadRaces = true};
  return finding;
}

// Asking for a GPU takes a while, so it waits until the replay is needed.
EngineKind Target::engine() {
  if (!engine_) {
    engine_ = flags_.chooseEngine(request_.schedule, schedule_.value_or(""));
    const Capabilities& chosen = capabilitiesOf(*engine_);
    say(fmt::format("debugging on {}{}", chosen.title,
                    chosen.stepsThreads ? "" : ", by operation. `step` goes into a launch that has PTX"));
  }
  return *engine_;
}

// The order that was asked for is that of the first rank only.
Job Target::job() {
  const bool isFirst = !isOfJob() || chosen().log().path == firstTrace_;
  RunRequest request = isFirst ? request_ : RunRequest();
  // A GPU that is delayed would have to hand such a launch over with its delays.
  const bool isDelayed =
      !capabilitiesOf(engine()).schedulesThreads && std::ranges::any_of(request.schedule.rules, &Rule::dependsOnTiming);
  if (!isDelayed) request.handOverUse = HandOverUse::Effect;
  return {tracePath(), flags_.optionsToFollow(request_.schedule, engine()), std::move(request)};
}

}  // namespace rewarp::debug
