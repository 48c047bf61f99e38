#include <fmt/format.h>

#include "format/base/words.h"
#include "replayer/fuzz/capacity.h"
#include "replayer/fuzz/known_races.h"
#include "replayer/job/lineup.h"
#include "replayer/run/worker_pool.h"
#include "tools/cli/fuzzing/fuzzing.h"

namespace rewarp {
namespace {

Placement placeWorkers(const Fuzzing& fuzzing, const Program& program) {
  Placement placement;
  if (fuzzing.usesGpu() && !fuzzing.flags.namesDevice()) {
    GpuChoice choice = chooseGpus(program);
    std::ranges::for_each(choice.skipped, say);
    placement.devices = std::move(choice.devices);
  }
  const std::size_t places = fuzzing.usesGpu() ? std::max<std::size_t>(placement.devices.size(), 1) : usableCores();
  placement.workers = fuzzing.jobs.value_or(std::min(places, kMostJobs));
  placement.devices.resize(std::min(placement.devices.size(), placement.workers));
  // The rest is for this process, and for runs that take more than any before them.
  if (!fuzzing.jobs) placement.memory = usableMemory() / 3 * 2;
  say(fmt::format(
      "{} {} on {}{}", fuzzing.doing(), program.trace().file().path(),
      placement.devices.size() > 1 ? fmt::format("GPUs {}", fmt::join(placement.devices, ", ")) : fuzzing.engineName(),
      placement.workers > 1 ? fmt::format(", with up to {} workers", placement.workers) : ""));
  return placement;
}

// Beside the file first, since that may be the trace itself. A failure must not cost the report.
bool saveFootprintsAs(const TraceReader& trace, const Footprints& footprints, const std::string& path) {
  try {
    replaceFile(path, [&](const std::string& unfinished) {
      saveFootprints(trace, footprints, std::make_unique<PrivateFile>(unfinished));
    });
    return true;
  } catch (const std::system_error& error) {
    say(fmt::format("the footprints are not saved: {}", error.what()));
    return false;
  }
}

// A campaign with its workers, within the time budget.
class TraceCampaign {
 public:
  TraceCampaign(Fuzzing& fuzzing, const Program& program, CampaignOptions options, CampaignState state, bool saves)
      : fuzzing_(fuzzing),
        path_(program.trace().file().path()),
        saves_(saves),
        replayOptions_(fuzzing.replayOptionsFor(program)),
        placement_(placeWorkers(fuzzing, program)),
        pool_(path_, replayOptions_, placement_, [this] { tick(); }),
        campaign_(program, pool_, replayOptions_, completed(std::move(options)), fuzzing.filter.suppressions,
                  std::move(state)) {}

  Report run() {
    std::optional<Report> checked;
    try {
      campaign_.run();
      if (fuzzing_.options.onlyChecks) checked = reportOfCheck();
    } catch (const TimeBudget::Spent& spent) {
      fuzzing_.context.stopReason = spent.reason;
      fuzzing_.cutShort = true;
      // No race has been looked for yet.
      fuzzing_.incomplete |= campaign_.state().phase == CampaignState::Phase::Baseline;
    }
    if (hasStateToSave()) fuzzing_.end([this] { return encodeState(campaign_.state()); });
    return checked ? std::move(*checked) : report();
  }

  const Baseline* baseline() const { return campaign_.baseline(); }

 private:
  CampaignOptions completed(CampaignOptions options) {
    options.batch = std::max(options.batch, placement_.workers);
    options.known = &fuzzing_.filter.known;
    options.tick = [this] { tick(); };
    return options;
  }

  bool hasStateToSave() const { return saves_ && campaign_.state().phase != CampaignState::Phase::Baseline; }

  Report report() const { return withPaths(campaign_.report()); }

  // Like a replay, a check has not looked for the known races that may explain its wrong outputs.
  Report reportOfCheck() {
    Report report = campaign_.report();
    const Baseline& baseline = *campaign_.baseline();
    Judge judge(baseline.program, pool_, replayOptions_);
    excuseHarmInReplay(baseline.program, judge, replayOptions_, fuzzing_.filter.known, baseline.recorded().unequal,
                       report);
    return withPaths(std::move(report));
  }

  Report withPaths(Report report) const {
    for (Finding& finding : report.findings) {
      finding.reproducer.tracePath = path_;
      finding.reproducer.replacements = fuzzing_.flags.replacements();
    }
    return report;
  }

  void tick() {
    const CampaignState& state = campaign_.state();
    if (hasStateToSave()) {
      const auto encode = [&] { return encodeState(state); };
      // A new finding is saved at once, since on a GPU its symptom may not come again.
      const std::uint64_t found = drawFrom(state.entries.size(), state.failingRun.has_value());
      if (std::exchange(found_, found) != found) {
        fuzzing_.checkpoint->save(encode);
      } else {
        fuzzing_.checkpoint->saveIfDue(drawFrom(state.runs, state.shrinkerResults.size()), encode);
      }
    }
    fuzzing_.budget.tick([&] {
      if (fuzzing_.options.onlyChecks) return std::string("still checking");
      Report sofar = report();
      ReportContext context = fuzzing_.context;
      if (hasStateToSave() && fuzzing_.isLongLived()) {
        context.stopReason = "it is still running, or was killed";
        fuzzing_.publish(sofar, context);
      } else {
        fuzzing_.filter.apply(sofar, context);
      }
      return fmt::format("{} and {}", counted(sofar.runs, "run"), counted(sofar.findings.size(), "finding"));
    });
  }

  Fuzzing& fuzzing_;
  std::string path_;
  bool saves_;
  ReplayOptions replayOptions_;
  Placement placement_;
  WorkerPool pool_;
  Campaign campaign_;
  std::uint64_t found_ = 0;
};

}  // namespace

Report fuzzTrace(Fuzzing& fuzzing) {
  TraceReader trace = fuzzing.flags.openTrace(fuzzing.trace.value_or(""));
  fuzzing.flags.replaceKernelsOf(trace);
  const Program program(trace);
  fuzzing.context.traceId = text(trace.header().getTraceId());
  // A trace that is trimmed or recovered may keep its id.
  const std::string name =
      fmt::format("{} of {} operations", fuzzing.context.traceId, program.graph().operations().size());
  const bool saves = !fuzzing.options.onlyChecks;
  const std::optional<SavedState> saved = saves ? fuzzing.begin({{"trace", name}}) : std::nullopt;
  CampaignState state = saved ? decodeState(*saved) : CampaignState();
  if (saved) say(fmt::format("resuming after {}", counted(state.runs, "run")));
  CampaignOptions options = fuzzing.options;
  if (fuzzing.logPath) {
    options.onRun = [&](std::uint64_t run, const std::vector<Rule>& rules) {
      std::vector<std::string> texts(rules.size());
      std::ranges::transform(rules, texts.begin(), formatRule);
      fuzzing.logRun(run, fmt::format("\"rules\": [{}]", fmt::join(texts, ", ")));
    };
  }
  TraceCampaign campaign(fuzzing, program, std::move(options), std::move(state), saves);
  Report report = campaign.run();
  // A process may hold all ranks of its job.
  if (fuzzing.job.empty() && program.peerData().hasCollectives() && !program.rank())
    std::ranges::move(lineUp(sortIntoJobs({trace.file().path()}).jobs.front()).findings,
                      std::back_inserter(report.findings));
  if (!fuzzing.cutShort && !program.stopReason().empty()) {
    fuzzing.context.stopReason = program.stopReason();
    fuzzing.incomplete = true;
  }
  // A campaign that was stopped before it had them must not replace an older file.
  if (fuzzing.footprintsTo && campaign.baseline() != nullptr && (campaign.baseline()->isWatched() || !fuzzing.cutShort))
    fuzzing.incomplete |= !saveFootprintsAs(trace, campaign.baseline()->footprints(), *fuzzing.footprintsTo);
  return report;
}

Report fuzzKeptTrace(Fuzzing& fuzzing, const Program& program) {
  CampaignOptions options = fuzzing.options;
  options.runs = CampaignOptions().runs;
  options.shard = {};
  options.exploresHang = false;
  return TraceCampaign(fuzzing, program, std::move(options), {}, false).run();
}

}  // namespace rewarp
