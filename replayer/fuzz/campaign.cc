#include "replayer/fuzz/campaign.h"

#include "replayer/analysis/order_findings.h"
#include "replayer/fuzz/locate.h"
#include "replayer/fuzz/shrink.h"

namespace rewarp {
namespace {

Schedule scheduleOfRace(const Suspicion& race, const std::vector<Rule>& rules) {
  Schedule schedule = scheduleOf(rules);
  schedule.analyses = {race.pairs.empty() ? Analysis::Kernels : Analysis::Operations};
  return schedule;
}

}  // namespace

Campaign::Entry* Campaign::find(const std::string& key) {
  const auto found = std::ranges::find(entries_, key, [](const Entry& entry) { return entry.finding.key; });
  return found == entries_.end() ? nullptr : &*found;
}

void Campaign::suspect(std::vector<Suspicion> suspicions, const std::vector<Rule>& seenUnder) {
  for (Suspicion& suspicion : suspicions) {
    if (find(suspicion.finding.key) != nullptr) continue;
    Entry& entry = entries_.emplace_back(Entry{std::move(suspicion)});
    entry.finding.run = currentRun_;
    entry.finding.schedule = scheduleOfRace(entry, entry.pairs.empty() ? seenUnder : entry.flips.front());
  }
}

void Campaign::confirm(Entry& entry, const std::vector<Rule>& rules) {
  entry.harms = true;
  entry.finding.run = currentRun_;
  entry.finding.schedule = scheduleOfRace(entry, rules);
}

void Campaign::add(Finding finding, const Schedule& schedule) {
  if (Entry* known = find(finding.key)) return void(++known->finding.count);
  if (lab_.locates && (finding.kind == "hang" || finding.kind == "fault")) {
    if (const auto located = locate(program_, runs_, {schedule}, finding)) {
      finding.key = std::exchange(finding, located->report.findings.back()).key;
    }
  }
  Entry& entry = entries_.emplace_back();
  entry.finding = std::move(finding);
  entry.finding.run = currentRun_;
  entry.finding.schedule = schedule;
  entry.betweenThreads = std::ranges::any_of(schedule.rules, &Rule::movesCalls);
  entry.harms = true;
}

void Campaign::addIfHang(const Outcome& outcome, const std::vector<Rule>& rules) {
  if (outcome.showsHarm() && outcome.report.findings.back().kind == "hang")
    add(outcome.report.findings.back(), scheduleOf(rules));
}

void Campaign::run() {
  Survey& survey = survey_.emplace(program_, runs_, lab_, options_.focus);
  runsMade_ = 1;
  for (const Finding& finding : survey.baseline().report.findings) add(finding, survey.baseline().report.schedule);
  // Every run would be as slow, and say no more.
  if (!entries_.empty() && (entries_.back().finding.cause == "budget" ||
                            (entries_.back().finding.kind == "hang" && lab_.engine == LabOptions::Engine::Gpu))) {
    return void(notes_.insert("the recorded order hangs, so no other was tried"));
  }
  const auto hostOrders = survey.hostOrders();
  survey.watch(hostOrders, survey.kernelWatch());
  suspect(survey.kernelRacesIn(survey.seen(), {}), {});

  std::vector<Suspicion> races;
  std::set<std::string> keys;
  for (const std::vector<Rule>& hostOrder : hostOrders) {
    for (Suspicion& race : survey.operationRaces(hostOrder)) {
      const bool wanted = race.betweenThreads || options_.focus.levels.has(Level::Streams);
      if (keys.insert(race.finding.key).second && wanted) races.push_back(std::move(race));
    }
  }
  suspect(races, {});
  if (lab_.engine == LabOptions::Engine::Footprints) return;
  survey.addSourceLines(races);
  for (Suspicion& race : races) find(race.finding.key)->finding.sites = std::move(race.finding.sites);

  explorer_.emplace(survey, options_.strategy, hostOrders);
  const bool flips = options_.strategy == Strategy::Mix || options_.strategy == Strategy::Directed;
  while (runsMade_ < options_.runs && ((flips && flipSome()) || exploreSome())) {
  }
}

std::vector<Outcome> Campaign::spend(const std::vector<Trial>& trials) {
  std::vector<Outcome> outcomes = runs_.runAll(trials);
  currentRun_ = runsMade_;
  runsMade_ += trials.size();
  for (const Outcome& outcome : outcomes) {
    if (outcome.lost) notes_.insert(fmt::format("a run was lost: {}", outcome.lost->message));
  }
  return outcomes;
}

// Each race gets its first flip before any gets its second.
bool Campaign::flipSome() {
  std::vector<Entry*> due;
  for (Entry& entry : entries_) {
    if (entry.flipsTried < entry.flips.size() && !isSettled(entry)) due.push_back(&entry);
  }
  std::ranges::stable_sort(due, {}, &Entry::flipsTried);
  due.resize(std::min({due.size(), options_.batch, options_.runs - runsMade_}));
  std::vector<Trial> trials(due.size());
  std::ranges::transform(due, trials.begin(), [&](const Entry* entry) {
    const std::vector<Rule>& flip = entry->flips[entry->flipsTried];
    return Trial{scheduleOf(flip), survey_->kernelWatch(flip)};
  });
  const std::vector<Outcome> outcomes = spend(trials);

  for (std::size_t i = 0; i < due.size(); ++i) {
    ++currentRun_;
    Entry& entry = *due[i];
    std::vector<Rule> rules = entry.flips[entry.flipsTried++];
    const bool differs = survey_->differs(outcomes[i]);
    if (differs) addIfHang(outcomes[i], rules);
    if (entry.pairs.empty()) {
      if (!differs || !showsKernelRace(outcomes[i], entry)) continue;
      confirm(entry, outcomes[i].showsHarm() ? rules : entry.finding.schedule.rules);
      explorer_->avoid(entry.finding.sites.front().kernel);
      continue;
    }
    const OperationRace& pair = entry.pairs[entry.flipsTried - 1];
    if (!entry.turned && (outcomes[i].lost || pair.early || outcomes[i].ranBefore(pair.second, pair.first))) {
      entry.turned = true;
      entry.finding.schedule.rules = rules;
    }
    if (!differs) continue;
    if (!outcomes[i].showsHarm() && !pair.early)
      std::swap(rules.back().work, rules.back().other);  // the recorded order is the bad one
    if (program_.findChoice(rules.back().other.operation, rules.back().other.node) || pair.early) confirm(entry, rules);
  }
  return !due.empty();
}

bool Campaign::exploreSome() {
  std::vector<Trial> trials;
  while (trials.size() < std::min(options_.batch, options_.runs - runsMade_)) {
    const auto rules = explorer_->draw(options_.seedOfRun(drawn_++));
    if (!rules) break;
    trials.push_back({scheduleOf(*rules), survey_->kernelWatch(*rules)});
  }
  const std::vector<Outcome> outcomes = spend(trials);
  for (std::size_t i = 0; i < trials.size(); ++i) {
    ++currentRun_;
    const std::vector<Rule>& rules = trials[i].schedule.rules;
    const bool harm = outcomes[i].showsHarm() && survey_->differs(outcomes[i]);
    if (harm && outcomes[i].endedBadly()) {
      if (Entry* known = find(outcomes[i].report.findings.back().key)) {
        ++known->finding.count;
        continue;
      }
    }
    if (harm && isExplained(outcomes[i], rules, false)) continue;
    const std::size_t known = entries_.size();
    suspect(survey_->kernelRacesIn(outcomes[i].seen, rules), rules);
    for (std::size_t fresh = known; fresh < entries_.size(); ++fresh) shrinkSighting(entries_[fresh]);
    if (harm) investigate(outcomes[i], rules);
  }
  return !trials.empty();
}

bool Campaign::showsKernelRace(const Outcome& outcome, const Entry& entry) const {
  return std::ranges::any_of(survey_->kernelRacesIn(outcome.seen, {}),
                             [&](const Suspicion& seen) { return seen.finding.key == entry.finding.key; });
}

// For a race on a path that the recorded order does not take.
void Campaign::shrinkSighting(Entry& entry) {
  std::vector<Rule>& rules = entry.finding.schedule.rules;
  Shrinker(
      runs_, lab_, [&](const Outcome& again) { return showsKernelRace(again, entry); }, survey_->kernelWatch(rules))
      .shrink(rules);
  entry.betweenThreads = std::ranges::any_of(rules, &Rule::movesCalls);
  for (std::vector<Rule>& flip : entry.flips) {
    flip.erase(flip.begin(), flip.end() - 1);
    flip.insert(flip.begin(), rules.begin(), rules.end());
  }
}

// Whether the run turned a race round: one that is settled, or with `confirms` any.
bool Campaign::isExplained(const Outcome& outcome, const std::vector<Rule>& rules, bool confirms) {
  std::vector<Suspicion> races = survey_->operationRacesIn(outcome, rules);
  for (Suspicion& race : survey_->kernelRacesIn(outcome.seen, rules)) {
    if (!race.finding.sameValue) races.push_back(std::move(race));
  }
  if (confirms) suspect(races, rules);
  bool explained = false;
  for (const Suspicion& race : races) {
    Entry* entry = find(race.finding.key);
    if (entry != nullptr && confirms && !entry->harms) confirm(*entry, rules);
    if (entry == nullptr || !isSettled(*entry)) continue;
    explained = true;
    if (race.pairs.empty()) explorer_->avoid(race.finding.sites.front().kernel);
  }
  return explained;
}

void Campaign::investigate(const Outcome& outcome, std::vector<Rule> rules) {
  const std::string kind = outcome.report.findings.back().kind;
  Shrinker shrinker(runs_, lab_, [&](const Outcome& again) {
    return survey_->differs(again) && again.showsHarm() && again.report.findings.back().kind == kind;
  });
  Outcome shrunk;
  try {
    kind == "hang" && lab_.engine == LabOptions::Engine::Gpu ? shrinker.shrinkBriefly(rules) : shrinker.shrink(rules);
    shrunk = std::move(runs_.runAll({{scheduleOf(rules), survey_->kernelWatch(rules)}}).front());
  } catch (...) {
    add(describeOrder(program_, outcome.report.findings.back(), rules, {}), scheduleOf(rules));
    throw;
  }
  if (shrunk.showsHarm() && isExplained(shrunk, rules, true)) return addIfHang(shrunk, rules);

  // With no data race, it is the volatile or atomic accesses that meet in another order.
  WatchList atomics;
  for (const Rule& rule : rules) {
    if (!rule.movesKernelThreads()) continue;
    explorer_->avoid(program_.kernelName(program_.find(rule.work).value_or(0)));
    if (lab_.engine == LabOptions::Engine::Cpu) atomics.instead[rule.work] = {.threadRaces = true, .atomicsToo = true};
  }
  if (atomics.any()) shrunk = std::move(runs_.runAll({{scheduleOf(rules), atomics}}).front());
  Finding finding =
      describeOrder(program_, (shrunk.showsHarm() ? shrunk : outcome).report.findings.back(), rules, shrunk.seen);
  const std::string key = finding.key;
  const bool isNew = find(key) == nullptr;
  add(std::move(finding), scheduleOf(rules));
  if (!isNew || find(key)->finding.kind == "hang") return;  // on a GPU each takes a timeout
  const Shrinker::Rate rate = shrinker.measure(rules);
  find(key)->finding.repeated = rate.shown, find(key)->finding.tries = rate.tries;
}

Report Campaign::report() const {
  Report report = survey_ ? survey_->baseline().report : Report();
  report.runs = runsMade_;
  report.findings.clear();
  report.notes.insert(report.notes.end(), notes_.begin(), notes_.end());
  const bool ranNothing = lab_.engine == LabOptions::Engine::Footprints;
  std::uint64_t cleared = 0;
  for (const Entry& entry : entries_) {
    const bool resisted = !entry.pairs.empty() && entry.flipsTried > 0 && !entry.turned;
    if (!entry.harms && (resisted || (entry.needsHarm && !ranNothing))) {
      ++cleared;
      continue;
    }
    Finding& finding = report.findings.emplace_back(entry.finding);
    if (finding.certainty == "confirmed")
      finding.certainty = entry.needsHarm && ranNothing ? "possible" : entry.certainty(entry.harms);
    finding.schedule.traceId = text(program_.trace().header().getTraceId());
    finding.schedule.engine = lab_.engine == LabOptions::Engine::Cpu ? "cpu" : "gpu";
    finding.schedule.residentBlocks = lab_.residentBlocks;
  }
  std::ranges::stable_partition(report.findings,
                                [](const Finding& finding) { return finding.certainty == "confirmed"; });
  if (cleared > 0) {
    report.notes.push_back(
        fmt::format("{} conflicts are not reported: flags in memory may order them, or their bytes are a guess, and no "
                    "run showed harm",
                    cleared));
  }
  const auto incomplete = [](const auto& entry) { return entry.second.incomplete; };
  if (const auto count = survey_ ? std::ranges::count_if(survey_->seen(), incomplete) : 0; count > 0) {
    report.notes.push_back(
        fmt::format("{} launches touch more than the analysis may remember, so races may have been missed", count));
  }
  return report;
}

}  // namespace rewarp
