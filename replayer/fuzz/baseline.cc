#include "replayer/fuzz/baseline.h"

#include <utility>

#include "format/model/thresholds.h"
#include "replayer/analysis/hang_findings.h"
#include "replayer/analysis/polled_flags.h"
#include "replayer/analysis/race_findings.h"
#include "replayer/analysis/race_fixes.h"
#include "replayer/analysis/sites.h"
#include "replayer/analysis/thread_race_findings.h"
#include "replayer/analysis/thread_race_merging.h"
#include "replayer/analysis/undefined_findings.h"
#include "replayer/fuzz/call_swaps.h"
#include "replayer/schedule/host_order.h"

namespace rewarp {
namespace {

constexpr const char* kTakeTurns = "they take turns through atomics and fences";

bool onlyInRecordedOrder(const Vertex& vertex) { return vertex.point == Point::Submit || vertex.work.isSharedChange(); }

using Flips = std::vector<std::vector<Rule>>;

// A hold keeps the first thread of a pair before its access, so that the second comes first.
Flips flipsOfPair(WorkKey launch, const ThreadRace& race, const std::set<std::uint32_t>& syncSites) {
  if (race.sameValue || race.lacksProxyFence()) return {};
  const ThreadAccess& first = race.first;
  const std::uint32_t lanes = race.level == Level::Lanes ? 1U << first.thread % 32 : UINT32_MAX;
  const Rule hold{
      .kind = Rule::Kind::Hold, .work = launch, .hold = {first.block, first.thread / 32, lanes, first.instruction}};
  if (first.isAsync()) {
    const Rule late{.kind = Rule::Kind::Late, .work = launch, .only = first.agent};
    const bool isOwn = first.block == race.second.block && first.thread == race.second.thread;
    return isOwn ? Flips{{late}} : Flips{{late}, {hold, late}};
  }
  const bool isBehindFlag = !race.flagRead.empty() || race.gap == ThreadRace::Gap::WeakBarrier;
  if (!isBehindFlag || race.second.isAsync() || !first.writes || race.second.writes) return {{hold}};
  const Rule stale{Rule::Kind::Stale, launch};
  Flips flips = {{stale}, {hold}};
  // A reader sees all that came before an earlier __threadfence(), so its own must be made before the write.
  if (const auto next = syncSites.lower_bound(race.second.instruction); next != syncSites.begin()) {
    const Rule beforeFlag{.kind = Rule::Kind::Hold, .work = launch, .hold = {{}, {}, UINT32_MAX, *std::prev(next)}};
    flips.push_back({beforeFlag, hold, stale});
  }
  return flips;
}

Flips flipsOf(const DescribedThreadRace& described, const Observations& observed, const std::vector<Rule>& rules) {
  Flips flips;
  std::size_t pairs = 0;
  for (const auto& [launch, race] : described.instances) {
    const Flips ofPair = flipsOfPair(launch, *race, observed.at(launch).syncSites);
    if (!ofPair.empty() && ++pairs > thresholds::kPairsOfRace) break;
    for (const std::vector<Rule>& more : ofPair) {
      std::vector<Rule> flip = rules;
      flip.insert(flip.end(), more.begin(), more.end());
      if (!more.back().timesMemory() || std::ranges::count(flips, flip) == 0) flips.push_back(std::move(flip));
    }
  }
  return flips;
}

}  // namespace

bool Focus::takes(const std::string& kernel) const {
  return kernels.empty() ||
         std::ranges::any_of(kernels, [&](const auto& part) { return kernel.find(part) != kernel.npos; });
}

Watch Focus::insideKernel() const {
  return {.threadRaces = true,
          .undefinedUses = checks.contains(Analysis::Undefined),
          .volatileAsPlain = checks.contains(Analysis::Volatile)};
}

std::vector<Rule> hostOrderOf(const std::vector<Rule>& rules) {
  std::vector<Rule> order;
  std::ranges::copy_if(rules, std::back_inserter(order), &Rule::movesCalls);
  return order;
}

Baseline::Baseline(const Program& trace, Judge& judge, const ReplayOptions& options, Focus where)
    : program(trace),
      replayOptions(options),
      focus(std::move(where)),
      executor_(judge),
      recorded_(judge.run({})),
      flags_(trace, footprints_, seen_, engine().seesEveryAccess) {
  if (!engine().isRepeatable && !recorded_.unequal.empty() && !recorded_.report.endsIn(FindingKind::Hang))
    repeatable_ = judge.run({}).unequal == recorded_.unequal;
}

bool Baseline::differs(const Outcome& outcome) const {
  if (outcome.error) return false;
  if (!outcome.controls.empty()) return true;
  if (outcome.hungOrFaulted() != recorded_.hungOrFaulted()) return repeatable_ || outcome.hungOrFaulted();
  if (repeatable_) return outcome.unequal != recorded_.unequal;
  return !outcome.unequal.empty() && outcome.unequal.front().id < recorded_.unequal.front().id;
}

bool Baseline::isCausedBy(const RunRequest& request, const Outcome& outcome) const {
  // A hang or fault needs no second look, which would cost a worker and perhaps a timeout.
  if (engine().isRepeatable || outcome.hungOrFaulted() || recorded_.hungOrFaulted()) return true;
  const bool isTimed = std::ranges::any_of(request.schedule.rules, &Rule::dependsOnTiming);
  bool cameAgain = false;
  for (std::uint64_t i = 0; i < (isTimed ? thresholds::kTriesOfSeed : thresholds::kControlRuns) && !cameAgain; ++i)
    cameAgain = differs(executor_.tryRun(request));
  const auto differsToo = [&](const Outcome& control) { return differs(control); };
  return cameAgain &&
         std::ranges::none_of(executor_.runAll(std::vector<RunRequest>(thresholds::kControlRuns)), differsToo);
}

std::vector<std::vector<Rule>> Baseline::hostOrders() const {
  std::vector<std::vector<Rule>> orders(1);
  if (!focus.levels.has(Level::Threads) || program.trace().header().getHostSyncObserved().size() == 0) return orders;
  for (const std::uint32_t thread : movableThreads(program.graph().operations())) {
    if (orders.size() > thresholds::kMostLateThreads) break;
    const std::vector<Rule> late = {{.kind = Rule::Kind::HoldThread, .value = thread}};
    try {
      if (reorderedProgram(program, late)) orders.push_back(late);
    } catch (const Error&) {  // a sync would wait for a callback that comes after it
      continue;
    }
  }
  std::ranges::move(CallSwaps(program).forAnalysis(), std::back_inserter(orders));
  return orders;
}

WatchList Baseline::kernelWatch() const {
  WatchList list;
  if (engine().seesThreadRaces && focus.levels.insideKernels()) list.all = focus.insideKernel();
  for (VertexId id = 0; id < program.size() && !focus.kernels.empty(); ++id) {
    if (program.vertex(id).work.isLaunch() && !focus.takes(program.kernelName(id))) list.instead[program.keyOf(id)];
  }
  return list;
}

WatchList Baseline::kernelWatch(const std::vector<Rule>& rules) const {
  WatchList list;
  for (const Rule& rule : rules) {
    if (engine().seesThreadRaces && rule.movesKernelThreads()) list.instead[rule.work] = focus.insideKernel();
  }
  return list;
}

void Baseline::mergeObservations(Outcome run) {
  raceFreeOrders_.clear();
  if (footprints_.places.empty()) {
    footprints_ = std::move(run.footprints);
  } else {
    for (const auto& [work, place] : run.footprints.places) {
      footprints_.set(work, run.footprints.distinct()[place]);
      seen_.erase(work);
    }
  }
  seen_.merge(run.seen);
  for (const auto& [work, span] : recorded_.spans) {
    if (span.waited) footprints_.markWaited(work);
  }
}

void Baseline::watch(const std::vector<std::vector<Rule>>& hostOrders, WatchList others) {
  takeFootprints(hostOrders, std::move(others));
  if (takesFootprints_ && engine().seesEveryAccess) takeGuards();
  if (takesFootprints_) executor_.variation().useFootprints(footprints_);
  isWatched_ = true;
}

CheckResult Baseline::checkValues(RunExecutor& executor) {
  const Outcome watched = replayOptions.seesInsideKernels() ? std::exchange(watched_, {}) : recorded_;
  const bool repeats = watched.report.digest == recorded_.report.digest;
  return rewarp::checkValues({program, executor, replayOptions, focus.checks, watched, repeats});
}

// Of the launches that have flags and are in a conflict.
void Baseline::takeGuards() {
  if (std::ranges::none_of(footprints_.distinct(), &Footprint::hasFlags)) return;
  WatchList list;
  const DevicesOfWork devices(program);
  forEachOperationRace(program, footprints_, [&](const OperationRace& race) {
    for (const WorkKey work : {race.first, race.second}) {
      const Footprint* footprint = footprints_.find(work);
      if (footprint == nullptr || !footprint->hasFlags()) continue;
      Watch& watch = list.instead.try_emplace(work, Watch{.guards = true, .acrossDevices = true}).first->second;
      watch.acrossDevices &= devices.differ(race.first, race.second);
    }
  });
  if (!list.any()) return;
  Outcome run = executor_.unjudged().tryRun({{}, list});
  for (auto& [work, observation] : run.seen) seen_[work].guards = std::move(observation.guards);
}

void Baseline::takeFootprints(const std::vector<std::vector<Rule>>& hostOrders, WatchList others) {
  WatchList coarse = std::move(others);
  if (focus.levels.has(Level::Streams) || focus.levels.has(Level::Threads)) {
    takesFootprints_ = true;
    coarse.all.footprint = Watch::Grain::Coarse;
    for (auto& [work, watch] : coarse.instead) watch.footprint = Watch::Grain::Coarse;
  }
  // Values flow through all kernels, whichever of them the focus takes.
  watchForChecks(coarse.all, focus.checks, engine());
  for (auto& [work, watch] : coarse.instead) watchForChecks(watch, focus.checks, engine());
  if (!coarse.any() || !replayOptions.seesInsideKernels()) return;
  Outcome watched = executor_.unjudged().run({{}, coarse});
  if (std::ranges::any_of(focus.checks, checksValues)) watched_ = watched;
  mergeObservations(std::move(watched));
  if (!engine().roundsFootprints || !takesFootprints_) return;

  WatchList exact;
  for (const std::vector<Rule>& hostOrder : hostOrders) {
    const std::optional<Program> reordered = reorderedProgram(program, hostOrder);
    bool races = false;
    for (const WorkKey suspect :
         forEachOperationRace(reordered ? *reordered : program, footprints_, [&](auto&) { races = true; }))
      exact.instead[suspect].footprint = Watch::Grain::Exact;
    if (!races) raceFreeOrders_.push_back(hostOrder);
  }
  if (!exact.any()) return;
  Outcome run = executor_.unjudged().run({{}, exact});
  // An exact footprint that outgrew its bound says less than the coarse one, so that one stays.
  std::erase_if(run.seen,
                [&](const auto& entry) { return entry.second.incomplete && run.footprints.places.erase(entry.first); });
  mergeObservations(std::move(run));
}

std::string Baseline::doubtAbout(OperationRace& pair) const {
  if (pair.needsSymptom) return "the bytes are a guess, from a tensor map or a coarse footprint";
  if (pair.early) return {};
  if (const std::optional<UnfencedHandOver> handOver = flags_.unfencedHandOver(pair, recorded_.spans)) {
    pair = handOver->conflict;
    return {};
  }
  if (engine().runsKernels ? waitedForFlag(pair, recorded_) : flags_.mayHaveWaited(pair))
    return "one waited for a flag that the other leads to";
  if (!flags_.takeTurns(pair)) return {};
  std::optional<OperationRace> misuse = flags_.plainAccessToFlag(pair);
  if (!misuse) misuse = flags_.unguardedConflict(pair);
  pair = misuse.value_or(pair);
  return misuse ? "" : kTakeTurns;
}

// Puts the two sides in the order in which they ran. But a rule can only hold back a step of the schedule, so if just
// one side is a step, it comes first.
OperationRace Baseline::oriented(OperationRace race) const {
  const auto isStep = [&](WorkKey work) {
    const VertexId id = program.find(work).value_or(0);
    return program.isChoice(id) && !program.vertex(id).work.isSharedChange();
  };
  if (!race.early && isStep(race.second) && (!isStep(race.first) || recorded_.ranBefore(race.second, race.first)))
    race.swapSides();
  return race;
}

std::vector<Candidate> Baseline::group(const std::vector<Rule>& hostOrder,
                                       const std::function<bool(const OperationRace&)>& counts) const {
  if (std::ranges::count(raceFreeOrders_, hostOrder) > 0) return {};
  const std::optional<Program> reordered = reorderedProgram(program, hostOrder);
  struct Group {
    std::vector<OperationRace> pairs;
    std::uint64_t count = 0;
  };
  std::map<std::string, Group> groups;
  RaceKeys keys(program);
  std::optional<PolledFlags> polledFlags;
  if (!reordered) polledFlags.emplace(program, footprints_, engine().seesEveryAccess);
  forEachOperationRace(reordered ? *reordered : program, footprints_, [&](const OperationRace& found) {
    if (polledFlags && polledFlags->order(found)) return;
    const OperationRace race = oriented(found);
    const VertexId first = program.find(race.first).value_or(0);
    const VertexId second = program.find(race.second).value_or(0);
    if (!program.isChoice(first) || program.vertex(first).work.isSharedChange() || !counts(race)) return;
    if (reordered && (onlyInRecordedOrder(program.vertex(first)) || onlyInRecordedOrder(program.vertex(second))))
      return;
    Group& group = groups[keys.of(first, second)];
    if (++group.count > thresholds::kPairsOfRace) group.pairs.pop_back();  // the first ones, and the last
    group.pairs.push_back(race);
  });

  std::vector<Candidate> candidates;
  for (auto& [sites, group] : groups) {
    Candidate& candidate = candidates.emplace_back();
    candidate.betweenThreads = reordered.has_value();
    for (OperationRace& pair : group.pairs) {
      candidate.doubt = doubtAbout(pair);
      pair.needsSymptom = !candidate.doubt.empty();
    }
    const auto lacksFence = [&](const OperationRace& pair) {
      return flags_.unfencedHandOver(pair, recorded_.spans).has_value();
    };
    std::ranges::stable_partition(group.pairs, lacksFence);
    candidate.finding = describeRace(program, group.pairs.front(), {}, candidate.betweenThreads);
    candidate.finding.occurrences.count = group.count;
    // A GPU does not say which accesses are volatile, nor which bytes are its heap's.
    const bool unsure = !engine().seesEveryAccess &&
                        (candidate.finding.conflict().allocation.empty() ||
                         program.vertex(program.find(group.pairs.front().second).value_or(0)).work.isSharedChange());
    candidate.needsSymptom = unsure || std::ranges::all_of(group.pairs, &OperationRace::needsSymptom);
    const OperationRace& shown = group.pairs.front();
    candidate.isUnderLock = candidate.needsSymptom && candidate.doubt == kTakeTurns && flags_.areBothLocked(shown);
    const std::optional<UnfencedHandOver> handOver = flags_.unfencedHandOver(shown, recorded_.spans);
    if (const std::optional<WorkKey> setter = handOver ? handOver->writer : flags_.unfencedSetter(shown)) {
      const bool acrossDevices = DevicesOfWork(program).differ(shown.first, shown.second);
      RaceFix fix = fixOfUnfencedFlag(program, program.find(*setter).value_or(0), acrossDevices);
      std::get<RaceDetails>(candidate.finding.details).conflict.missing = std::move(fix.missing);
      candidate.finding.fix = std::move(fix.words);
      candidate.finding.edits.clear();
    } else if (!shown.early && flags_.unguardedConflict(shown)) {
      candidate.finding.fix +=
          ". If a flag or lock is meant to order the two, each access must come after the flag is read, or before a "
          "__threadfence() and the store that sets it";
    }
    if (unsure) candidate.doubt = "a GPU does not show whether the accesses are volatile, or to its own heap";
    for (const OperationRace& race : group.pairs) {
      candidate.flips.emplace_back(hostOrder).push_back(race.early ? Rule{Rule::Kind::StartEarly, race.second}
                                                                   : Rule{Rule::Kind::Before, race.second, race.first});
    }
    candidate.pairs = std::move(group.pairs);
  }
  std::ranges::stable_sort(candidates, {}, [](const Candidate& s) { return s.finding.sites.back().operation; });
  return candidates;
}

std::vector<Candidate> Baseline::operationRaces(const std::vector<Rule>& hostOrder) const {
  return group(hostOrder, [](const OperationRace&) { return true; });
}

std::vector<Candidate> Baseline::operationRacesIn(const Outcome& outcome, const std::vector<Rule>& rules) const {
  if (!takesFootprints_) return {};
  const std::vector<Rule> hostOrder = hostOrderOf(rules);
  std::set<std::pair<WorkKey, WorkKey>> named;
  for (const Rule& rule : rules) {
    if (rule.kind == Rule::Kind::Before || rule.kind == Rule::Kind::StartEarly) named.emplace(rule.work, rule.other);
  }
  const bool symptom = outcome.hasSymptom() || !engine().runsKernels;
  const auto shows = [&](const OperationRace& race) {
    if (race.early) return named.contains({race.second, {}});
    if (named.contains({race.first, race.second}) || named.contains({race.second, race.first})) {
      if (symptom || !waitedForFlag(race, outcome)) return true;
    }
    return outcome.ranBefore(race.second, race.first);
  };
  std::vector<Candidate> shown = group({}, shows);
  for (Candidate& more : hostOrder.empty() ? std::vector<Candidate>() : group(hostOrder, shows)) {
    const auto isSame = [&](const Candidate& known) { return known.finding.key == more.finding.key; };
    if (std::ranges::none_of(shown, isSame)) shown.push_back(std::move(more));
  }
  // Work that waits for flags hangs when its calls cross, which shows nothing of a conflict that those flags order.
  const bool showsHarm = symptom && (hostOrder.empty() || !outcome.report.endsIn(FindingKind::Hang));
  std::erase_if(shown, [&](const Candidate& candidate) { return candidate.needsSymptom && !showsHarm; });
  return shown;
}

std::vector<Candidate> Baseline::kernelRacesIn(const Observations& observed, const std::vector<Rule>& rules) const {
  std::vector<Candidate> candidates;
  std::map<std::string, std::size_t> byKey;
  for (const auto& [launch, observation] : observed) {
    if (!observation.splitBarrier.empty() && focus.levels.has(Level::Warps)) {
      Finding split = describeSplitBarrier(program, launch, observation.splitBarrier);
      if (byKey.try_emplace(split.key, candidates.size()).second) candidates.emplace_back().finding = std::move(split);
    }
  }
  for (Finding& use : describeUndefinedUses(program, observed)) candidates.emplace_back().finding = std::move(use);
  const auto counts = [&](const ThreadRace& race) { return focus.levels.has(race.level); };
  // A campaign watches only the launches that the rules order, and `replay` may watch all.
  std::set<WorkKey> ordered;
  for (const Rule& rule : rules) {
    if (rule.movesKernelThreads()) ordered.insert(rule.work);
  }
  for (DescribedThreadRace& race : describeThreadRaces(program, observed, counts, ordered)) {
    // One change cures them all, so a few are enough to try.
    const auto tried = std::ranges::count_if(candidates, [&](const Candidate& other) {
      return !other.flips.empty() && curesThreadRace(other.finding, race.finding);
    });
    Candidate& candidate = candidates.emplace_back();
    candidate.betweenThreads = std::ranges::any_of(rules, &Rule::movesCalls);
    if (std::cmp_less(tried, thresholds::kPairsOfRace)) candidate.flips = flipsOf(race, observed, rules);
    candidate.isBetweenProxies = race.instances.front().race->lacksProxyFence();
    candidate.finding = std::move(race.finding);
  }
  return candidates;
}

void Baseline::addSourceLines(std::span<Candidate> candidates) const {
  WatchList list;
  std::map<std::pair<WorkKey, std::uint64_t>, std::uint64_t> originals;  // of what a launch reaches at another address
  for (const Candidate& candidate : candidates) {
    if (candidate.isInsideKernel()) continue;
    for (const WorkKey work : {candidate.pairs.front().first, candidate.pairs.front().second}) {
      if (!program.vertex(program.find(work).value_or(0)).work.isLaunch()) continue;
      std::vector<std::uint64_t>& addresses = list.instead[work].addresses;
      const auto watch = [&](std::uint64_t address) {
        if (std::ranges::count(addresses, address) == 0) addresses.push_back(address);
      };
      const std::uint64_t first = candidate.finding.conflict().bytes.begin;
      watch(first);
      for (const MappingAliases::Twin& twin : flags_.aliases().twinsOf(Range::sized(first, 1))) {
        watch(twin.bytes.begin);
        originals[{work, twin.bytes.begin}] = first;
      }
    }
  }
  if (!list.any()) return;
  Outcome observed = executor_.unjudged().tryRun({{}, list});
  for (auto& [work, seen] : observed.seen) {
    for (FirstAccess access : std::vector(seen.firstAccesses)) {
      if (!originals.contains({work, access.address})) continue;
      access.address = originals.at({work, access.address});
      seen.firstAccesses.push_back(std::move(access));
    }
  }
  for (Candidate& candidate : candidates) {
    if (candidate.isInsideKernel()) continue;
    candidate.finding.sites =
        describeRace(program, candidate.pairs.front(), observed.seen, candidate.betweenThreads).sites;
  }
}

}  // namespace rewarp
