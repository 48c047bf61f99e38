// Which change cures a race inside a kernel.
//
// The order in which a run happened to make two racing accesses says nothing of the order that was meant. The last
// barrier does: both threads have come from it, so whichever access follows it first in the source was meant to be
// first. If the barrier stands between the two, that is the lower one, and the upper is of the next turn of a loop.
#include "replayer/analysis/thread_race_fixes.h"

#include <fmt/format.h>

#include <algorithm>

#include "replayer/analysis/async_fixes.h"
#include "replayer/analysis/barrier_plan.h"
#include "replayer/analysis/call_paths.h"
#include "replayer/analysis/flag_fixes.h"

namespace rewarp {
namespace {

// A store that the compiler has moved comes after the line that it is shown at, and such a load before it.
int offsetFromLine(const ThreadAccess& access) { return !access.isMoved ? 0 : access.writes ? 1 : -1; }

bool comesBefore(const DeviceStack& a, int offsetOfA, const DeviceStack& b, int offsetOfB) {
  return standsBefore(a, b) || (!standsBefore(b, a) && offsetOfA < offsetOfB);
}

std::size_t innermostBodyOf(const KernelSource::Route& route) {
  std::size_t index = route.size() - 1;
  while (index > 0 && route[index].statement->kind != SourceOutline::Statement::Kind::Body) --index;
  return index;
}

// A race's accesses as they stand in the source.
struct AccessesInSource {
  explicit AccessesInSource(const ThreadRace& race)
      : isReversed(comesBefore(race.second.site.stack, offsetFromLine(race.second), race.first.site.stack,
                               offsetFromLine(race.first))),
        upper(isReversed ? race.second : race.first),
        lower(isReversed ? race.first : race.second),
        isAroundBarrier(!race.lastBarrier.empty() &&
                        comesBefore(upper.site.stack, offsetFromLine(upper), race.lastBarrier, 0) &&
                        comesBefore(race.lastBarrier, 0, lower.site.stack, offsetFromLine(lower))) {}

  bool isReversed;
  const ThreadAccess& upper;
  const ThreadAccess& lower;
  bool isAroundBarrier;
};

// Such as " at a.cu:3 and a.cu:5", in the function where the two stacks part. Empty without lines.
std::string atLinesOf(const ThreadAccess& a, const ThreadAccess& b) {
  const DeviceStack ofA = ownFramesOf(a.site.stack);
  const DeviceStack ofB = ownFramesOf(b.site.stack);
  const auto lineOf = [](const DeviceFrame& frame) { return briefLine({frame.file, frame.line}); };
  const auto [inA, inB] = std::ranges::mismatch(ofA, ofB, {}, lineOf, lineOf);
  if (inA != ofA.end() && inB != ofB.end()) return fmt::format(" at {} and {}", lineOf(*inA), lineOf(*inB));
  return a.site.stack.empty() ? "" : " at " + briefLine(ownLineOf(a.site.stack));
}

// Many threads make that one store to the same bytes.
bool racesWithItself(const ThreadRace& race) {
  return race.first.writes && race.second.writes && race.first.instruction == race.second.instruction;
}

// Volatile data that the second thread reads behind another word, which is its flag.
bool handsOverData(const ThreadRace& race) {
  return race.first.writes && !race.second.writes && race.second.use == StrongUse::Read && !race.flagRead.empty() &&
         race.flagRead != race.second.site.stack && race.level == Level::Blocks;
}

// A cp.async of the next turn overwrites a tile that another warp has yet to read. No wait for the copy helps.
bool refillsTooEarly(const ThreadRace& race) {
  const AccessesInSource accesses(race);
  return race.first.agent == Agent::SmallCopy && !race.second.isAsync() && race.level == Level::Warps &&
         accesses.isAroundBarrier && !accesses.isReversed;
}

class ThreadRaceAdviser {
 public:
  ThreadRaceAdviser(std::span<const RacesOfLines> races, KernelSource& source) : races_(races), source_(source) {
    for (const RacesOfLines& ofLines : races) {
      for (const ThreadRace* race : ofLines) {
        if (racesWithItself(*race)) sharedStores_.push_back(race);
      }
    }
  }

  std::vector<ThreadRaceFix> advise() {
    std::vector<ThreadRaceFix> fixes;
    fixes.reserve(races_.size());
    for (std::size_t index = 0; index < races_.size(); ++index) fixes.push_back(adviseOn(index));
    plan_.choose();
    for (std::size_t index = 0; index < races_.size(); ++index) putIntoWords(plan_.barriersOf(index), fixes[index]);
    return fixes;
  }

 private:
  using Route = KernelSource::Route;
  using Places = std::vector<KernelSource::Place>;

  ThreadRaceFix adviseOn(std::size_t index) {
    const ThreadRace& race = *races_[index].front();
    const std::optional<ThreadRaceFix> ofPipeline = refillsTooEarly(race) ? std::nullopt : fixOfPipeline(race);
    if (ofPipeline) return *ofPipeline;
    const bool isOrderOfAtomics = race.first.atomic && race.second.atomic && !race.narrowScope && !handsOverData(race);
    const std::optional<ThreadRaceFix> ofFlag = isOrderOfAtomics ? std::nullopt : fixOfHandOver(race, source_);
    if (ofFlag && (race.level == Level::Blocks || race.lacksAcquire)) return *ofFlag;
    if (const ThreadRace* store = sharedStoreOf(race)) return fixOfSharedStore(*store);
    if (race.level == Level::Blocks) return fixBetweenBlocks(race);
    ThreadRaceFix fix = fixByBarrier(race);
    bool isPlaced = false;
    for (const ThreadRace* each : races_[index]) {
      if (each->level == race.level) isPlaced |= requireBarriers(index, *each, fix);
    }
    return !isPlaced && ofFlag ? *ofFlag : fix;
  }

  // No barrier helps a store that many threads make to one word, nor the read of an update that ends in it.
  const ThreadRace* sharedStoreOf(const ThreadRace& race) const {
    const AccessesInSource accesses(race);
    const auto isAt = [](const ThreadAccess& a, const ThreadAccess& b) {
      return a.site.stack.empty() ? a.instruction == b.instruction
                                  : ownFramesOf(a.site.stack) == ownFramesOf(b.site.stack);
    };
    const bool isOneStatement = isAt(accesses.upper, accesses.lower);
    const auto found = std::ranges::find_if(sharedStores_, [&](const ThreadRace* store) {
      if (!isAt(store->first, accesses.lower) || store->level > race.level) return false;
      return isOneStatement || (!accesses.upper.writes && !accesses.isAroundBarrier && !store->sameValue);
    });
    return found == sharedStores_.end() ? nullptr : *found;
  }

  static ThreadRaceFix fixOfSharedStore(const ThreadRace& store) {
    return {"several threads make that store to the same bytes, and a barrier cannot order them",
            fmt::format(
                "let one thread make the store{}, or give each a place of its own; or use atomics to update the word",
                atLinesOf(store.first, store.second))};
  }

  static ThreadRaceFix fixBetweenBlocks(const ThreadRace& race) {
    const AccessesInSource accesses(race);
    const std::string lines = atLinesOf(accesses.upper, accesses.lower);
    if (race.shared)
      return {"no barrier of the cluster lies between the two blocks' accesses",
              fmt::format("put cluster.sync() between the accesses{}", lines)};
    return {"no release by the first block reaches the second, and __syncthreads() does not order blocks",
            fmt::format("end the kernel between the accesses{}, or call grid.sync() there; or use atomics; or put "
                        "__threadfence() before setting a flag, and after seeing it",
                        lines)};
  }

  // What can be said without the source.
  static ThreadRaceFix fixByBarrier(const ThreadRace& race) {
    const AccessesInSource accesses(race);
    const bool ofLanes = race.level == Level::Lanes;
    const std::string barrier = BarrierPlan::Barrier{{}, race.level}.code();
    ThreadRaceFix fix{ofLanes ? "nothing synchronises the two lanes, and those of a warp need not move together"
                              : "no barrier lies between the two warps' accesses",
                      {}};
    fix.isAcrossTurns = accesses.isAroundBarrier;
    fix.isReversed = accesses.isReversed != accesses.isAroundBarrier;
    const bool isOneStatement =
        !accesses.upper.site.stack.empty() && accesses.upper.site.stack == accesses.lower.site.stack;
    const std::string lines = atLinesOf(accesses.upper, accesses.lower);
    const char* const group = ofLanes ? "warp" : "block";
    if (fix.isAcrossTurns) {
      fix.words = fmt::format("put {} at the end of each turn of the loop around the accesses{}", barrier, lines);
    } else if (isOneStatement && accesses.upper.writes != accesses.lower.writes) {
      fix.words =
          fmt::format("split the statement{}: read into a variable, call {} in the whole {}, write, and call it again",
                      lines, barrier, group);
    } else {
      fix.words = fmt::format("put {} between the accesses{}, where the whole {} reaches it", barrier, lines, group);
    }
    return fix;
  }

  // Places in the inner loops around either access come last. One of those may also do for that loop's own races.
  void addInnerPlaces(const Route& from, const Route& to, std::size_t index, Level level, Places& places) {
    if (places.empty()) return;
    const auto add = [&](const Route& route, auto placesOf) {
      if (index >= route.size() || route[index].statement->kind == SourceOutline::Statement::Kind::Body) return;
      std::ranges::copy((source_.*placesOf)(route, index, level), std::back_inserter(places));
    };
    add(from, &KernelSource::placesBehind);
    add(to, &KernelSource::placesAhead);
  }

  Places placesWithinTurn(const AccessesInSource& accesses, const Route& upper, const Route& lower, Level level) {
    Places places = source_.placesBetween(upper, lower, level);
    const std::size_t shared = KernelSource::sharedLength(upper, lower);
    const bool isOneStatement = !upper.empty() && upper == lower;
    if (!accesses.lower.isMoved) {
      if (accesses.upper.isMoved && isOneStatement) return source_.placesWithin(lower, lower.size() - 2, level);
      // A moved store may stand anywhere below its line, even inside a loop, so the last place is the surest.
      if (accesses.upper.isMoved && accesses.upper.writes && !places.empty())
        return source_.placesAhead(lower, shared - 1, level);
      if (!accesses.upper.isMoved) addInnerPlaces(upper, lower, shared, level, places);
      return places;
    }
    // A moved load may stand well above its line, so the first place is the surest. A moved store stands below it.
    std::ranges::reverse(places);
    if (accesses.lower.writes && !lower.empty()) {
      // Its line may be that of a `return`, so the callers are asked too.
      for (Route route = lower; !route.empty(); route.resize(innermostBodyOf(route))) {
        const Places behind = source_.placesBehind(route, innermostBodyOf(route), level);
        if (behind.empty()) continue;
        places.push_back(behind.front());
        break;
      }
    }
    addInnerPlaces(upper, {}, shared, level, places);
    return places;
  }

  // False if the source has no place for one.
  bool requireBarriers(std::size_t index, const ThreadRace& race, ThreadRaceFix& fix) {
    const AccessesInSource accesses(race);
    const Route upper = source_.routeTo(accesses.upper.site.stack);
    const Route lower = source_.routeTo(accesses.lower.site.stack);
    const std::optional<std::size_t> loop = source_.loopAround(upper, lower, race.level);
    // A store that is shown at a barrier follows it, perhaps at the top of the next turn.
    const bool followsBarrier =
        accesses.lower.isMoved && accesses.lower.writes &&
        std::ranges::count(source_.landmarks(), accesses.lower.site.stack, &Landmark::stack) > 0;
    const bool isAroundBarrier = accesses.isAroundBarrier || (loop && followsBarrier);
    const Places within = isAroundBarrier ? Places() : placesWithinTurn(accesses, upper, lower, race.level);
    Places across;
    // In a loop that has no barrier at all, any turn may meet any other.
    if (loop && (isAroundBarrier || !source_.holdsBarrier(upper, *loop, race.level))) {
      across = source_.placesAcrossTurns(lower, upper, *loop);
      // Only the ends of a turn are sure to lie between the two.
      if (accesses.upper.isMoved && !accesses.upper.writes)
        std::ranges::stable_partition(across, &KernelSource::Place::isAfter);
      addInnerPlaces(lower, accesses.upper.isMoved ? Route() : upper, *loop + 2, race.level, across);
      if (followsBarrier && !across.empty()) across.resize(1);
    } else if (isAroundBarrier && !upper.empty()) {
      // One line calls the function twice, or the loop is a macro's.
      across = source_.placesWithin(upper, std::max<std::size_t>(KernelSource::sharedLength(upper, lower), 1) - 1,
                                    race.level);
    }
    if (&race == races_[index].front() && within.empty() && !across.empty()) {
      fix.isAcrossTurns = true;
      fix.isReversed = !accesses.isReversed;
    }
    if (!within.empty()) plan_.require(index, race.level, within, accesses.lower.isMoved);
    if (!across.empty()) plan_.require(index, race.level, across, accesses.upper.isMoved);
    return !within.empty() || !across.empty();
  }

  static void putIntoWords(const std::vector<BarrierPlan::Barrier>& barriers, ThreadRaceFix& fix) {
    for (const BarrierPlan::Barrier& barrier : barriers) {
      fix.words = fmt::format("{} {} {}", &barrier == barriers.data() ? "put" : fix.words + ", and", barrier.code(),
                              barrier.place.describe());
      if (const std::optional<Edit> edit = barrier.place.edit(barrier.code() + ";")) fix.edits.push_back(*edit);
    }
    if (fix.edits.size() < barriers.size()) fix.edits.clear();
  }

  std::span<const RacesOfLines> races_;
  KernelSource& source_;
  RacesOfLines sharedStores_;
  BarrierPlan plan_;
};

}  // namespace

std::vector<ThreadRaceFix> fixesOf(std::span<const RacesOfLines> races, KernelSource& source) {
  return ThreadRaceAdviser(races, source).advise();
}

}  // namespace rewarp
