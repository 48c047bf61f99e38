#include "replayer/fuzz/campaign.h"

#include "format/model/names.h"
#include "replayer/analysis/atomic_order.h"
#include "replayer/analysis/divergence.h"
#include "replayer/analysis/order_findings.h"
#include "replayer/analysis/race_findings.h"
#include "replayer/analysis/thread_race_findings.h"
#include "replayer/fuzz/coverage.h"
#include "replayer/fuzz/flipped_pair.h"
#include "replayer/fuzz/hand_over_stage.h"
#include "replayer/fuzz/locate.h"
#include "replayer/fuzz/shrink.h"

namespace rewarp {
namespace {

bool endsInHang(const Outcome& outcome) { return outcome.report.endsIn(FindingKind::Hang); }

// The first of the race's pairs that the run had in the other order.
std::optional<std::size_t> reversedPair(const Candidate& race, const Outcome& outcome) {
  for (std::size_t i = 0; i < race.pairs.size(); ++i) {
    if (!race.pairs[i].early && outcome.ranBefore(race.pairs[i].second, race.pairs[i].first)) return i;
  }
  return std::nullopt;
}

}  // namespace

CampaignOptions optionsOfCheck(std::set<Analysis> checks) {
  CampaignOptions options;
  options.runs = 1;
  options.onlyChecks = true;
  for (const Level level : {Level::Threads, Level::Streams})
    options.focus.levels.chosen.reset(static_cast<std::size_t>(level));
  const auto looksInside = [](Analysis check) { return check != Analysis::Lifetime && check != Analysis::Nan; };
  if (std::ranges::any_of(checks, looksInside)) options.handOverTime = thresholds::kTimeOfHandOvers;
  options.focus.checks = std::move(checks);
  return options;
}

Campaign::Campaign(const Program& program, RunExecutor& executor, const ReplayOptions& replayOptions,
                   CampaignOptions options, const Suppressions& suppressions, CampaignState state)
    : program_(program),
      plainExecutor_(executor),
      executor_(program, executor, replayOptions, options.findsAtomicOrder),
      replayOptions_(replayOptions),
      options_(std::move(options)),
      suppressions_(suppressions),
      state_(std::move(state)) {
  for (Entry& entry : state_.entries) byKey_[entry.candidate.finding.key] = &entry;
}

Schedule Campaign::scheduleOfRace(const Candidate& race, const std::vector<Rule>& rules) const {
  Schedule schedule = scheduleOf(rules);
  schedule.analyses = {race.isInsideKernel() ? Analysis::Kernels : Analysis::Operations};
  if (race.finding.kind() == FindingKind::Undefined) schedule.analyses.insert(Analysis::Undefined);
  if (race.isInsideKernel() && options_.focus.checks.contains(Analysis::Volatile))
    schedule.analyses.insert(Analysis::Volatile);
  return schedule;
}

Campaign::Entry* Campaign::find(const std::string& key) {
  const auto found = byKey_.find(key);
  return found == byKey_.end() ? nullptr : found->second;
}

Campaign::Entry& Campaign::addEntry(Candidate candidate) {
  candidate.finding.occurrences.firstRun = state_.runs;
  Entry& entry = state_.entries.emplace_back(Entry{std::move(candidate)});
  byKey_[entry.candidate.finding.key] = &entry;
  return entry;
}

void Campaign::addCandidates(std::vector<Candidate> candidates, const std::vector<Rule>& seenUnder) {
  for (Candidate& race : candidates) {
    if (find(race.finding.key) != nullptr) continue;
    race.finding.reproducer.schedule = scheduleOfRace(race, race.isInsideKernel() ? seenUnder : race.flips.front());
    addEntry(std::move(race)).foundByExploring = state_.phase != Phase::Baseline;
  }
}

void Campaign::confirm(Entry& entry, const std::vector<Rule>& rules) const {
  entry.evidence = Evidence::Confirmed;
  entry.candidate.finding.occurrences.firstRun = state_.runs;
  entry.candidate.finding.reproducer.schedule = scheduleOfRace(entry.candidate, rules);
}

// Flags may order a race's first pair and not a later one, which then misses another wait, and may run the other way.
void Campaign::describeByPair(Entry& entry, const OperationRace& pair) const {
  Candidate& race = entry.candidate;
  const bool isFirst = pair.first == race.pairs.front().first && pair.second == race.pairs.front().second;
  if (isFirst || entry.evidence >= Evidence::Reversed) return;
  Candidate shown{describeRace(program_, pair, {}, race.betweenThreads), {}, {pair}};
  shown.betweenThreads = race.betweenThreads;
  baseline_->addSourceLines({&shown, 1});
  shown.finding.occurrences = race.finding.occurrences;
  shown.finding.reproducer = race.finding.reproducer;
  race.finding = std::move(shown.finding);
}

void Campaign::nameThreadsBy(Candidate& race, const Outcome& outcome) const {
  if (nameFlippedPair(program_, baseline_->seen(), race.finding.reproducer.schedule.rules, race.finding)) return;
  for (const Candidate& seen : baseline_->kernelRacesIn(outcome.seen, {})) {
    if (seen.finding.key == race.finding.key) adoptThreads(race.finding, seen.finding);
  }
}

void Campaign::addFinding(Finding finding, const Schedule& schedule) {
  if (Entry* known = find(finding.key)) {
    ++known->candidate.finding.occurrences.count;
    return;
  }
  if (replayOptions_.patchesOnDemand && finding.isHangOrFault()) {
    if (const auto located = locate(program_, executor_, {schedule}, finding)) {
      // Later runs have no patches, and must be known by the same key.
      std::string key = std::move(finding.key);
      finding = located->report.findings.back();
      finding.key = std::move(key);
    }
  }
  finding.reproducer.schedule = schedule;
  if (options_.findsAtomicOrder && finding.kind() == FindingKind::OrderDependent)
    finding.reproducer.schedule.analyses.insert(Analysis::Atomics);
  Candidate candidate{std::move(finding), {}, {}};
  candidate.betweenThreads = std::ranges::any_of(schedule.rules, &Rule::movesCalls);
  addEntry(std::move(candidate)).evidence = Evidence::Confirmed;
}

void Campaign::addIfHang(const Outcome& outcome, const std::vector<Rule>& rules) {
  if (endsInHang(outcome)) addFinding(outcome.report.findings.back(), scheduleOf(rules));
}

void Campaign::adoptVerdicts() {
  state_.notes.insert(executor_.notes().begin(), executor_.notes().end());
  for (const Finding& finding : executor_.findings()) {
    if (find(finding.key) == nullptr) addFinding(finding, finding.reproducer.schedule);
    state_.explored.avoided.insert(finding.sites.front().kernel);
  }
}

bool Campaign::isSettled(const Entry& entry) const {
  return entry.evidence == Evidence::Confirmed || isAsMeant(entry.candidate) ||
         suppressions_.suppresses(entry.candidate.finding);
}

bool Campaign::flipsRaces() const {
  return engine().runsKernels && (options_.strategy == Strategy::Mix || options_.strategy == Strategy::Directed);
}

// The flips of a race that was found by exploring begin with this shard's own schedule, so no other shard has them.
bool Campaign::ownsFlip(const Entry& entry, const std::vector<Rule>& flip) const {
  return entry.foundByExploring || options_.shard.owns(identityOf(flip));
}

// Only a run can tell whether flags in memory order a pair, so a shard that makes none must not call it a race.
bool Campaign::isLeftToOtherShards(const Entry& entry) const {
  const Candidate& race = entry.candidate;
  return flipsRaces() && !race.isInsideKernel() && entry.evidence < Evidence::Reversed && !race.needsSymptom &&
         std::ranges::none_of(race.pairs, &OperationRace::early) &&
         std::ranges::none_of(race.flips, [&](const auto& flip) { return ownsFlip(entry, flip); }) && !isSettled(entry);
}

void Campaign::run() {
  bool hasWork = makeBaseline();
  while (hasWork) hasWork = advance();
}

bool Campaign::makeBaseline() {
  Baseline& baseline = baseline_.emplace(program_, executor_, replayOptions_, options_.focus);
  if (!options_.onlyChecks && engine().runsKernels && !engine().seesThreadRaces && replayOptions_.seesInsideKernels())
    kernelsOfOneThread_ = kernelsOfOneThread(program_);
  const Report& recorded = baseline.recorded().report;
  const bool isResumed = state_.phase != Phase::Baseline;
  if (!isResumed) {
    state_.runs = 1;
    for (const Finding& finding : recorded.findings) addFinding(finding, recorded.schedule);
  }
  adoptVerdicts();
  const bool hangs = endsInHang(baseline.recorded());
  // Every run would be as slow, and say no more.
  if (hangs && (engine().waitsOutHangs || recorded.findings.back().get<HangDetails>().cause == HangCause::Budget)) {
    whyNoExploring_ = "the recorded order hangs, so no other was tried";
    return false;
  }
  hostOrders_ = baseline.hostOrders();
  const std::set<Analysis>& checks = options_.focus.checks;
  const bool needsRaces =
      !options_.onlyChecks || checks.contains(Analysis::Undefined) || checks.contains(Analysis::Volatile);
  baseline.watch(hostOrders_, needsRaces ? baseline.kernelWatch() : WatchList());
  if (!isResumed) {
    detectRaces();
    state_.phase = Phase::Checking;
  }
  if (hangs && !options_.exploresHang)
    whyNoExploring_ = "the recorded order hangs, so only its races were tried; --runs or --time explores others";
  return engine().runsKernels;
}

bool Campaign::advance() {
  // These do not count towards the runs, so they go on after the last.
  const bool isFree =
      state_.phase == Phase::Shrinking || state_.phase == Phase::HandingOver || state_.phase == Phase::Checking;
  if (runsLeft() == 0 && !isFree) return false;
  switch (state_.phase) {
    case Phase::Baseline:
      throw std::logic_error("a campaign cannot advance before it has its baseline");
    case Phase::Planning:
      if (flipsRaces()) planFlips();
      if (state_.planned.empty() && !whyNoExploring_.empty()) return false;
      state_.phase = state_.planned.empty() ? Phase::Drawing : Phase::Running;
      return true;
    case Phase::Drawing:
      planDraws();
      state_.phase = state_.nextPhase();
      return !state_.planned.empty();
    case Phase::Running:
      if (outcomes_.empty()) runBatch();
      leaveNamedKernelsOut(state_.planned.front(), outcomes_.front());
      takeOutcome(outcomes_.front());
      outcomes_.pop_front();
      break;
    case Phase::Shrinking:
      shrinkNext();
      break;
    case Phase::Checking:
      checkValues();
      return true;
    case Phase::HandingOver:
      handOver();
      break;
  }
  adoptVerdicts();
  state_.phase = state_.nextPhase();
  return true;
}

void Campaign::detectRaces() {
  std::vector<Candidate> races = baseline_->kernelRacesIn(baseline_->seen(), {});
  const auto isRace = [](const Candidate& one) { return one.finding.kind() == FindingKind::Race; };
  if (options_.onlyChecks && !options_.focus.checks.contains(Analysis::Volatile)) {
    for (const Candidate& one : races) {
      if (isRace(one) && !one.finding.storesSameValue() && !one.finding.isReadUnused())
        state_.notes.insert(
            fmt::format("threads of {} may race, which `fuzz` examines", briefName(one.finding.sites.front().kernel)));
    }
    std::erase_if(races, isRace);
  }
  addCandidates(std::exchange(races, {}), {});
  if (options_.onlyChecks) return;
  std::set<std::string> keys;
  for (const std::vector<Rule>& hostOrder : hostOrders_) {
    for (Candidate& race : baseline_->operationRaces(hostOrder)) {
      const bool wanted = race.betweenThreads || options_.focus.levels.has(Level::Streams);
      if (keys.insert(race.finding.key).second && wanted) races.push_back(std::move(race));
    }
  }
  addCandidates(races, {});
  if (!engine().runsKernels) return;
  baseline_->addSourceLines(races);
  for (Candidate& race : races) find(race.finding.key)->candidate.finding.sites = std::move(race.finding.sites);
}

void Campaign::checkValues() {
  state_.checked = baseline_->checkValues(plainExecutor_);
  const bool handsOver =
      engine().usesGpu && options_.handOverTime > Duration() && options_.focus.levels.insideKernels();
  state_.phase = handsOver ? Phase::HandingOver : Phase::Planning;
}

// Delays could only show the harm of the same bug again, and say less about it.
void Campaign::handOver() {
  handOverLaunches(*baseline_, plainExecutor_, options_, suppressions_, state_.handedOver);
  for (const Finding& finding : state_.handedOver.findings) {
    const bool isKnown = finding.certainty == Certainty::Confirmed || suppressions_.suppresses(finding);
    if (isKnown && !finding.sites.empty()) state_.explored.avoided.insert(finding.sites.front().kernel);
  }
}

// Each race gets its first flip before any gets its second.
void Campaign::planFlips() {
  std::vector<std::pair<std::size_t, std::size_t>> due;
  for (std::size_t i = 0; i < state_.entries.size(); ++i) {
    Entry& entry = state_.entries[i];
    const std::vector<std::vector<Rule>>& flips = entry.candidate.flips;
    while (entry.nextFlip < flips.size() && !ownsFlip(entry, flips[entry.nextFlip])) ++entry.nextFlip;
    if (entry.nextFlip < flips.size() && !isSettled(entry)) due.emplace_back(entry.nextFlip, i);
  }
  std::ranges::sort(due);
  due.resize(std::min({due.size(), options_.batch, runsLeft()}));
  for (const auto& [flip, entry] : due) state_.planned.push_back({state_.entries[entry].candidate.flips[flip], entry});
}

void Campaign::planDraws() {
  if (!explorer_) explorer_.emplace(*baseline_, options_.strategy, hostOrders_, options_.shard, state_.explored);
  while (state_.planned.size() < std::min(options_.batch, runsLeft())) {
    auto rules = explorer_->draw(options_.seed, options_.tick);
    if (!rules) break;
    state_.planned.push_back({std::move(*rules)});
  }
}

RunRequest Campaign::requestFor(const CampaignState::PlannedRun& planned) const {
  return {planned.entry ? scheduleOfRace(state_.entries.at(*planned.entry).candidate, planned.rules)
                        : scheduleOf(planned.rules),
          baseline_->kernelWatch(planned.rules)};
}

void Campaign::runBatch() {
  std::vector<RunRequest> requests(std::min(state_.planned.size(), runsLeft()));
  for (std::size_t i = 0; i < requests.size(); ++i) requests[i] = requestFor(state_.planned[i]);
  std::ranges::move(executor_.runAll(requests), std::back_inserter(outcomes_));
}

// A batch is drawn before its first run names a kernel, so its later runs may delay that kernel too. Timing may keep
// the shrinker from finding that one again, and it would then blame others. So a run that fails is made again without
// it.
void Campaign::leaveNamedKernelsOut(CampaignState::PlannedRun& planned, Outcome& outcome) {
  if (planned.entry || !outcome.hasSymptom() || outcome.hungOrFaulted()) return;
  const auto delaysNamedKernel = [&](const Rule& rule) {
    return rule.kind == Rule::Kind::Delay &&
           state_.explored.avoided.contains(program_.kernelName(program_.find(rule.work).value_or(0)));
  };
  if (std::erase_if(planned.rules, delaysNamedKernel) > 0) outcome = executor_.tryRun(requestFor(planned));
}

// Of the first planned run.
void Campaign::takeOutcome(const Outcome& outcome) {
  CampaignState::PlannedRun& planned = state_.planned.front();
  // Controls, and locating a hang or a pair, take more runs, which may be interrupted. So they come before this one
  // counts as made.
  const bool isCaused =
      planned.entry && baseline_->differs(outcome) && baseline_->isCausedBy(requestFor(planned), outcome);
  if (planned.entry) {
    Entry& entry = state_.entries.at(*planned.entry);
    if (!entry.candidate.isInsideKernel()) {
      const OperationRace& pair = entry.candidate.pairs[entry.nextFlip];
      if (outcome.ranBefore(pair.second, pair.first)) describeByPair(entry, pair);
    }
  } else {
    adoptReversals(outcome);
  }
  const std::size_t known = state_.entries.size();
  if (isCaused) addIfHang(outcome, planned.rules);
  ++state_.runs;
  if (state_.entries.size() > known) state_.entries.back().candidate.finding.occurrences.firstRun = state_.runs;
  if (options_.onRun) options_.onRun(state_.runs, planned.rules);
  if (outcome.error) {
    ++state_.lostRuns;
    state_.notes.insert(fmt::format("a run was lost: {}", outcome.error->message));
  }
  if (planned.entry) {
    takeFlip(state_.entries.at(*planned.entry), outcome, isCaused, std::move(planned.rules));
  } else {
    takeDraw(outcome, std::move(planned.rules));
  }
  state_.planned.pop_front();
}

void Campaign::takeFlip(Entry& entry, const Outcome& outcome, bool isCaused, std::vector<Rule> rules) {
  Candidate& race = entry.candidate;
  const std::size_t flip = entry.nextFlip++;
  entry.evidence = std::max(entry.evidence, Evidence::Tried);
  if (race.isInsideKernel()) {
    if (!isCaused || !showsKernelRace(outcome, race)) return;
    confirm(entry, outcome.hasSymptom() ? rules : race.finding.reproducer.schedule.rules);
    if (outcome.hasSymptom()) nameThreadsBy(race, outcome);
    state_.explored.avoided.insert(race.finding.sites.front().kernel);
    return;
  }
  const OperationRace& pair = race.pairs[flip];
  const bool keptItsOrder =
      !pair.early && !outcome.ranBefore(pair.second, pair.first) && baseline_->waitedForFlag(pair, outcome);
  if (entry.evidence < Evidence::Reversed && !keptItsOrder) {
    entry.evidence = Evidence::Reversed;
    race.finding.reproducer.schedule.rules = rules;
  }
  if (!isCaused) return;
  // If the flip took the symptom away, the recorded order is the bad one.
  if (!outcome.hasSymptom() && !pair.early) std::swap(rules.back().work, rules.back().other);
  if (program_.findChoice(rules.back().other.operation, rules.back().other.node) || pair.early) confirm(entry, rules);
}

// A drawn schedule may happen to reverse a race whose flips are all other shards'.
void Campaign::adoptReversals(const Outcome& outcome) {
  if (options_.shard.count == 1 || outcome.hungOrFaulted()) return;
  for (Entry& entry : state_.entries) {
    const auto pair = reversedPair(entry.candidate, outcome);
    if (!pair || !isLeftToOtherShards(entry)) continue;
    describeByPair(entry, entry.candidate.pairs[*pair]);
    entry.evidence = Evidence::Reversed;
    entry.candidate.finding.reproducer.schedule.rules = entry.candidate.flips[*pair];
  }
}

void Campaign::takeDraw(const Outcome& outcome, std::vector<Rule> rules) {
  const bool fails = outcome.hasSymptom() && baseline_->differs(outcome);
  if (fails && outcome.hungOrFaulted()) {
    if (Entry* known = find(outcome.report.findings.back().key)) {
      ++known->candidate.finding.occurrences.count;
      return;
    }
  }
  if (fails && isExplainedByKnownRace(outcome, rules)) return;
  const std::size_t known = state_.entries.size();
  addCandidates(baseline_->kernelRacesIn(outcome.seen, rules), rules);
  for (std::size_t fresh = known; fresh < state_.entries.size(); ++fresh) state_.entriesToShrink.push_back(fresh);
  if (fails) state_.failingRun = {outcome.report.findings.back(), std::move(rules)};
}

// If this is interrupted, the same task is begun again, and `shrinkerResults` saves it the runs that it had made.
void Campaign::shrinkNext() {
  if (!state_.entriesToShrink.empty()) {
    shrinkCandidate(state_.entries.at(state_.entriesToShrink.front()).candidate);
    state_.entriesToShrink.pop_front();
  } else {
    shrinkFailingRun(state_.failingRun.value());
    state_.failingRun.reset();
    shrunk_.clear();
  }
  state_.shrinkerResults.clear();
}

bool Campaign::showsKernelRace(const Outcome& outcome, const Candidate& race) const {
  return std::ranges::any_of(baseline_->kernelRacesIn(outcome.seen, {}),
                             [&](const Candidate& seen) { return seen.finding.key == race.finding.key; });
}

// For a race on a path that the recorded order does not take.
void Campaign::shrinkCandidate(Candidate& race) {
  std::vector<Rule> rules = race.finding.reproducer.schedule.rules;
  const auto drawn = static_cast<std::ptrdiff_t>(rules.size());
  const auto shows = [&](const Outcome& again) { return showsKernelRace(again, race); };
  Shrinker(executor_, replayOptions_, shows, baseline_->kernelWatch(rules))
      .remember(state_.shrinkerResults)
      .shrink(rules);
  const Outcome shrunk = executor_.tryRun({scheduleOfRace(race, rules), baseline_->kernelWatch(rules)});
  race.finding.reproducer.schedule.rules = rules;
  nameThreadsBy(race, shrunk);
  race.betweenThreads = std::ranges::any_of(rules, &Rule::movesCalls);
  if (options_.shard.count > 1) return;  // see ownsFlip
  for (std::vector<Rule>& flip : race.flips) {
    flip.erase(flip.begin(), flip.begin() + std::min(drawn, std::ssize(flip) - 1));
    flip.insert(flip.begin(), rules.begin(), rules.end());
  }
}

// Those that could have caused a symptom of the run.
std::vector<Candidate> Campaign::racesIn(const Outcome& outcome, const std::vector<Rule>& rules) const {
  std::vector<Candidate> races = baseline_->operationRacesIn(outcome, rules);
  std::ranges::move(harmfulKernelRacesIn(outcome, rules), std::back_inserter(races));
  return races;
}

std::vector<Candidate> Campaign::harmfulKernelRacesIn(const Outcome& outcome, const std::vector<Rule>& rules) const {
  std::vector<Candidate> races = baseline_->kernelRacesIn(outcome.seen, rules);
  std::erase_if(races, [](const Candidate& race) { return !race.mayDoHarm(); });
  return races;
}

// The explorer leaves the kernel of such a race alone from now on, so that it hides no other.
bool Campaign::hasSettledRace(const std::vector<Candidate>& races) {
  bool found = false;
  for (const Candidate& race : races) {
    const Entry* entry = find(race.finding.key);
    if (entry == nullptr || !isSettled(*entry)) continue;
    found = true;
    if (race.isInsideKernel()) state_.explored.avoided.insert(race.finding.sites.front().kernel);
  }
  return found;
}

bool Campaign::isExplainedByKnownRace(const Outcome& outcome, const std::vector<Rule>& rules) {
  // The pairs at hand usually answer that, and save an analysis of the whole program.
  const bool reversesPair = std::ranges::any_of(state_.entries, [&](const Entry& entry) {
    return !entry.candidate.betweenThreads && reversedPair(entry.candidate, outcome) && isSettled(entry);
  });
  return hasSettledRace(reversesPair ? harmfulKernelRacesIn(outcome, rules) : racesIn(outcome, rules)) || reversesPair;
}

// For a shrunk run with a symptom: any race that is left in it is the cause. False if there is none.
bool Campaign::confirmRacesIn(const Outcome& outcome, const std::vector<Rule>& rules) {
  const std::vector<Candidate> races = racesIn(outcome, rules);
  addCandidates(races, rules);
  for (const Candidate& race : races) {
    Entry& entry = *find(race.finding.key);
    if (!race.isInsideKernel()) describeByPair(entry, race.pairs.front());
    if (entry.evidence == Evidence::Confirmed || isAsMeant(race)) continue;
    confirm(entry, rules);
    if (race.isInsideKernel()) nameThreadsBy(entry.candidate, outcome);
  }
  return hasSettledRace(races);
}

// A sum that nearly cancels changes by any amount with the order of its terms.
bool Campaign::onlyAddsFloats(const std::vector<Rule>& rules, const Observations& seen) {
  return std::ranges::all_of(rules, [&](const Rule& rule) {
    const auto found = seen.find(rule.work);
    if (!rule.movesKernelThreads() || found == seen.end()) return false;
    const auto isSuspect = [&](const ThreadRace& race) { return isSuspectOrder(race, found->second); };
    return executor_.variation().traitsOf(program_.find(rule.work).value_or(0)).addsFloats &&
           std::ranges::none_of(found->second.threadRaces, isSuspect);
  });
}

void Campaign::shrinkFailingRun(const CampaignState::FailingRun& failing) {
  const FindingKind kind = failing.symptom.kind();
  Shrinker shrinker(executor_, replayOptions_,
                    [&](const Outcome& again) { return baseline_->differs(again) && again.report.endsIn(kind); });
  shrinker.remember(state_.shrinkerResults);
  shrunk_ = failing.rules;
  std::vector<Rule>& rules = shrunk_;
  if (kind == FindingKind::Hang && engine().waitsOutHangs) {
    shrinker.shrinkBriefly(rules);
    // Other processes on the card can stall a run, and then nobody is seen to wait.
    const bool mayBeStall = failing.symptom.get<HangDetails>().cause == HangCause::Timeout;
    if (mayBeStall && rules.size() == failing.rules.size() && !shrinker.failsAgain(rules)) {
      state_.notes.insert("one run timed out, but not when it was made again, so the GPU may have stalled: " +
                          failing.symptom.summary);
      return;
    }
  } else {
    shrinker.shrink(rules);
  }
  Outcome outcome = executor_.tryRun({scheduleOf(rules), baseline_->kernelWatch(rules)});
  if (kind == FindingKind::Divergence && !baseline_->isCausedBy({scheduleOf(rules)}, outcome)) {
    // By now the judge may know the kernel that varies.
    if (executor_.findings().empty()) addFinding(describeChance(failing.symptom), scheduleOf(failing.rules));
    return;
  }
  if (outcome.hasSymptom() && confirmRacesIn(outcome, rules)) return addIfHang(outcome, rules);

  // With no data race, it is the volatile or atomic accesses that meet in another order.
  for (const Rule& rule : rules) {
    if (!rule.movesKernelThreads()) continue;
    state_.explored.avoided.insert(program_.kernelName(program_.find(rule.work).value_or(0)));
  }
  const WatchList atomics = engine().seesThreadRaces ? watchOfAtomics(program_, rules) : WatchList();
  if (atomics.any()) outcome = executor_.tryRun({scheduleOf(rules), atomics});
  if (!outcome.controls.empty() && engine().seesThreadRaces && onlyAddsFloats(rules, outcome.seen)) return;
  if (kind == FindingKind::Divergence && !options_.findsAtomicOrder) {
    const std::vector<std::string> notes = notesOnAtomicOrder(program_, rules, outcome.seen);
    state_.notes.insert(notes.begin(), notes.end());
    if (!notes.empty()) return;
  }
  Finding finding = describeOrder(program_, outcome.hasSymptom() ? outcome.report.findings.back() : failing.symptom,
                                  rules, outcome.seen);
  const std::string key = finding.key;
  const bool measures = find(key) == nullptr && finding.kind() != FindingKind::Hang;  // on a GPU each takes a timeout
  const Shrinker::Rate rate = measures ? shrinker.measure(rules) : Shrinker::Rate();
  addFinding(std::move(finding), scheduleOf(rules));
  if (measures) {
    Occurrences& occurrences = find(key)->candidate.finding.occurrences;
    occurrences.repeated = rate.shown;
    occurrences.tries = rate.tries;
  }
}

}  // namespace rewarp
