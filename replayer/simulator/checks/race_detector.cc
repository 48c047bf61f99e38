#include "replayer/simulator/checks/race_detector.h"

#include "replayer/simulator/ptx/parsed_module.h"

namespace rewarp::cpu {
namespace {

using PastBits = std::array<std::uint64_t, 2>;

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
      shadow_(shadowBytes),
      sites_(*launch.kernel),
      history_(*launch.kernel, sites_, seen),
      guards_(watch_.acrossDevices) {
  if (watch_.guards) seen_.guards.emplace();
  seen_.issuesAsyncWork |= std::ranges::any_of(launch.kernel->code, [](const Instruction& instruction) {
    return instruction.ordering.agent != Agent::Thread || instruction.ordering.proxy == Proxy::Async;
  });
  if (launch.memory.staleSeed) stale_.emplace(causality, *launch.memory.staleSeed, shadowBytes);
  if (watch_.threadRaces && watch_.undefinedUses) undefined_.emplace(launch, causality, sites_, seen);
}

void RaceDetector::startBlock(const Block& block) {
  causality.startBlock(block);
  history_.startBlock(block);
  accumulators.startBlock(block);
  if (undefined_) undefined_->startBlock(block);
}

void RaceDetector::endBlock(const Block& block) {
  if (seen_.guards) guards_.endBlock(block.number, *seen_.guards);
  if (undefined_) undefined_->endBlock(block);
  idleReaders_.endBlock(block, history_, seen_.threadRaces);
  if (stale_) stale_->forget(sharedPlacesOf(block));
  shadow_.forget(sharedPlacesOf(block));
  causality.forget(sharedPlacesOf(block));
  seen_.incomplete |= shadow_.reachedBound();
}

void RaceDetector::arriveAtBarrier(const Warp& warp, std::uint32_t barrier) { causality.arrive(warp, barrier); }

void RaceDetector::releaseBarrier(Block& block, std::uint32_t barrier, Mask waiting) {
  causality.release(block, barrier, waiting);
  if (undefined_) undefined_->releaseBarrier(block, waiting);
}

void RaceDetector::releaseCluster(const Cluster& cluster) {
  seen_.guards.reset();  // one block may now acquire or release for another
  causality.releaseCluster(cluster);
}

void RaceDetector::arriveAtCollective(const Warp& warp, const Instruction& instruction, Mask lanes) {
  if (undefined_) undefined_->arriveAtCollective(warp, instruction, lanes);
}

void RaceDetector::converge(const Warp& warp, Mask lanes) {
  causality.converge(warp, lanes);
  if (undefined_) undefined_->converge(warp, lanes);
}

void RaceDetector::deadlock(const Warp& warp) {
  if (undefined_) undefined_->deadlock(warp);
}

void RaceDetector::exit(const Warp& warp, Mask lanes) {
  if (undefined_) undefined_->exit(warp, lanes);
}

Causality& RaceDetector::at(const Instruction& instruction) {
  if (std::exchange(lastSyncSite_, &instruction) != &instruction) seen_.syncSites.insert(indexOf(instruction));
  narrowScope_ |= instruction.ordering.strong && instruction.ordering.scope != Scope::Device;
  return causality;
}

void RaceDetector::fence(const Warp& warp, Mask lanes, const Instruction& instruction,
                         std::optional<Causality::View> restriction) {
  const Ordering ordering = instruction.ordering;
  at(instruction).fence(warp, lanes, ordering, restriction);
  if (restriction) return;
  history_.trailOf(warp).acquired |= ordering.acquires;
  if (seen_.guards) guards_.fence(warp.block.number, ordering);
  if (ordering.scope != Scope::Device) history_.pass(Landmark::Kind::NarrowScope, warp.callSite(instruction, sites_));
}

// By line, since the compiler may copy a barrier into both arms of a branch.
void RaceDetector::compareBarrierSites(const Warp& warp, std::uint32_t barrier, const Instruction& instruction) {
  if (!watch_.threadRaces || !seen_.splitBarrier.empty()) return;
  const Warp* other = warp.block.firstAt(barrier);
  if (other == nullptr || other->barrierSite() == warp.ownSite(instruction)) return;
  const Kernel::Location& here = launch_.kernel->sourceOf(warp.ownSite(instruction));
  const Kernel::Location& there = launch_.kernel->sourceOf(other->barrierSite());
  if (!here.isOwn || !there.isOwn || launch_.kernel->lacksLine(warp.ownSite(instruction)) ||
      launch_.kernel->lacksLine(other->barrierSite()) || (here.line == there.line && here.file == there.file))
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
  const bool atomic = instruction.ordering.strong && instruction.ordering.scope == Scope::Device;
  for (const std::uint64_t address : watch_.addresses) {
    const auto isSame = [&](const FirstAccess& seen) {
      return seen.address == address && seen.writes == access.writes && seen.atomic == atomic;
    };
    if (address - access.place >= access.size || std::ranges::any_of(seen_.firstAccesses, isSame)) continue;
    seen_.firstAccesses.push_back({address, access.writes, warp.site(lane, instruction), atomic});
    seen_.firstAccesses.back().site.stack = warp.stack(instruction);
  }
}

void RaceDetector::noteStrongAccess(const Warp& warp, Ordering ordering, const PastAccess& now, const Access& access) {
  if (ordering.scope != Scope::Device && access.place < kSharedPlaces)
    history_.pass(Landmark::Kind::NarrowScope, now.site);
  const StrongUse use = useOf(now);
  if (use != StrongUse::Read && use != StrongUse::Wait && use != StrongUse::Ticket && use != StrongUse::Claim) return;
  SyncHistory::Trail& trail = history_.trailOf(warp);
  trail.flagRead = now.site;
  trail.acquired = ordering.acquires;
}

// A flag that orders its own two threads may still leave out the rest of the writer's block.
void RaceDetector::noteAtomics(const PastAccess& past, const PastAccess& now, bool reads, bool ordered) {
  const Level level = levelOf(past, now);
  if (reads && past.writes && (ordered ? level == Level::Blocks : level != Level::Lanes) &&
      useOf(past) > StrongUse::Wait) {
    history_.noteHandOver(now.site, {static_cast<std::uint32_t>(past.site), static_cast<std::uint32_t>(past.thread),
                                     launch_.kernel->code[past.instruction].ordering.releases});
  }
  if (ordered || !isOrderSuspect(useOf(past), useOf(now))) return;
  history_.noteContest(past.instruction, level);
  history_.noteContest(now.instruction, level);
}

PastAccess RaceDetector::accessBy(const Warp& warp, unsigned lane, const Instruction& instruction, bool writes,
                                  Ordering ordering) {
  return PastAccess{causality.now(),
                    indexOf(instruction),
                    writes,
                    ordering.strong,
                    ordering.scope,
                    ordering.agent,
                    warp.block.number,
                    warp.index * kLanes + lane,
                    0,
                    warp.callSite(instruction, sites_)};
}

void RaceDetector::checkUses(const Warp& warp, unsigned lane, const PastAccess& now, std::uint64_t place) {
  if (!undefined_) return;
  if (now.writes) undefined_->noteStore(warp, kLaneBit[lane], now.site);
  if (place < kSharedPlaces || place - placeInShared(warp.block, 0) < kPlacesOfBlock) return;
  for (const Block& owner : warp.block.cluster.blocks) {
    if (place - placeInShared(owner, 0) < kPlacesOfBlock) undefined_->accessRemote(warp, lane, now, owner);
  }
}

std::uint8_t* RaceDetector::access(const Warp& warp, unsigned lane, const Instruction& instruction,
                                   const Access& given) {
  Access access = given;
  access.place = warp.grid.machine.aliases.canonical(given.place);
  const Range range = Range::sized(access.place, access.size);
  const Ordering ordering = access.ordering;
  const PastAccess now = accessBy(warp, lane, instruction, access.writes, ordering);
  // The phases of an mbarrier do its ordering.
  const bool isFlag = ordering.strong && !ordering.ofBarrier;
  if (ordering.strong) at(instruction);
  seen_.hasStrongLoads |= isFlag && !access.writes;

  std::uint8_t* instead = nullptr;
  if (stale_ && ordering.ofBarrier) {
    stale_->forget(range);
  } else if (stale_) {
    instead = stale_->begin(warp, lane,
                            {now, range, range.begin >= kSharedPlaces, ordering.updates, useOf(now) == StrongUse::Wait,
                             access.bytes, access.stored});
  }
  if (isFlag && (!access.writes || ordering.updates) && !ordering.blind)
    causality.observe(warp, lane, access.place, ordering);
  if (access.place < kSharedPlaces) {
    if (watch_.footprint != Watch::Grain::None) noteFootprint(warp, lane, ordering, given);
    noteFirstAccesses(warp, lane, instruction, given);
    if (seen_.guards)
      guards_.access(warp.block.number, Range::sized(given.place, given.size), given.writes, ordering,
                     warp.grid.machine.nowNs, *seen_.guards);
  }
  if (watch_.threadRaces) {
    checkUses(warp, lane, now, access.place);
    if (access.writes) history_.trailOf(warp).writesUntil = now.time + 1;
    Check check{warp, access, now};
    for (auto word = roundDown(range.begin, kWordBytes); word < range.end; word += kWordBytes) {
      const Range part = range.clippedTo(Range::sized(word, kWordBytes));
      check.now.bytes = ((1U << part.size()) - 1) << (part.begin - word);
      checkWord(check, word);
    }
    if (ordering.strong) noteStrongAccess(warp, ordering, now, access);
  }
  if (isFlag && access.writes) causality.publish(warp, lane, access.place, ordering);
  if (stale_) stale_->end();
  if (causality.bytesOfFlags() > shadowBytes_) {
    // Accesses that these flags ordered would now look like races, so they are forgotten too.
    causality.forgetAll();
    shadow_ = Shadow(shadowBytes_);
    if (stale_) stale_->forget({0, UINT64_MAX});
    undefined_.reset();
    seen_.incomplete = true;
  }
  return instead;
}

// A copy or product is followed by a proxy fence of its own. The manual names no proxy for cp.async, and Triton puts no
// fence behind it; nor does it ask for one between an mbarrier's own instructions and a copy.
RaceDetector::Relation RaceDetector::relate(const Check& check, const PastAccess& past) {
  using View = Causality::View;
  const unsigned lane = check.now.thread % kLanes;
  const bool inShared = check.access.place >= kSharedPlaces;
  if (!causality.precedes(past, inShared, check.warp, lane)) return Relation::Unordered;
  const Proxy proxy = check.access.ordering.proxy;
  if ((proxy != Proxy::Async && proxy != Proxy::TensorMap) || past.agent != Agent::Thread ||
      launch_.kernel->code[past.instruction].ordering.ofBarrier ||
      launch_.kernel->module->decoding() != Decoding::Watched)
    return Relation::Ordered;
  const View fence = proxy == Proxy::TensorMap ? View::TensorMap : inShared ? View::AsyncShared : View::AsyncGlobal;
  return causality.precedesIn(fence, past, check.warp, lane) ? Relation::Ordered : Relation::Unfenced;
}

// A word that a loop waits for is a flag, and stays one.
bool RaceDetector::isVolatileData(const PastAccess& a, const PastAccess& b) const {
  const std::vector<Instruction>& code = launch_.kernel->code;
  return (code[a.instruction].ordering.isVolatile || code[b.instruction].ordering.isVolatile) &&
         useOf(a) != StrongUse::Wait && useOf(b) != StrongUse::Wait && useOf(a) != StrongUse::Claim &&
         useOf(b) != StrongUse::Claim;
}

[[gnu::always_inline]] inline void RaceDetector::checkWord(Check& check, std::uint64_t word) {
  const PastAccess now = check.now;
  const Ordering ordering = check.access.ordering;
  const bool reads = !now.writes || ordering.updates;
  const std::uint64_t settled = check.warp.block.settledAt;
  ShadowPage& page = shadow_.pageAt(word);
  Cell& cell = shadow_.cellAt(page, word);
  for (std::size_t i = 0; i < cell.size(); ++i) {
    PastAccess& past = cell[i];
    if ((past.bytes & now.bytes) == 0 || (!past.writes && !now.writes)) continue;
    auto& [asked, relation] = check.known[i];
    if (ordering.proxy == Proxy::Generic && past.block == now.block && past.agent == Agent::Thread &&
        past.time < settled) {
      asked = {};
      relation = Relation::Ordered;
    } else if (std::bit_cast<PastBits>(asked) != std::bit_cast<PastBits>(past)) {
      asked = past;
      relation = relate(check, past);
    }
    const bool ordered = relation != Relation::Unordered;
    const bool atomic = causality.areMorallyStrong(past, now);
    const bool counts = !atomic || watch_.atomicsToo || (watch_.volatileAsPlain && isVolatileData(past, now));
    if (relation != Relation::Ordered && counts && !looksAhead(past, now) && !looksAhead(now, past))
      report(check, past, word, relation);
    if (ordering.proxy == Proxy::NonCoherent && ordered && undefined_) undefined_->loadWritten(now, past);
    if (atomic) noteAtomics(past, now, reads, ordered);
    // Whatever follows a strong read also follows the strong write that it observed.
    const bool observed = atomic && reads && past.writes && (now.writes || !counts);
    if (observed || (ordered && now.writes && (past.strong || !now.strong))) past.bytes &= ~now.bytes;
  }
  cell[leastUseful(cell, now, settled)] = now;
  page.noteInCell(word, now);
}

}  // namespace rewarp::cpu
