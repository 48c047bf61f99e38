#include "replayer/analysis/race_merging.h"

#include <algorithm>
#include <map>
#include <set>

#include "replayer/analysis/race_findings.h"
#include "replayer/analysis/race_fixes.h"
#include "replayer/analysis/shared_waits.h"
#include "replayer/analysis/sites.h"
#include "replayer/analysis/thread_race_merging.h"

namespace rewarp {
namespace {

// A dependent launch must wait before the line of its access, which only a run can name.
void addGridWait(Finding& finding, const OperationRace& race) {
  const Site& site = finding.sites.back();
  const std::set beforeWait = {Touch::EARLY_READ, Touch::EARLY_WRITE, Touch::EARLY_ATOMIC_READ,
                               Touch::EARLY_ATOMIC_WRITE};
  if (!beforeWait.contains(race.secondTouch) || site.work() != race.second || !site.gpuThread ||
      site.gpuThread->file.empty() || !finding.edits.empty())
    return;
  finding.fix += " at " + briefLine(site.source);
  finding.edits = {Edit::before(site.source, "cudaGridDependencySynchronize();")};
}

class RaceMerger {
 public:
  RaceMerger(const Program& program, const Footprints& seen, std::vector<Finding>& findings)
      : program_(program), seen_(seen), findings_(findings), paths_(program), keys_(program) {}

  void run(const std::vector<std::size_t>& taken) {
    for (const std::size_t index : taken) byKey_[findings_[index].key] = index;
    collectPairs();
    const std::vector<SharedWait> waits = shareWaits(program_, paths_, races_);
    std::map<std::size_t, std::set<std::size_t>> waitsOfFinding;
    for (std::size_t wait = 0; wait < waits.size(); ++wait) {
      for (const std::size_t race : waits[wait].orders) waitsOfFinding[owners_[race]].insert(wait);
    }
    std::vector<std::vector<std::size_t>> groups;
    for (std::size_t wait = 0; wait < waits.size(); ++wait) {
      std::vector<std::size_t> group;
      std::set<std::size_t> further;
      for (const std::size_t race : waits[wait].orders) {
        if (shown_.at(owners_[race]) != race) continue;
        group.push_back(owners_[race]);
        further.merge(waitsOfFinding[owners_[race]]);
      }
      if (group.empty()) continue;
      further.erase(wait);
      advise(group.front(), waits[wait].wait, further, waits);
      groups.push_back(std::move(group));
    }
    addGroupsBetweenThreads(taken, groups);
    merge(groups);
  }

 private:
  using Pair = std::array<VertexId, 2>;
  using Origin = std::pair<std::uint64_t, const CallPaths::Path*>;

  Origin originOfWork(VertexId id) { return {sites_.of(program_, id).hash, &paths_.of(id)}; }

  Pair pairShownBy(const Finding& finding) const {
    return intendedOrderOf(program_, {finding.sites[0].work(), finding.sites[1].work(), {}, {}, {}});
  }

  // Two sites may race in both directions, as in a loop. Each direction misses a wait of its own.
  std::size_t raceFor(std::size_t finding, const Pair& pair) {
    const bool isWrite = program_.vertex(pair[1]).isHostWrite();
    const VertexId waiter = isWrite ? callBeforeWrite(program_, pair[0], pair[1]) : pair[1];
    const bool isInGraph = program_.vertex(pair[0]).op == program_.vertex(pair[1]).op;
    const auto [entry, isNew] =
        raceByEnds_.try_emplace({finding, originOfWork(pair[0]), originOfWork(waiter), isInGraph}, races_.size());
    if (isNew) {
      races_.push_back({missingWaitOf(program_, paths_, pair[0], pair[1])});
      owners_.push_back(finding);
    }
    return entry->second;
  }

  void collectPairs() {
    const bool hasFlags =
        std::ranges::any_of(program_.graph().vertices(), [](const Vertex& vertex) { return vertex.work.isValues(); });
    forEachOperationRace(program_, seen_, [&](const OperationRace& race) {
      const Pair pair = intendedOrderOf(program_, race);
      const auto found = byKey_.find(keys_.of(pair[0], pair[1]));
      if (found == byKey_.end()) return;
      const std::size_t finding = found->second;
      if (race.early) return addGridWait(findings_[finding], race);
      if (!isCuredByWait(program_, pair[0], pair[1])) return;
      if (!shown_.contains(finding)) {
        const Pair shown = pairShownBy(findings_[finding]);
        shown_[finding] = raceFor(finding, shown);
        races_[shown_[finding]].pairs.push_back(shown);
      }
      // Flags in memory may order what no run has reversed.
      const bool mayBeOrdered = hasFlags || race.needsSymptom;
      const Pair& shown = races_[shown_[finding]].pairs.front();
      if (mayBeOrdered && originOfWork(pair[0]) != originOfWork(shown[0])) return;
      addPair(races_[raceFor(finding, pair)].pairs, pair);
    });
  }

  // Of the work on one stream that races with the same later work, the last stands for all.
  void addPair(std::vector<Pair>& pairs, const Pair& pair) const {
    const auto streamOf = [&](VertexId id) { return program_.vertex(id).op->get().getStream(); };
    if (pairs.size() > 1 && pairs.back()[1] == pair[1] && streamOf(pairs.back()[0]) == streamOf(pair[0]) &&
        program_.vertex(pair[0]).node == kNoNode) {
      pairs.back()[0] = std::max(pairs.back()[0], pair[0]);
    } else {
      pairs.push_back(pair);
    }
  }

  void advise(std::size_t index, const MissingWait& wait, const std::set<std::size_t>& further,
              const std::vector<SharedWait>& waits) {
    Finding& finding = findings_[index];
    RaceFix fix = fixOf(program_, paths_, wait);
    bool isWhole = !fix.edits.empty();
    for (const std::size_t other : further) {
      const RaceFix more = fixOf(program_, paths_, waits[other].wait);
      if (fix.words.ends_with(kBetweenProcesses) && more.words.ends_with(kBetweenProcesses))
        fix.words.resize(fix.words.size() - kBetweenProcesses.size());
      fix.words += ". Also " + more.words;
      fix.edits.insert(fix.edits.end(), more.edits.begin(), more.edits.end());
      isWhole &= !more.edits.empty();
    }
    if (reusesBlock(program_, paths_, seen_, races_[shown_.at(index)].wait, finding.conflict().bytes))
      fix.words += ". If a caching allocator handed the bytes out again, tell it of the first stream (record_stream)";
    finding.fix = std::move(fix.words);
    finding.edits = isWhole ? std::move(fix.edits) : std::vector<Edit>();
  }

  // The recorded order of the threads has none of these races, so they are known by their fix alone.
  void addGroupsBetweenThreads(const std::vector<std::size_t>& taken,
                               std::vector<std::vector<std::size_t>>& groups) const {
    const std::size_t first = groups.size();
    for (const std::size_t index : taken) {
      if (shown_.contains(index) || findings_[index].edits.empty()) continue;
      const auto same = std::find_if(groups.begin() + first, groups.end(), [&](const auto& group) {
        return findings_[group.front()].edits == findings_[index].edits;
      });
      (same != groups.end() ? *same : groups.emplace_back()).push_back(index);
    }
  }

  // A merged finding takes the place of the first of its group.
  void merge(const std::vector<std::vector<std::size_t>>& groups) {
    std::vector<bool> isGone(findings_.size());
    for (const std::vector<std::size_t>& group : groups) {
      Finding lead = std::move(findings_[group.front()]);
      for (const std::size_t index : group) {
        if (index != group.front()) absorbRace(lead, std::move(findings_[index]));
        isGone[index] = true;
      }
      const std::size_t place = std::ranges::min(group);
      findings_[place] = std::move(lead);
      isGone[place] = false;
    }
    std::vector<Finding> kept;
    for (std::size_t index = 0; index < findings_.size(); ++index) {
      if (!isGone[index]) kept.push_back(std::move(findings_[index]));
    }
    findings_ = std::move(kept);
  }

  const Program& program_;
  const Footprints& seen_;
  std::vector<Finding>& findings_;
  CallPaths paths_;
  RaceKeys keys_;
  SiteKeys sites_;
  std::unordered_map<std::string, std::size_t> byKey_;
  std::vector<UnorderedPairs> races_;
  std::vector<std::size_t> owners_;           // the finding of each of those
  std::map<std::size_t, std::size_t> shown_;  // by finding: the one that has the pair of its sites
  std::map<std::tuple<std::size_t, Origin, Origin, bool>, std::size_t> raceByEnds_;
};

}  // namespace

void absorbRace(Finding& lead, Finding other) {
  std::get<RaceDetails>(lead.details).merged.push_back({other.sites, other.certainty, other.occurrences.count});
  if (lead.certainty == Certainty::Confirmed || other.certainty != Certainty::Confirmed) return;
  lead.certainty = other.certainty;
  lead.reproducer = std::move(other.reproducer);
  lead.occurrences.firstRun = other.occurrences.firstRun;
  lead.occurrences.repeated = other.occurrences.repeated;
  lead.occurrences.tries = other.occurrences.tries;
}

void mergeRaces(const Program& program, const Footprints& seen, std::vector<Finding>& findings,
                const std::function<bool(const Finding&)>& isLeftAlone) {
  std::vector<std::size_t> taken;
  for (std::size_t index = 0; index < findings.size(); ++index) {
    const Finding& finding = findings[index];
    const bool isBetweenOperations = finding.kind() == FindingKind::Race && finding.sites.size() == 2 &&
                                     finding.sites[0].work() != finding.sites[1].work();
    const bool lacksWait = isBetweenOperations && finding.conflict().missing != kMissingFence;
    if (lacksWait && !(isLeftAlone && isLeftAlone(finding))) taken.push_back(index);
  }
  if (!taken.empty()) RaceMerger(program, seen, findings).run(taken);
  mergeThreadRaces(findings, isLeftAlone);
}

}  // namespace rewarp
