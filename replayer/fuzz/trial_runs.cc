#include "replayer/fuzz/trial_runs.h"

namespace rewarp {

TrialRuns::TrialRuns(RunExecutor& gpu, const std::vector<HandOver>& handOvers) : gpu_(gpu) {
  for (const HandOver& handOver : handOvers) trials_.emplace(handOver.launch, Trial{handOver});
}

RunRequest TrialRuns::narrowed(const RunRequest& request) const {
  RunRequest narrow = request;
  narrow.handOverUse = HandOverUse::Trial;
  narrow.watch = {};
  narrow.schedule.handOvers.clear();
  std::erase_if(narrow.schedule.rules, [&](const Rule& rule) {
    const auto trial = trials_.find(rule.work);
    const bool mayEnd = trial != trials_.end() && (!trial->second.first || trial->second.first->shortfall.empty());
    return rule.movesKernelThreads() && !mayEnd;
  });
  for (const auto& [launch, trial] : trials_) {
    const auto own = request.watch.instead.find(launch);
    const Watch& watch = own == request.watch.instead.end() ? request.watch.all : own->second;
    const auto isSteeredBy = [&, key = launch](const RunRequest& one) {
      return std::ranges::count(one.schedule.rules, key, &Rule::work) > 0;
    };
    const bool isNamed = std::ranges::count(request.schedule.handOvers, launch, &HandOver::launch) > 0;
    const bool isWanted = isNamed || (isSteeredBy(request) ? isSteeredBy(narrow) : watch.any());
    if (!isWanted || (trial.first && trial.first->blocksRun == 0)) continue;
    narrow.schedule.handOvers.push_back(trial.handOver);
    narrow.watch.instead[launch] = watch;
  }
  return narrow;
}

void TrialRuns::take(const RunRequest& request, Outcome& outcome) {
  Report report;
  report.steps = outcome.report.steps;
  report.schedule = std::move(outcome.report.schedule);
  if (outcome.hungOrFaulted()) report.findings = {std::move(outcome.report.findings.back())};
  Hasher digest;
  for (const HandOverResult& result : outcome.handOvers) {
    digest.add(bytesOf(result.hash));
    report.checked += result.shortfall.empty();
    Trial& trial = trials_.at(result.launch);
    trial.orders += result.blocksRun > 0;
    if (trial.first || std::ranges::count(request.schedule.rules, result.launch, &Rule::work) > 0) continue;
    trial.first = result;
    if (!result.shortfall.empty()) trial.handOver.rounds = result.rounds;
  }
  report.digest = fmt::format("{:016x}", digest.value());
  outcome.report = std::move(report);
  outcome.unequal.clear();
}

std::vector<Outcome> TrialRuns::runAll(const std::vector<RunRequest>& requests) {
  std::vector<Outcome> outcomes(requests.size());
  std::vector<RunRequest> made;
  std::vector<Outcome*> places;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    RunRequest narrow = narrowed(requests[i]);
    if (narrow.schedule.handOvers.empty()) continue;
    made.push_back(std::move(narrow));
    places.push_back(&outcomes[i]);
  }
  if (made.empty()) return outcomes;
  if (beforeRuns) beforeRuns();
  for (RunRequest& request : made) request.longestTrial = longestTrial;
  std::vector<Outcome> results = gpu_.runAll(made);
  for (std::size_t i = 0; i < made.size(); ++i) {
    take(made[i], results[i]);
    *places[i] = std::move(results[i]);
  }
  return outcomes;
}

}  // namespace rewarp
