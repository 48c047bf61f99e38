// The race detector's slowest path: what it says of a race that it has found.
#include "format/base/hash.h"
#include "format/model/thresholds.h"
#include "replayer/simulator/checks/race_detector.h"
#include "replayer/simulator/machine/device_stack.h"

namespace rewarp::cpu {
namespace {

// The toolkit's function picks a bulk copy by itself, and asks its caller for no proxy fence.
bool isInMemcpyAsync(const DeviceStack& stack) {
  return std::ranges::any_of(stack, [](const DeviceFrame& frame) {
    return frame.function.starts_with("cuda::") && frame.function.find("memcpy_async") != std::string::npos;
  });
}

}  // namespace

ThreadAccess RaceDetector::describe(const PastAccess& access) const {
  const std::vector<std::uint32_t> calls = sites_.callsOf(access.site);
  const std::uint32_t own = launch_.kernel->ownAmong(calls);
  return {threadSiteAt(launch_, access.block, access.thread, calls),
          access.block,
          static_cast<std::uint32_t>(access.thread),
          static_cast<std::uint32_t>(access.instruction),
          access.writes,
          access.strong,
          access.agent,
          useOf(access),
          launch_.kernel->lacksLine(own)};
}

// Equal for the copies of an unrolled loop, and for all that one call of the toolkit's headers does.
std::uint64_t RaceDetector::ownLinesOf(std::uint32_t site) const {
  const Kernel& kernel = *launch_.kernel;
  std::uint64_t lines = 0;
  if (site == CallSites::kNone) return lines;
  for (const std::uint32_t call : sites_.callsOf(site)) {
    for (std::uint32_t id = kernel.shownLocationOfCode[call]; id != 0; id = kernel.locations[id].inlinedAt) {
      const Kernel::Location& at = kernel.locations[id];
      if (at.isOwn) lines = drawFrom(lines, at.line, hash64(bytesOfText(at.file)));
    }
  }
  return lines == 0 ? site : lines;
}

// Another thread of the block may have seen the flag for all of them.
void RaceDetector::describeFlag(const Warp& warp, const PastAccess& past, unsigned lane, ThreadRace& race) {
  const Warp* reader = &warp;
  race.lacksAcquire = causality.wouldPrecedeAfterFence(past, warp, lane);
  for (const Warp& other : warp.block.warps) {
    if (race.level != Level::Blocks || race.lacksAcquire || race.knownToBlock) break;
    for (unsigned each = 0; each < kLanes; ++each) {
      race.lacksAcquire |= causality.wouldPrecedeAfterFence(past, other, each);
      race.knownToBlock |= causality.precedes(past, race.shared, other, each);
    }
    if (race.lacksAcquire || race.knownToBlock || history_.trailOf(*reader).flagRead == CallSites::kNone)
      reader = &other;
  }
  const SyncHistory::Trail trail = history_.trailOf(*reader);
  if (trail.flagRead == CallSites::kNone) return;
  const SyncHistory::FlagWrite write = history_.flagWriteSeenAt(trail.flagRead);
  race.flagRead = history_.stackAt(trail.flagRead);
  race.flagWrite = history_.stackAt(write.site);
  race.flagAcquired = trail.acquired;
  race.flagReleased = write.releases;
  race.firstSetsFlag = write.thread == past.thread;
}

bool RaceDetector::admitRace(const PastAccess& past, const PastAccess& now, std::uint32_t barrier, bool sameValue,
                             Gap gap) {
  const Level level = levelOf(past, now);
  const auto [one, other] =
      std::minmax<std::uint32_t>({static_cast<std::uint32_t>(past.site), static_cast<std::uint32_t>(now.site)});
  const auto key = std::tuple(one, other, level, barrier, sameValue, gap);
  if (examined_.contains(key)) return false;
  if (examined_.size() < kMostExamined) examined_.insert(key);

  // A few pairs stand for all of the same lines, so that an unrolled loop does not crowd out another race.
  const auto sideOf = [&](const PastAccess& side) {
    return drawFrom(ownLinesOf(side.site), static_cast<bool>(side.writes), static_cast<unsigned>(useOf(side)));
  };
  const std::uint64_t lines =
      drawFrom(sideOf(past) + sideOf(now), static_cast<unsigned>(level), ownLinesOf(barrier), sameValue, gap);
  const auto known = pairsOfLines_.find(lines);
  const bool isNew = known == pairsOfLines_.end();
  if (seen_.threadRaces.size() >= thresholds::kMostRacesOfLaunch) {
    seen_.incomplete |= isNew;
    return false;
  }
  if (!isNew &&
      (known->second == thresholds::kPairsOfRace || seen_.threadRaces.size() >= thresholds::kMostRacesOfLaunch / 2))
    return false;
  ++pairsOfLines_[lines];
  return true;
}

RaceDetector::Gap RaceDetector::gapBetween(const Check& check, const PastAccess& past, Relation relation) {
  const unsigned lane = check.now.thread % kLanes;
  if (relation == Relation::Unfenced)
    return check.access.ordering.proxy == Proxy::TensorMap ? Gap::TensorMapProxy : Gap::AsyncProxy;
  if (past.agent == Agent::GroupCopy && causality.hasReadSource(past, check.warp, lane)) return Gap::ReadsAwaited;
  return causality.precedesIn(Causality::View::Executed, past, check.warp, lane) ? Gap::WeakBarrier : Gap::Plain;
}

[[gnu::cold]] void RaceDetector::report(const Check& check, const PastAccess& past, std::uint64_t word,
                                        Relation relation) {
  const PastAccess& now = check.now;
  const Access& access = check.access;
  const Level level = levelOf(past, now);
  const unsigned common = past.bytes & now.bytes;
  Range bytes = Range::sized(word + std::countr_zero(common), std::popcount(common));
  const std::uint64_t offset = bytes.begin - access.place;
  // Memory does not show what a late copy will write.
  const bool areValuesKnown = past.writes && access.stored != nullptr && !check.warp.grid.asyncWork.delays(past.agent);
  const bool sameValue =
      areValuesKnown && std::memcmp(access.bytes + offset, access.stored + offset, bytes.size()) == 0;
  // CUDA defines what the lanes of one store do to one address. CUTLASS lets all lanes issue one tensor copy.
  const bool mayBeOneCopy = past.agent != Agent::Thread && past.writes && now.writes && !areValuesKnown;
  if ((sameValue || mayBeOneCopy) && level == Level::Lanes && past.instruction == now.instruction) return;

  const SyncHistory::Trail& trail = history_.trailOf(check.warp);
  const bool isIssuedBeforeBarrier = past.agent != Agent::Thread && past.time < check.warp.block.settledAt;
  const std::uint32_t barrier = level == Level::Blocks || isIssuedBeforeBarrier ? CallSites::kNone
                                : level == Level::Warps                         ? trail.blockBarrier
                                                                                : trail.barrier;
  const Gap gap = gapBetween(check, past, relation);
  idleReaders_.noteRace(past, now);
  if (!admitRace(past, now, barrier, sameValue, gap)) return;

  const bool shared = word >= kSharedPlaces;
  if (shared)
    bytes = Range::sized(
        bytes.begin % kPlacesOfBlock - std::min<std::uint64_t>(word % kPlacesOfBlock, kReservedSharedBytes),
        bytes.size());
  ThreadRace race{describe(past), describe(now), level, shared, bytes, sameValue};
  if (relation == Relation::Unfenced && isInMemcpyAsync(race.second.site.stack)) return;
  race.narrowScope = narrowScope_;
  race.lastBarrier = history_.stackAt(barrier);
  race.gap = gap;
  describeFlag(check.warp, past, now.thread % kLanes, race);
  idleReaders_.noteReport(past, now, seen_.threadRaces.size());
  seen_.threadRaces.push_back(std::move(race));
  history_.showLandmarks();
}

void RaceDetector::beforeInstruction(Warp& warp, const Instruction& instruction, Mask lanes) {
  const std::optional<PastAccess> product =
      accumulators.before(warp, instruction, launch_.kernel->flowOfCode[indexOf(instruction)].role, lanes);
  if (!product || !watch_.threadRaces) return;
  const PastAccess now = accessBy(warp, firstLane(lanes), instruction, false, Ordering());
  PastAccess own = *product;
  own.thread = now.thread;
  if (!admitRace(own, now, CallSites::kNone, false, Gap::Accumulators)) return;
  ThreadRace race{describe(own), describe(now), Level::Lanes, false, {}};
  race.gap = Gap::Accumulators;
  seen_.threadRaces.push_back(std::move(race));
}

}  // namespace rewarp::cpu
