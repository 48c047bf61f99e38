#include "replayer/run/replay_session.h"

#include "format/model/thresholds.h"
#include "replayer/analysis/hang_findings.h"
#include "replayer/analysis/host_notes.h"
#include "replayer/analysis/run_findings.h"
#include "replayer/analysis/sites.h"
#include "replayer/engines/cpu/backend.h"
#include "replayer/engines/gpu/backend.h"
#include "replayer/run/collective_engine.h"
#include "replayer/run/controlled_engine.h"
#include "replayer/run/hand_over_engine.h"
#include "replayer/run/inspector.h"
#include "replayer/schedule/host_order.h"

namespace rewarp {
namespace {

class FootprintBackend final : public Backend {
 public:
  explicit FootprintBackend(const TraceReader& trace) : footprints_(savedFootprints(trace)) {}

  std::unique_ptr<Engine> makeEngine(const RunContext& context) override {
    if (context.observations.watchesAny()) context.observations.footprints = footprints_;
    return std::make_unique<IdleEngine>();
  }
  std::vector<std::string> notes(bool /*outputsDiffer*/) const override {
    return {"no kernel ran: the trace's saved footprints stood in for a GPU"};
  }

 private:
  Footprints footprints_;
};

std::unique_ptr<Backend> backendFor(const Program& program, const ReplayOptions& options) try {
  if (options.capabilities().usesGpu) return gpuBackend(program, options.device, options.patches);
  if (options.engine == EngineKind::Cpu) return cpuBackend(program.trace(), options.residentBlocks);
  return std::make_unique<FootprintBackend>(program.trace());
} catch (const Error& error) {
  const bool isRefusedByCpu = options.engine == EngineKind::Cpu && error.status() == Status::CannotRun;
  const std::string route = isRefusedByCpu ? routeToOwnKernels(program) : "";
  fail(error.status(), "{}{}{}{}{}", error.what(), route.empty() ? "" : ". ", route,
       program.stopReason().empty() ? "" : ". Besides, ", program.stopReason());
}

Decoding decodingFor(const RunRequest& request) {
  const Schedule& schedule = request.schedule;
  if (schedule.rules.empty() && !request.watch.any() && !schedule.analyses.contains(Analysis::Kernels))
    return Decoding::Plain;
  return schedule.version < kProxyVersion ? Decoding::WithoutProxies : Decoding::Watched;
}

constexpr const char* kHowToGetPeerData =
    "give the traces of all ranks, or one that `rewarp trim FOLDER --rank N` has made";

// A kernel may well fail on values that no rank would have sent.
void refuseFailureBehindStandIn(const Program& program, const Run& run) {
  const OpId standIn = program.peerData().firstStandIn();
  const auto isBehind = [&](VertexId id) {
    return program.vertex(id).op->id > standIn && program.vertex(id).work.isLaunch();
  };
  if (run.end == Run::End::Finished || std::ranges::none_of(run.unfinished, isBehind)) return;
  fail(Status::CannotRun, "{} fails, but it may need what other ranks sent from operation {} on: {}",
       program.describe(*std::ranges::find_if(run.unfinished, isBehind)), standIn, kHowToGetPeerData);
}

Finding deadlockOfLocalRanks(const Program& program, VertexId collective) {
  Finding finding;
  finding.details = HangDetails{.cause = HangCause::CollectiveOrder};
  finding.summary = "ranks of this process wait for each other in different calls";
  finding.sites = {siteOf(program, collective)};
  finding.fix = "make these calls in the same order on all ranks";
  finding.key = "deadlock of ranks";
  return finding;
}

}  // namespace

bool Outcome::ranBefore(WorkKey first, WorkKey second) const {
  const Span* one = findSpan(spans, first);
  const Span* other = findSpan(spans, second);
  return one != nullptr && (other == nullptr || one->end < other->begin);
}

Outcome RunExecutor::run(const RunRequest& request) {
  Outcome outcome = tryRun(request);
  if (outcome.error) throw Error(outcome.error->status, outcome.error->message);
  return outcome;
}

ReplaySession::ReplaySession(const Program& program, const ReplayOptions& options, std::function<void(OpId)> onProgress)
    : program_(program),
      options_(options),
      onProgress_(std::move(onProgress)),
      backend_(backendFor(program, options)),
      signals_(program) {}

std::vector<Outcome> ReplaySession::runAll(const std::vector<RunRequest>& requests) {
  std::vector<Outcome> outcomes(requests.size());
  for (std::size_t i = 0; i < requests.size(); ++i) {
    try {
      outcomes[i] = execute(requests[i]);
    } catch (const Error& error) {
      outcomes[i].error = {error.status(), error.what()};
    }
  }
  return outcomes;
}

Run ReplaySession::runOnce(const RunContext& context, const MakeScheduler& makeScheduler, const Extras& extras) {
  Timeouts timeouts = options_.timeouts;
  // What hung a recording for so long gets no more time on a GPU.
  const Duration recorded(std::min<std::uint64_t>(program_.trace().ending().getHangTimeoutNs(), INT64_MAX));
  if (timeouts.followsRecording && options_.capabilities().waitsOutHangs && recorded > Duration())
    timeouts.beforeHang = std::min(timeouts.beforeHang, recorded);
  const WatchList nothing;
  ObservationLog unobserved(context.program, nothing);
  const RunContext unwatched{context.program, context.outputs, context.signals, unobserved};
  const RunContext& ofBackend = extras.handsOver != nullptr ? unwatched : context;
  if (options_.patches && ofBackend.observations.slowsKernels()) timeouts.beforeHang *= thresholds::kSlowdownOfPatches;
  RunObserver* observer = extras.inspector != nullptr ? extras.inspector : observer_;
  while (true) {
    std::optional<Run> run;
    const std::unique_ptr<Engine> engine = backend_->makeEngine(ofBackend);
    std::optional<HandOverEngine> handing;
    if (const RunRequest* asked = extras.handsOver) {
      if (!handOverCode_) handOverCode_ = std::make_shared<HandOverCode>(program_);
      const HandOverEngine::Orders orders{asked->handOverUse, asked->schedule.handOvers, asked->longestTrial,
                                          options_.residentBlocks, timeouts};
      handing.emplace(context, *engine, *handOverCode_, orders, onProgress_);
    }
    const bool makesTrials = handing && extras.handsOver->handOverUse == HandOverUse::Trial;
    Engine& device = handing ? *handing : *engine;
    if (observer != nullptr) observer->beforeRun(context, device);
    std::optional<CollectiveEngine> withCollectives;
    if (context.program.peerData().hasCollectives() && engine->memory() != nullptr)
      withCollectives.emplace(context.program, device, peers_);
    Engine& whole = withCollectives ? *withCollectives : device;
    std::optional<ControlledEngine> controlled;
    if (!extras.controls.empty()) {
      extras.results->clear();
      controlled.emplace(context.program, whole, extras.controls, timeouts.beforeHang, onProgress_, *extras.results);
    }
    const auto stopsBefore = [&](VertexId id) {
      return extras.stopsBefore == context.program.keyOf(id) || (controlled && !controlled->hasControlsLeft()) ||
             (makesTrials && !handing->hasTrialsLeft());
    };
    try {
      run = runProgram(context.program, controlled ? *controlled : whole, *makeScheduler(), timeouts,
                       {onProgress_, observer, &context.observations, stopsBefore});
    } catch (const HostSignals::StartOver&) {
      if (peers_ != nullptr)
        fail(Status::CannotRun,
             "a kernel polls what the host writes, which takes runs that a job cannot repeat. Record with --peer-data "
             "keep");
      run.reset();
    }
    onProgress_(0);
    if (makesTrials) *extras.trials = handing->results();
    if (observer != nullptr && run) observer->afterRun(*run);
    if (extras.visit && run && run->end == Run::End::Finished) extras.visit(*engine->memory());
    backend_->retire(*engine, !run || run->end == Run::End::Finished);
    if (run) return std::move(*run);
    context.outputs.clear();
    context.observations.forgetAll();
  }
}

void ReplaySession::inspect(const std::function<void(MemoryView&)>& visit) {
  if (program_.peerData().hasStandIns()) {
    fail(Status::CannotRun, "the memory there depends on what other ranks sent to operation {}: {}",
         program_.peerData().firstStandIn(), kHowToGetPeerData);
  }
  const WatchList nothing;
  Outputs outputs(program_.trace());
  ObservationLog unobserved(program_, nothing);
  const Run run =
      runOnce({program_, outputs, signals_, unobserved, Decoding::Plain, true}, recordedOrder, {.visit = visit});
  if (run.unanswered)
    fail(Status::CannotRun, "the device is never idle there: {} waits for other ranks",
         program_.describe(*run.unanswered));
  if (run.end == Run::End::Finished) return;
  fail(Status::CannotRun, "the device is never idle there: {}",
       reportRun(program_, run, outputs, {}).findings.back().summary);
}

void ReplaySession::findLastWriters(Run& run, RunContext context, const MakeScheduler& makeScheduler) {
  for (const StuckGroup& group :
       std::span(run.stall.groups).first(std::min(run.stall.groups.size(), kMostStuckGroups))) {
    if (group.word) context.traced.push_back(*group.word);
  }
  if (!context.traced.empty() && run.stall.proof != Stall::Proof::None && peers_ == nullptr)
    run.stall = runOnce(context, makeScheduler, {}).stall;
}

Outcome ReplaySession::execute(const RunRequest& request) {
  if (!backend_->isUsable()) fail(Status::CannotRun, "an earlier run faulted or hung, so the GPU can make no other");
  const std::optional<Program> reordered = reorderedProgram(program_, request.schedule.rules);
  const Program& program = reordered ? *reordered : program_;
  std::optional<HostSignals> ownSignals;
  HostSignals& signals = reordered ? ownSignals.emplace(program) : signals_;
  const bool shuffles = options_.capabilities().schedulesThreads;
  const Decoding decoding = decodingFor(request);
  const MakeScheduler scheduler = [&] {
    return request.seed ? seededScheduler(program, *request.seed, shuffles) : schedulerFor(program, request.schedule);
  };

  Outputs outputs(program.trace(), request.drifting);
  if (peers_ == nullptr) outputs.skipFrom(program.peerData().firstStandIn());
  ObservationLog observations(program, request.watch);
  std::vector<ControlResult> controls;
  std::vector<HandOverResult> trials;
  std::vector<InspectionResult> inspected;
  Inspector inspector(request.inspections, inspected);
  const bool handsOver = request.handOverUse != HandOverUse::None && options_.capabilities().usesGpu;
  Run run = runOnce({program, outputs, signals, observations, decoding, request.quiet}, scheduler,
                    {request.stopsBefore,
                     request.controls,
                     &controls,
                     {},
                     handsOver ? &request : nullptr,
                     &trials,
                     request.inspections.empty() ? nullptr : &inspector});
  if (peers_ == nullptr && request.isRecordedOrder()) refuseFailureBehindStandIn(program, run);
  const WatchList nothing;
  Outputs again(program.trace());
  ObservationLog unobserved(program, nothing);
  const RunContext scratch{program, again, signals, unobserved, decoding, true};
  if (!handsOver) findLastWriters(run, scratch, scheduler);
  if (run.end == Run::End::Hang && request.isRecordedOrder()) refuseWaitForHost(program, run);
  const auto runRecordedOrder = [&] {
    if (peers_ != nullptr) return outputs.checked();
    again.clear();
    if (backend_->isUsable()) runOnce(scratch, recordedOrder, {});
    return again.checked();
  };
  const auto findInexact = [&] {
    const auto launch = backend_->firstInexact(program, run);
    const auto collective = firstInexactCollective(program, run.order, peers_);
    return launch && collective ? std::min(launch, collective) : std::max(launch, collective);
  };
  const Rounding rounding = explainRounding(program, run, outputs, {findInexact, runRecordedOrder});

  observations.settleAll();
  Outcome outcome{reportRun(program, run, outputs, rounding), spansOf(program, run), std::move(observations.seen),
                  std::move(observations.footprints)};
  outcome.unequal = unequalOutputs(outputs, rounding);
  outcome.controls = std::move(controls);
  outcome.handOvers = std::move(trials);
  outcome.inspected = std::move(inspected);
  if (reordered && run.unanswered && peers_ == nullptr &&
      program.trace().ending().getKind() == schema::Ending::Kind::EXIT && program.stopReason().empty())
    outcome.report.findings.push_back(deadlockOfLocalRanks(program, *run.unanswered));
  if (outcome.hungOrFaulted()) explainCallOrder(program, request.schedule.rules, outcome.report.findings.back());
  Schedule& schedule = outcome.report.schedule;
  schedule = request.schedule;
  schedule.traceId = text(program.trace().header().getTraceId());
  schedule.engine = options_.capabilities().name;
  schedule.residentBlocks = options_.residentBlocks;
  if (schedule.rules.empty() && schedule.analyses.empty() && schedule.handOvers.empty()) {
    schedule.decisions = run.decisions;
    schedule.version = run.delayedFrees ? kRuleVersion : 1;
  }
  std::ranges::move(backend_->notes(outcome.report.differing > 0), std::back_inserter(outcome.report.notes));
  return outcome;
}

}  // namespace rewarp
