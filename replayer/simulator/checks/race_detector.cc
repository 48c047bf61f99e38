#include "replayer/simulator/checks/race_detector.h"

#include "format/model/thresholds.h"

namespace rewarp::cpu {
namespace {

constexpr std::uint64_t kBytesOfFlag = 512;  // with its share of the trees

Range sharedPlacesOf(const Block& block) {
  return Range::sized(RaceDetector::placeInShared(block, 0), block.shared.size());
}

}  // namespace

RaceDetector::RaceDetector(const Launch& launch, Watch watch, Observation& seen, std::uint64_t shadowBytes)
    : causality(launch),
      launch_(launch),
      watch_(std::move(watch)),
      seen_(seen),
      shadowBytes_(shadowBytes),
      shadow_(shadowBytes) {}

void RaceDetector::startBlock(const Block& block) { causality.startBlock(block); }

void RaceDetector::endBlock(const Block& block) {
  shadow_.forget(sharedPlacesOf(block));
  causality.forget(sharedPlacesOf(block));
  seen_.incomplete |= shadow_.reachedBound();
}

void RaceDetector::arriveAtBarrier(const Warp& warp, std::uint32_t barrier) { causality.arrive(warp, barrier); }

void RaceDetector::releaseBarrier(Block& block, std::uint32_t barrier, Mask waiting) {
  causality.release(block, barrier, waiting);
}

void RaceDetector::releaseCluster(const Cluster& cluster) { causality.releaseCluster(cluster); }

void RaceDetector::converge(const Warp& warp, Mask lanes) { causality.converge(warp, lanes); }

Causality& RaceDetector::at(const Instruction& instruction) {
  if (std::exchange(lastSyncSite_, &instruction) != &instruction) seen_.syncSites.insert(indexOf(instruction));
  narrowScope_ |= instruction.ordering.strong && instruction.ordering.scope != Scope::Device;
  return causality;
}

// By line, since the compiler may copy a barrier into both arms of a branch.
void RaceDetector::compareBarrierSites(const Warp& warp, std::uint32_t barrier, const Instruction& instruction) {
  if (!watch_.threadRaces || !seen_.splitBarrier.empty()) return;
  const Warp* other = warp.block.firstAt(barrier);
  if (other == nullptr || other->barrierSite() == warp.ownSite(instruction)) return;
  const Kernel::Location& here = launch_.kernel->sourceOf(warp.ownSite(instruction));
  const Kernel::Location& there = launch_.kernel->sourceOf(other->barrierSite());
  if (!here.isOwn || !there.isOwn || here.line == 0 || there.line == 0 ||
      (here.line == there.line && here.file == there.file))
    return;
  seen_.splitBarrier = {other->site(), warp.site(firstLane(warp.alive), instruction)};
}

void RaceDetector::noteFootprint(const Warp& warp, unsigned lane, Ordering ordering, const Access& access) {
  const Range range = Range::sized(access.place, access.size);
  const auto note = [&](Touch read, Touch write) { seen_.footprint[access.writes ? write : read].add(range); };
  const bool isEarly = launch_.dependent && !causality.followsPrimary(warp, lane);
  const bool isLateRead = !access.writes && warp.block.triggered;
  if (ordering.strong && ordering.scope == Scope::Device) {
    note(Touch::ATOMIC_READ, Touch::ATOMIC_WRITE);
    if (isEarly) note(Touch::EARLY_ATOMIC_READ, Touch::EARLY_ATOMIC_WRITE);
    if (isLateRead) seen_.footprint[Touch::LATE_ATOMIC_READ].add(range);
  } else {
    note(Touch::READ, Touch::WRITE);
    if (isEarly) note(Touch::EARLY_READ, Touch::EARLY_WRITE);
    if (isLateRead) seen_.footprint[Touch::LATE_READ].add(range);
  }
}

void RaceDetector::noteFirstAccesses(const Warp& warp, unsigned lane, const Instruction& instruction,
                                     const Access& access) {
  for (const std::uint64_t address : watch_.addresses) {
    const auto isSame = [&](const FirstAccess& seen) {
      return seen.address == address && seen.writes == access.writes;
    };
    if (address - access.place >= access.size || std::ranges::any_of(seen_.firstAccesses, isSame)) continue;
    seen_.firstAccesses.push_back({address, access.writes, warp.site(lane, instruction)});
  }
}

void RaceDetector::access(const Warp& warp, unsigned lane, const Instruction& instruction, const Access& given) {
  Access access = given;
  access.place = warp.grid.machine.aliases.canonical(given.place);
  const Ordering ordering = instruction.ordering;
  const bool reads = !access.writes || ordering.updates;
  if (ordering.strong && reads && !ordering.blind) at(instruction).observe(warp, lane, access.place, ordering);
  if (access.place < kSharedPlaces) {
    if (watch_.footprint != Watch::Grain::None) noteFootprint(warp, lane, ordering, given);
    noteFirstAccesses(warp, lane, instruction, given);
  }
  if (watch_.threadRaces) {
    PastAccess now{causality.now(),
                   indexOf(instruction),
                   access.writes,
                   ordering.strong,
                   ordering.scope,
                   ordering.agent,
                   warp.block.number,
                   warp.index * kLanes + lane,
                   0,
                   warp.ownSite(instruction)};
    const Range range = Range::sized(access.place, access.size);
    for (auto word = roundDown(range.begin, kWordBytes); word < range.end; word += kWordBytes) {
      const Range part = range.clippedTo(Range::sized(word, kWordBytes));
      now.bytes = ((1U << part.size()) - 1) << (part.begin - word);
      check(warp, lane, now, reads, word, access);
    }
  }
  if (!ordering.strong || !access.writes) return;
  at(instruction).publish(warp, lane, access.place, ordering);
  if (causality.flagCount() * kBytesOfFlag <= shadowBytes_) return;
  // Accesses that these flags ordered would now look like races, so they are forgotten too.
  causality.forget({0, UINT64_MAX});
  shadow_ = Shadow(shadowBytes_);
  seen_.incomplete = true;
}

[[gnu::always_inline]] inline void RaceDetector::check(const Warp& warp, unsigned lane, PastAccess now, bool reads,
                                                       std::uint64_t word, const Access& access) {
  const std::uint64_t settled = warp.block.settledAt;
  ShadowPage& page = shadow_.pageAt(word);
  Cell& cell = shadow_.cellAt(page, word);
  for (PastAccess& past : cell) {
    if ((past.bytes & now.bytes) == 0 || (!past.writes && !now.writes)) continue;
    const bool ordered = (past.block == now.block && past.agent == Agent::Thread && past.time < settled) ||
                         causality.precedes(past, warp, lane);
    const bool atomic = past.strong && now.strong && !watch_.atomicsToo &&
                        causality.scopeAround(past.block, now.block) <= std::min<Scope>(past.scope, now.scope);
    if (!ordered && !atomic) report(warp, past, now, word, access);
    // Whatever follows a strong read also follows the strong write that it observed.
    const bool observed = atomic && reads && past.writes;
    if (observed || (ordered && now.writes && (past.strong || !now.strong))) past.bytes &= ~now.bytes;
  }
  cell[leastUseful(cell, now, settled)] = now;
  page.noteInCell(word, now);
}

ThreadAccess RaceDetector::describe(const PastAccess& access) const {
  const Kernel::Location& location = launch_.kernel->sourceOf(access.site);
  return {{positionIn(launch_.grid, access.block), positionIn(launch_.block, access.thread), std::string(location.file),
           location.line},
          access.block,
          static_cast<std::uint32_t>(access.thread),
          static_cast<std::uint32_t>(access.instruction),
          access.writes,
          access.strong,
          access.agent != Agent::Thread};
}

[[gnu::cold]] void RaceDetector::report(const Warp& warp, const PastAccess& past, PastAccess now, std::uint64_t word,
                                        const Access& access) {
  const Level level = past.block != now.block              ? Level::Blocks
                      : past.thread / kLanes != warp.index ? Level::Warps
                                                           : Level::Lanes;
  const unsigned common = past.bytes & now.bytes;
  Range bytes = Range::sized(word + std::countr_zero(common), std::popcount(common));
  const std::uint64_t offset = bytes.begin - access.place;
  const bool sameValue = past.writes && access.stored != nullptr &&
                         std::memcmp(access.bytes + offset, access.stored + offset, bytes.size()) == 0;
  // CUDA defines what the lanes of one store do to one address.
  if (sameValue && level == Level::Lanes && past.instruction == now.instruction) return;

  const auto [one, other] =
      std::minmax<std::uint32_t>({static_cast<std::uint32_t>(past.site), static_cast<std::uint32_t>(now.site)});
  const auto found = reported_.find({one, other, level});
  if (found != reported_.end() && (sameValue || !seen_.threadRaces[found->second].sameValue)) return;
  if (found == reported_.end() && reported_.size() == thresholds::kMostRacesOfLaunch) {
    seen_.incomplete = true;
    return;
  }
  const bool shared = word >= kSharedPlaces;
  if (shared)
    bytes = Range::sized(
        bytes.begin % kPlacesOfBlock - std::min<std::uint64_t>(word % kPlacesOfBlock, kReservedSharedBytes),
        bytes.size());
  const std::size_t index = reported_.try_emplace({one, other, level}, seen_.threadRaces.size()).first->second;
  seen_.threadRaces.resize(reported_.size());
  seen_.threadRaces[index] = {describe(past),
                              describe(now),
                              level,
                              shared,
                              bytes,
                              sameValue,
                              causality.wouldPrecedeAfterFence(past, warp, now.thread % kLanes),
                              narrowScope_};
}

}  // namespace rewarp::cpu
