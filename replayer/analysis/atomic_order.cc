#include "replayer/analysis/atomic_order.h"

#include <fmt/core.h>

#include <algorithm>

#include "format/model/names.h"
#include "replayer/analysis/call_paths.h"

namespace rewarp {
namespace {

// The thread acts on what its atomic returns, and that follows from the order.
bool tellsOrder(const ThreadAccess& access) {
  return access.use == StrongUse::Ticket || access.use == StrongUse::Claim || access.use == StrongUse::Bound;
}

const ThreadAccess& tellerOf(const ThreadRace& race) { return tellsOrder(race.first) ? race.first : race.second; }

// The pairs in which threads take turns, tickets first. None if any other order in the launch may matter.
std::vector<const ThreadRace*> turnTakingIn(const Observation& observation) {
  std::vector<const ThreadRace*> turns;
  if (observation.incomplete) return turns;
  for (const ThreadRace& race : observation.threadRaces) {
    // A race on one value is a finding of its own, and changes no output.
    if (race.sameValue && !(race.first.atomic && race.second.atomic)) continue;
    if (isSuspectOrder(race, observation)) return {};
    if (tellsOrder(tellerOf(race))) turns.push_back(&race);
  }
  std::ranges::stable_sort(turns, {}, [](const ThreadRace* race) { return tellerOf(*race).use; });
  return turns;
}

std::vector<WorkKey> worksOrderedBy(const Rule& rule) {
  if (rule.kind == Rule::Kind::Before) return {rule.work, rule.other};
  if (rule.movesKernelThreads() || rule.kind == Rule::Kind::Overlap) return {rule.work};
  return {};
}

}  // namespace

// Many threads may raise one flag. But if threads also look at it, two may have taken it for theirs.
bool isSuspectOrder(const ThreadRace& race, const Observation& observation) {
  if (!race.first.atomic || !race.second.atomic) return true;
  if (!isOrderSuspect(race.first.use, race.second.use)) return false;
  const bool raisesFlag = race.sameValue || (race.first.instruction == race.second.instruction &&
                                             race.first.use == StrongUse::StoreConstant);
  return !raisesFlag || std::ranges::any_of(observation.threadRaces, [&](const ThreadRace& other) {
    const bool firstLooks = other.first.use <= StrongUse::Wait;
    const bool secondLooks = other.second.use <= StrongUse::Wait;
    return firstLooks != secondLooks && (firstLooks ? other.second : other.first).instruction == race.first.instruction;
  });
}

WatchList watchOfAtomics(const Program& program, const std::vector<Rule>& rules) {
  WatchList list;
  for (const Rule& rule : rules) {
    for (const WorkKey work : worksOrderedBy(rule)) {
      const std::optional<VertexId> id = program.find(work);
      if (id && program.vertex(*id).work.isLaunch()) list.instead[work] = {.threadRaces = true, .atomicsToo = true};
    }
  }
  return list;
}

std::vector<std::string> notesOnAtomicOrder(const Program& program, const std::vector<Rule>& rules,
                                            const Observations& seen) {
  std::vector<std::string> notes;
  for (const Rule& rule : rules) {
    std::vector<std::vector<const ThreadRace*>> turns;
    std::string kernels;
    for (const WorkKey work : worksOrderedBy(rule)) {
      const auto found = seen.find(work);
      if (found == seen.end()) return {};
      turns.push_back(turnTakingIn(found->second));
      // Launches take turns with each other only through global memory.
      std::erase_if(turns.back(), [&](const ThreadRace* race) { return race->shared && !rule.movesKernelThreads(); });
      const std::string kernel = briefName(program.kernelName(program.find(work).value_or(0)));
      if (kernel != kernels) kernels += (kernels.empty() ? "" : " and ") + kernel;
    }
    if (turns.empty()) return {};
    const auto inBoth = std::ranges::find_if(turns.front(), [&](const ThreadRace* race) {
      return std::ranges::count(turns.back(), race->bytes, &ThreadRace::bytes) > 0;
    });
    if (inBoth == turns.front().end()) return {};
    const ThreadSite& site = tellerOf(**inBoth).site;
    notes.push_back(fmt::format(
        "outputs follow the order of the integer atomics of {}{}, as when threads append to a list. No race shows, so "
        "this is no finding; --atomic-order makes it one",
        kernels, site.file.empty() ? "" : " at " + briefLine({site.file, site.line})));
  }
  return notes;
}

}  // namespace rewarp
