#include "replayer/fuzz/match.h"

#include "replayer/fuzz/coverage.h"
#include "replayer/fuzz/shrink.h"

namespace rewarp {
namespace {

class Matcher {
 public:
  Matcher(const Program& program, RunExecutor& executor, const ReplayOptions& replayOptions,
          const CampaignOptions& options)
      : executor_(program, executor, replayOptions),
        options_(options),
        baseline_(program, executor_, replayOptions, options.focus),
        best_(baseline_.recorded().report) {}

  Report search() {
    if (!isOver() && baseline_.program.trace().header().getChaos()) tryChaosSeeds();
    if (!isOver()) tryFlips();
    if (!isOver()) explore();
    if (matches(best_) && best_.schedule.rules.size() > 1) {
      std::vector<Rule> rules = best_.schedule.rules;
      Shrinker(executor_, baseline_.replayOptions, [this](const Outcome& outcome) {
        return !outcome.error && matches(outcome.report);
      }).shrink(rules);
      best_.schedule.rules = std::move(rules);
    }
    best_.runs = made_ - lost_;
    best_.matched = matches(best_);
    executor_.addVerdictsTo(best_);
    best_.coverage = coverageOfReplay(baseline_.program, best_, {});
    best_.coverage.lostRuns = lost_;
    best_.coverage.ending = matches(best_)           ? "an order matches"
                            : made_ >= options_.runs ? "the runs that were asked for are over"
                                                     : "no new order was left to try";
    return best_;
  }

 private:
  bool endsAsRecorded(const Report& report) const {
    using Kind = schema::Ending::Kind;
    const Kind recorded = baseline_.program.trace().ending().getKind();
    const bool deviceHung = recorded == Kind::HANG && baseline_.program.trace().ending().getIdleTimeoutNs() == 0;
    return report.endsIn(FindingKind::Fault) == (recorded == Kind::FAULT) &&
           report.endsIn(FindingKind::Hang) == deviceHung;
  }
  bool matches(const Report& report) const { return report.differing == 0 && endsAsRecorded(report); }
  bool isOver() const { return matches(best_) || made_ >= options_.runs; }

  auto closeness(const Report& report) const {
    return std::tuple(endsAsRecorded(report), report.differing == 0 ? UINT64_MAX : report.firstDiffering,
                      ~report.differing);
  }

  void attempt(const Schedule& schedule) {
    ++made_;
    Outcome outcome = executor_.tryRun({schedule});
    lost_ += outcome.error.has_value();
    if (!outcome.error && closeness(outcome.report) > closeness(best_)) best_ = std::move(outcome.report);
  }

  // The emulator shuffled each launch by a seed that follows from the chaos seed, so the same seeds may repeat its run.
  void tryChaosSeeds() {
    const bool isSameEngine = baseline_.replayOptions.engine == recordingEngineOf(baseline_.program.trace());
    if (!isSameEngine || !baseline_.engine().schedulesThreads) return;
    Schedule schedule;
    Scheduler recorded;
    for (std::uint64_t step = 0; const VertexId id : dryRun(baseline_.program, recorded).order) {
      const WorkKey work = baseline_.program.keyOf(id);
      const std::uint64_t seed = drawFrom(baseline_.program.trace().header().getChaosSeed(), work.operation);
      ++step;
      if (baseline_.program.vertex(id).work.isLaunch()) {
        schedule.decisions.push_back({step, Decision::Action::Shuffle, work.operation, work.node, seed});
      }
    }
    attempt(schedule);
  }

  // A flip that brings the run closer is kept, since several races may have struck.
  void tryFlips() {
    baseline_.watch({{}}, baseline_.kernelWatch());
    std::vector<Candidate> races = baseline_.operationRaces({});
    std::ranges::move(baseline_.kernelRacesIn(baseline_.seen(), {}), std::back_inserter(races));
    for (const Candidate& race : races) {
      for (const std::vector<Rule>& flip : race.flips) {
        if (isOver()) return;
        std::vector<Rule> rules = best_.schedule.rules;
        rules.insert(rules.end(), flip.begin(), flip.end());
        attempt(scheduleOf(rules));
      }
    }
  }

  void explore() {
    Explored explored;
    explored.draws = made_;
    Explorer explorer(baseline_, Strategy::Mix, baseline_.hostOrders(), {}, explored);
    while (!isOver()) {
      const auto rules = explorer.draw(options_.seed);
      if (!rules) break;
      attempt(scheduleOf(*rules));
    }
  }

  Judge executor_;
  const CampaignOptions& options_;
  Baseline baseline_;
  Report best_;
  std::uint64_t made_ = 1;
  std::uint64_t lost_ = 0;
};

}  // namespace

Report findMatch(const Program& program, RunExecutor& executor, const ReplayOptions& replayOptions,
                 const CampaignOptions& options) {
  return Matcher(program, executor, replayOptions, options).search();
}

}  // namespace rewarp
