#include "replayer/trim/trim.h"

#include "format/model/names.h"
#include "format/model/thresholds.h"
#include "replayer/engines/gpu/patching.h"
#include "replayer/fuzz/examine.h"
#include "replayer/run/worker_pool.h"
#include "replayer/trim/trimmed_trace.h"

namespace rewarp {
namespace {

constexpr std::array<std::uint64_t, 3> kRadii = {256 * kKiB, 16 * kMiB, UINT64_MAX};

void withEngineAt(const TrimJob& job, OpId first, const std::function<void(MemoryView&)>& look) {
  job.onStage(fmt::format("replaying up to operation {}", first));
  const Program prefix(job.trace, first);
  ReplayOptions plain = job.replayOptions;
  plain.patches = false;
  plain.patchesOnDemand = false;
  ReplaySession(prefix, plain, job.onProgress).inspect(look);
}

std::string writeTrace(const TrimJob& job, const TrimmedTrace& trimmed, const RangeSet& bytes, bool keepsEnding) {
  std::uint64_t size = 0;
  for (const Range range : bytes.ranges()) size += range.size();
  job.onStage(fmt::format("writing a trace with up to {} of memory", formatBytes(size)));
  return trimmed.write(job.output, bytes, keepsEnding);
}

void requireWork(const Excerpt& excerpt, const Cut& cut) {
  if (excerpt.body.empty()) fail(Status::Usage, "the trace has nothing to keep from operation {} on", cut.first);
}

std::vector<Finding> findingsOf(const TraceReader& trace, ReplayOptions replayOptions, const Schedule& schedule) {
  const Program program(trace);
  const Capabilities& engine = replayOptions.capabilities();
  replayOptions.patches = (canPatch(engine) && schedule.analyses.contains(Analysis::Operations)) ||
                          (engine.needsPatches && std::ranges::any_of(schedule.rules, &Rule::movesKernelThreads));
  replayOptions.patchesOnDemand = canPatch(engine);
  replayOptions.start = trace.start();
  WorkerPool pool(trace.file().path(), replayOptions, 1);
  return examine(program, pool, replayOptions, {schedule}, 1).findings;
}

bool failsAlike(const Finding& a, const Finding& b) {
  const auto lineOf = [](const Finding& finding) {
    return finding.sites.empty() ? 0 : finding.sites.front().source.line;
  };
  const auto [low, high] = std::minmax(a.get<FaultDetails>().address, b.get<FaultDetails>().address);
  const bool sameLine = a.kind() != FindingKind::Fault || lineOf(a) == lineOf(b);
  return a.key == b.key && a.get<HangDetails>().cause == b.get<HangDetails>().cause && sameLine &&
         high - low < thresholds::kNearFault;
}

// Decisions count steps from the trace's start, so only those that name nothing but their launch carry over.
Schedule scheduleFor(const Excerpt& excerpt, Schedule schedule) {
  for (const Decision& decision : std::exchange(schedule.decisions, {})) {
    if (decision.action != Decision::Action::Shuffle) continue;
    schedule.rules.push_back(
        {.kind = Rule::Kind::Shuffle, .work = {decision.operation, decision.node}, .value = decision.value});
  }
  std::erase_if(schedule.rules, [&](const Rule& rule) {
    const auto isHeld = [&](const RecordedOp& op) {
      return rule.value == (rule.kind == Rule::Kind::HoldStream ? op.get().getStream() : op.get().getThread());
    };
    if (rule.kind == Rule::Kind::HoldStream || rule.kind == Rule::Kind::HoldThread)
      return std::ranges::none_of(excerpt.body, isHeld);
    return !excerpt.keeps(rule.work.operation) || (rule.other.operation != 0 && !excerpt.keeps(rule.other.operation));
  });
  schedule.version = std::max(schedule.version, kRuleVersion);
  return schedule;
}

Cut cutAround(const TraceReader& trace, const Finding& finding, const Schedule& schedule) {
  Cut cut;
  for (const Site& site : finding.sites) cut.only.insert(site.operation);
  for (const Rule& rule : schedule.rules) cut.only.insert({rule.work.operation, rule.other.operation});
  cut.only.erase(cut.only.begin(), cut.only.lower_bound(std::max<OpId>(trace.header().getFirstOperation(), 1)));
  if (cut.only.empty()) fail(Status::CannotRun, "the finding names no operation to cut at: {}", finding.summary);
  cut.first = *cut.only.begin();
  return withCallbacksWhole(trace, cut);
}

}  // namespace

void trimToRange(const TrimJob& job, const Cut& asked) {
  const Cut cut = withCallbacksWhole(job.trace, asked);
  const Excerpt excerpt(job.trace, cut);
  requireWork(excerpt, cut);
  bool reachesEnd = true;
  job.trace.forEachOperation([&](const RecordedOp& op) {
    reachesEnd = op.id <= cut.last;
    return reachesEnd;
  });
  withEngineAt(job, cut.first, [&](MemoryView& memory) {
    const TrimmedTrace trimmed(job.trace, excerpt, memory);
    writeTrace(job, trimmed, trimmed.allMemory(), reachesEnd);
  });
}

void trimToOperation(const TrimJob& job, OpId operation) {
  const Cut cut = withCallbacksWhole(job.trace, {operation, UINT64_MAX, {operation}});
  const Excerpt excerpt(job.trace, cut);
  requireWork(excerpt, cut);
  withEngineAt(job, cut.first, [&](MemoryView& memory) {
    const TrimmedTrace trimmed(job.trace, excerpt, memory);
    writeTrace(job, trimmed, trimmed.reachableMemory(UINT64_MAX), false);
    if (excerpt.works.size() != 1 || !excerpt.works.front().isLaunch()) return;
    if (job.replayOptions.capabilities().needsPatches && !canPatch(job.replayOptions.capabilities())) return;
    job.onStage("replaying the launch to see what it touches");
    ReplayOptions replayOptions = job.replayOptions;
    replayOptions.patches = replayOptions.capabilities().needsPatches;
    const Outcome run = WorkerPool(job.output, replayOptions, 1).tryRun({{}, {{Watch::Grain::Coarse}}});
    const Footprint* footprint = run.footprints.find({operation});
    const auto isIncomplete = [](const auto& entry) { return entry.second.incomplete; };
    if (run.error || run.hasSymptom() || footprint == nullptr || std::ranges::any_of(run.seen, isIncomplete)) return;
    // A GPU's patches see neither constants nor textures, and a pointer may be needed though nothing is read through
    // it.
    RangeSet touched = trimmed.reachableMemory(0);
    for (const RangeSet& bytes : footprint->touched) touched.add(bytes);
    writeTrace(job, trimmed, touched.bridged(), false);
  });
}

TrimmedFinding trimToFinding(const TrimJob& job, const Schedule& schedule) {
  using Kind = schema::Ending::Kind;
  job.onStage("replaying the trace for its finding");
  const std::vector<Finding> findings = findingsOf(job.trace, job.replayOptions, schedule);
  if (findings.empty() && job.trace.ending().getIdleTimeoutNs() != 0)
    fail(Status::CannotRun, "the host hung, and no work is to blame: `rewarp report` shows where. Or give a --range");
  if (findings.empty())
    fail(Status::CannotRun, "this run of the trace has no finding to trim to: give the --schedule of one");
  const bool fails = findings.back().isHangOrFault();
  const Finding& wanted = fails ? findings.back() : findings.front();
  const Kind ending = job.trace.ending().getKind();
  const bool isEnding = (ending == Kind::HANG && wanted.kind() == FindingKind::Hang) ||
                        (ending == Kind::FAULT && wanted.kind() == FindingKind::Fault);
  const Cut narrow = cutAround(job.trace, wanted, schedule);

  std::optional<TrimmedFinding> result;
  const auto attempt = [&](MemoryView& memory, const Cut& cut) {
    const Excerpt excerpt(job.trace, cut);
    const TrimmedTrace trimmed(job.trace, excerpt, memory);
    Schedule order = scheduleFor(excerpt, schedule);
    std::optional<RangeSet> tried;
    for (std::size_t i = 0; i <= kRadii.size() && !result; ++i) {
      const RangeSet bytes = i < kRadii.size() ? trimmed.reachableMemory(kRadii.at(i)) : trimmed.allMemory();
      if (tried && tried->ranges() == bytes.ranges()) continue;
      tried = bytes;
      order.traceId = writeTrace(job, trimmed, bytes, isEnding || cut.only.empty());
      job.onStage("replaying the new trace to see if it shows the finding");
      for (Finding& finding : findingsOf(TraceReader(job.output), job.replayOptions, order)) {
        if (failsAlike(finding, wanted)) result = {std::move(finding), order};
      }
    }
  };
  withEngineAt(job, narrow.first, [&](MemoryView& memory) {
    attempt(memory, narrow);
    if (!result) attempt(memory, {narrow.first});
  });
  if (!result)
    fail(Status::CannotRun, "no trace that starts at operation {} shows this again: {}", narrow.first, wanted.summary);
  return *result;
}

}  // namespace rewarp
