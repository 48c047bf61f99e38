#include "replayer/analysis/thread_race_findings.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "format/model/names.h"
#include "replayer/analysis/call_paths.h"
#include "replayer/analysis/sites.h"
#include "replayer/analysis/thread_race_fixes.h"

namespace rewarp {
namespace {

AccessKind accessOf(const ThreadAccess& access) {
  if (access.isAsync() && access.atomic)
    return access.writes ? AccessKind::AsyncAtomicWrite : AccessKind::AsyncAtomicRead;
  if (access.isAsync()) return access.writes ? AccessKind::AsyncWrite : AccessKind::AsyncRead;
  if (access.atomic) return access.writes ? AccessKind::AtomicWrite : AccessKind::AtomicRead;
  return access.writes ? AccessKind::Write : AccessKind::Read;
}

std::string keyOfAccess(const ThreadAccess& access) {
  std::string key =
      fmt::format("{}:{}", access.site.file, access.site.file.empty() ? access.instruction : access.site.line);
  const DeviceStack own = ownFramesOf(access.site.stack);
  for (const DeviceFrame& caller : own | std::views::reverse | std::views::drop(1))
    key += fmt::format(" {}:{}", caller.file, caller.line);
  return key;
}

std::string keyOfThreadRace(const ThreadRace& race, const std::string& kernel) {
  const std::string a = keyOfAccess(race.first);
  const std::string b = keyOfAccess(race.second);
  return fmt::format("race\n{}\n{}{}", std::min(a, b), std::max(a, b), kernel);
}

std::vector<DescribedThreadRace> groupByLines(const Program& program, const Observations& observed,
                                              const std::set<WorkKey>& preferred) {
  std::vector<DescribedThreadRace> groups;
  std::map<std::string, std::size_t> byKey;
  for (const auto& [launch, observation] : observed) {
    if (observation.threadRaces.empty()) continue;
    const std::string kernel = program.kernelName(program.find(launch).value_or(0));
    for (const ThreadRace& race : observation.threadRaces) {
      const auto [entry, isNew] = byKey.try_emplace(keyOfThreadRace(race, kernel), groups.size());
      if (isNew) groups.emplace_back().finding.key = entry->first;
      groups[entry->second].instances.push_back({launch, &race});
    }
  }
  const auto rankOf = [&](const DescribedThreadRace::Instance& one) {
    return std::tuple(!preferred.contains(one.launch), one.race->lacksProxyFence(), one.race->level,
                      one.race->sameValue);
  };
  for (DescribedThreadRace& group : groups) std::ranges::stable_sort(group.instances, {}, rankOf);
  std::ranges::stable_sort(groups, {},
                           [&](const DescribedThreadRace& group) { return rankOf(group.instances.front()); });
  return groups;
}

std::string sidesOf(const ThreadRace& race) {
  const auto nameOfSide = [](const ThreadAccess& access) {
    return access.agent == Agent::Product ? "product" : access.isAsync() ? "copy" : "thread";
  };
  if (!race.first.isAsync() && !race.second.isAsync())
    return fmt::format("two {}", kLevelNames.at(static_cast<std::size_t>(race.level)));
  if (race.first.isAsync() && race.second.isAsync())
    return fmt::format("a {} and a {}", nameOfSide(race.first), nameOfSide(race.second));
  const bool isOwn = race.first.block == race.second.block && race.first.thread == race.second.thread;
  return fmt::format("a thread and {} {}", isOwn ? "its own" : "another's",
                     nameOfSide(race.first.isAsync() ? race.first : race.second));
}

std::string summaryOf(const ThreadRace& race, bool isAcrossTurns, bool sameValue) {
  if (race.gap == ThreadRace::Gap::Accumulators)
    return "a thread reads the sums of a product that it has not waited for";
  return fmt::format("{} {} the same {} memory{}, and {}{}", sidesOf(race),
                     race.first.writes && race.second.writes ? "write" : "write and read",
                     race.shared ? "shared" : "global", isAcrossTurns ? " in different turns of a loop" : "",
                     race.lacksProxyFence() ? "no proxy fence orders the two" : "nothing orders the two",
                     sameValue ? ". Both store the same value" : "");
}

void describeGroup(const Program& program, ThreadRaceFix fix, DescribedThreadRace& group) {
  const auto [launch, shown] = group.instances.front();
  const ThreadRace& race = *shown;
  const VertexId id = program.find(launch).value_or(0);
  Finding& finding = group.finding;
  for (const ThreadAccess* access : {&race.first, &race.second}) {
    Site& site = finding.sites.emplace_back(siteOf(program, id, access->site));
    site.access = accessOf(*access);
  }
  std::set<WorkKey> launches;
  bool sameValue = true;
  bool isReadUnused = true;
  for (const DescribedThreadRace::Instance& instance : group.instances) {
    launches.insert(instance.launch);
    sameValue &= instance.race->sameValue;
    isReadUnused &= instance.race->isReadUnused;
  }
  finding.occurrences.count = launches.size();

  finding.summary =
      fmt::format("in {}, {}", briefName(program.kernelName(id)), summaryOf(race, fix.isAcrossTurns, sameValue));
  if (fix.isAcrossTurns && race.first.site.stack != race.second.site.stack) {
    const auto wordsOf = [&](const Site& site) {
      return fmt::format("{} at {}", nameOf(site.access), briefLine(site.source));
    };
    fix.missing +=
        fmt::format(": the {} is of one turn of the loop, and the {} of a later one",
                    wordsOf(finding.sites[fix.isReversed ? 1 : 0]), wordsOf(finding.sites[fix.isReversed ? 0 : 1]));
  }
  for (const ThreadAccess* access : {&race.first, &race.second}) {
    if (access->isMoved && !access->site.file.empty())
      fix.missing +=
          fmt::format(". The compiler gave the {} no line, so one nearby is shown", nameOf(accessOf(*access)));
  }
  // CUTLASS's own pipelines refill a tile that was read with no such fence.
  if (race.lacksProxyFence() && !race.first.writes) finding.certainty = Certainty::Possible;
  std::string allocation = race.shared ? "the block's shared memory" : allocationFor(program, race.bytes.begin, launch);
  finding.details = RaceDetails{
      {race.bytes, race.shared, std::move(allocation), std::move(fix.missing)}, sameValue, {}, isReadUnused};
  finding.fix = std::move(fix.words);
  finding.edits = std::move(fix.edits);
}

}  // namespace

std::vector<DescribedThreadRace> describeThreadRaces(const Program& program, const Observations& observed,
                                                     const std::function<bool(const ThreadRace&)>& counts,
                                                     const std::set<WorkKey>& preferred) {
  std::vector<DescribedThreadRace> groups = groupByLines(program, observed, preferred);
  std::erase_if(groups, [&](const DescribedThreadRace& group) {
    return std::ranges::none_of(group.instances, [&](const auto& instance) { return counts(*instance.race); });
  });
  KernelSource source;
  std::vector<RacesOfLines> races;
  std::set<WorkKey> shown;
  for (const DescribedThreadRace& group : groups) {
    const WorkKey launch = group.instances.front().launch;
    if (shown.insert(launch).second) source.addLandmarks(observed.at(launch).landmarks);
    races.emplace_back();
    for (const DescribedThreadRace::Instance& instance : group.instances) {
      if (instance.launch == launch) races.back().push_back(instance.race);
    }
  }
  std::vector<ThreadRaceFix> fixes = fixesOf(races, source);
  for (std::size_t i = 0; i < groups.size(); ++i) describeGroup(program, std::move(fixes[i]), groups[i]);
  return groups;
}

// The advice stays, and with it the order of the sites, which it speaks of. A flip has them the other way round.
void adoptThreads(Finding& finding, const Finding& seen) {
  auto* details = std::get_if<RaceDetails>(&finding.details);
  if (details == nullptr || finding.sites.size() != 2 || seen.sites.size() != 2) return;
  // The calls only part two sites of one line, and the saved state of an older campaign has none.
  const auto likeness = [](const Site& a, const Site& b) {
    return a.access != b.access || a.source != b.source ? 0 : a.gpuThread->stack == b.gpuThread->stack ? 2 : 1;
  };
  const bool isReversed = likeness(finding.sites[0], seen.sites[1]) + likeness(finding.sites[1], seen.sites[0]) >
                          likeness(finding.sites[0], seen.sites[0]) + likeness(finding.sites[1], seen.sites[1]);
  finding.sites = {seen.sites[isReversed ? 1 : 0], seen.sites[isReversed ? 0 : 1]};
  details->conflict.bytes = seen.conflict().bytes;
  details->conflict.inShared = seen.conflict().inShared;
  details->conflict.allocation = seen.conflict().allocation;
}

}  // namespace rewarp
