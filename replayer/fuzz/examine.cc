#include "replayer/fuzz/examine.h"

#include "replayer/analysis/atomic_order.h"
#include "replayer/analysis/order_findings.h"
#include "replayer/fuzz/baseline.h"
#include "replayer/fuzz/coverage.h"
#include "replayer/fuzz/flipped_pair.h"
#include "replayer/fuzz/known_races.h"
#include "replayer/fuzz/locate.h"
#include "replayer/fuzz/trial_runs.h"

namespace rewarp {
namespace {

// A schedule that holds one warp at one instruction is after a race in that launch, so the others need not be watched.
WatchList launchesToWatch(const Schedule& schedule) {
  const std::vector<Rule>& rules = schedule.rules;
  const Watch races = Focus{.checks = schedule.analyses}.insideKernel();
  return isFlipOfThreads(rules) ? WatchList{{}, {{rules[0].work, races}}} : WatchList{races};
}

// The control is the recorded order. If that goes just as wrong, it is the race the other way round.
bool doesHarm(const Candidate& race, const Baseline& baseline, RunExecutor& executor, const Outcome& outcome) {
  if (!outcome.hasSymptom() || !race.mayDoHarm()) return false;
  return baseline.differs(outcome) || std::ranges::any_of(race.flips, [&](const std::vector<Rule>& flip) {
           return baseline.differs(executor.tryRun({scheduleOf(flip)}));
         });
}

// One order may show several races. The one that it was saved for comes first, so it leads those that it is merged
// with, and the debugger starts there.
void putOwnRaceFirst(const Schedule& schedule, std::vector<Candidate>& races) {
  const auto isOwn = [&](const Candidate& race) {
    if (!schedule.finding.empty()) return hashOfKey(race.finding.key) == schedule.finding;
    if (schedule.rules.empty()) return false;
    const Rule& flip = schedule.rules.back();
    return std::ranges::any_of(race.pairs, [&](const OperationRace& pair) {
      return std::minmax(pair.first, pair.second) == std::minmax(flip.work, flip.other);
    });
  };
  std::ranges::stable_partition(races, isOwn);
}

// Which volatile or atomic accesses meet in another order takes a run that watches them.
Observations accessesUnder(const Program& program, RunExecutor& executor, const ReplayOptions& options,
                           const Schedule& schedule, const Outcome& outcome) {
  const WatchList atomics =
      options.capabilities().seesThreadRaces ? watchOfAtomics(program, schedule.rules) : WatchList();
  if (!atomics.any()) return outcome.seen;
  RunRequest request{schedule, atomics};
  request.quiet = true;
  return executor.tryRun(request).seen;
}

Report reportOn(const Program& program, RunExecutor& executor, const ReplayOptions& options, const Baseline* baseline,
                const Schedule& schedule, const Outcome& outcome) {
  const std::vector<Rule>& rules = schedule.rules;
  std::vector<Finding> found;
  const bool timedOut = schedule.analyses.contains(Analysis::Timeout);
  if (timedOut || schedule.analyses.contains(Analysis::Status))
    found.push_back(describeEnding(program.trace(), timedOut));
  if (baseline != nullptr) {
    std::vector<Candidate> races = baseline->kernelRacesIn(outcome.seen, rules);
    if (isFlipOfThreads(rules) && !races.empty()) {
      RunRequest unflipped{schedule, launchesToWatch(schedule)};
      unflipped.schedule.rules.clear();
      unflipped.quiet = true;
      const Observations recorded = executor.tryRun(unflipped).seen;
      for (Candidate& race : races) nameFlippedPair(program, recorded, rules, race.finding);
    }
    std::ranges::move(baseline->operationRacesIn(outcome, rules), std::back_inserter(races));
    baseline->addSourceLines(races);
    putOwnRaceFirst(schedule, races);
    for (Candidate& race : races) {
      const bool guessed = race.needsSymptom && !outcome.hasSymptom();
      race.finding.certainty =
          guessed ? Certainty::Possible : race.certainty(doesHarm(race, *baseline, executor, outcome));
      found.push_back(std::move(race.finding));
    }
  } else if (!rules.empty() && outcome.hasSymptom() && !outcome.hungOrFaulted() &&
             (!outcome.controls.empty() || executor.tryRun({}).unequal != outcome.unequal)) {
    found.push_back(describeOrder(program, outcome.report.findings.back(), rules,
                                  accessesUnder(program, executor, options, schedule, outcome)));
    if (std::ranges::any_of(rules, &Rule::movesCalls)) found.back().certainty = Certainty::Possible;
  }
  Report report = outcome.report;
  for (const HandOverResult& trial : outcome.handOvers) {
    const std::string launch = program.describe(program.find(trial.launch).value_or(0));
    if (trial.blocksRun == 0)
      fail(Status::CannotRun, "{} cannot be handed to the CPU engine: {}", launch, trial.shortfall);
    report.notes.push_back(fmt::format("a GPU ran the trace up to {}, and the CPU engine {} of its blocks{}{}", launch,
                                       trial.blocksRun,
                                       trial.shortfall.empty() ? "" : ", not to their end: ", trial.shortfall));
  }
  report.findings.insert(report.findings.begin(), found.begin(), found.end());
  return report;
}

// Those that the schedule names. A divergence in the recorded order gets the default ones, which may explain it.
std::set<Analysis> checksToMake(const RunRequest& request, const Report& report) {
  std::set<Analysis> checks = request.schedule.analyses;
  const bool diverges = std::ranges::count(report.findings, FindingKind::Divergence, &Finding::kind) > 0;
  const bool isBare = checks.empty() && request.isRecordedOrder() && request.schedule.handOvers.empty();
  if (isBare && diverges && !report.endsIn(FindingKind::Hang)) checks = defaultChecks();
  std::erase_if(checks, std::not_fn(checksValues));
  return checks;
}

void addChecks(const Program& program, RunExecutor& executor, const ReplayOptions& options, const RunRequest& asked,
               Report& report) {
  const std::set<Analysis> checks = checksToMake(asked, report);
  if (checks.empty()) return;
  RunRequest request;
  if (options.seesInsideKernels() || options.patchesOnDemand)
    watchForChecks(request.watch.all, checks, options.capabilities());
  const Outcome watched = executor.tryRun(request);
  if (watched.error)
    return report.coverage.gaps.push_back("values, since their run was lost: " + watched.error->message);
  CheckResult result =
      checkValues({program, executor, options, checks, watched, watched.report.digest == report.digest});
  if (!result.findings.empty() && asked.schedule.analyses.empty()) {
    report.schedule.analyses = checks;
    report.schedule.decisions.clear();
  }
  addToReport(std::move(result), report);
}

}  // namespace

Report examine(const Program& program, RunExecutor& runner, const ReplayOptions& replayOptions, RunRequest request,
               std::uint64_t times, const KnownFindings* known) {
  const bool makesTrials = replayOptions.capabilities().comparesInPlace;
  TrialRuns trials(runner, request.schedule.handOvers);
  Judge executor(program, makesTrials ? trials : runner, replayOptions,
                 request.schedule.analyses.contains(Analysis::Atomics));
  const Schedule& schedule = request.schedule;
  std::optional<Baseline> baseline;
  if (schedule.analyses.contains(Analysis::Operations) || schedule.analyses.contains(Analysis::Kernels)) {
    baseline.emplace(program, executor, replayOptions, Focus{.checks = {Analysis::Undefined}});
  }
  if (baseline && schedule.analyses.contains(Analysis::Operations))
    baseline->watch({{}, hostOrderOf(schedule.rules)}, {});
  if (schedule.analyses.contains(Analysis::Kernels)) request.watch = launchesToWatch(schedule);

  // Delays are not exact, so under them any symptom counts as the same.
  const bool sameBytes =
      replayOptions.capabilities().isRepeatable || std::ranges::none_of(schedule.rules, &Rule::movesKernelThreads);
  Report first;
  std::vector<UnequalOutput> wrong;
  for (std::uint64_t time = 0; time < times; ++time) {
    if (time > 0) request.quiet = true;
    const bool locates = replayOptions.patchesOnDemand && !makesTrials && first.findings.empty();
    const Outcome outcome = locates ? runAndLocate(program, executor, request) : executor.run(request);
    Report report = reportOn(program, executor, replayOptions, baseline ? &*baseline : nullptr, schedule, outcome);
    // Outputs that drift are no part of what repeats.
    if (first.findings.empty()) wrong = outcome.unequal;
    if (outcome.report.differing > outcome.unequal.size() || first.findings.empty()) executor.addVerdictsTo(report);
    if (first.findings.empty()) first = report;
    for (Finding& finding : first.findings) {
      finding.occurrences.tries = times > 1 ? times : 0;
      finding.occurrences.repeated += (!sameBytes || outcome.unequal == wrong) &&
                                      std::ranges::count(report.findings, finding.key, &Finding::key) > 0;
    }
  }
  if (baseline) mergeRacesApart(*baseline, known, first.findings);
  first.runs = times;
  first.coverage = coverageOfReplay(program, first, schedule.analyses);
  addChecks(program, makesTrials ? trials : runner, replayOptions, request, first);
  first.coverage.ending =
      first.findings.empty() || !first.findings.back().isHangOrFault()
          ? (makesTrials ? "the launches that are handed over were run" : "the trace was run to its end")
          : "the run met a " + nameOf(first.findings.back().kind());
  if (known != nullptr) excuseHarmInReplay(program, executor, replayOptions, *known, wrong, first);
  return first;
}

}  // namespace rewarp
