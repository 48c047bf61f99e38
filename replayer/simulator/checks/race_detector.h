#pragma once

#include "replayer/core/observation.h"
#include "replayer/simulator/checks/accumulator_tracker.h"
#include "replayer/simulator/checks/causality.h"
#include "replayer/simulator/checks/guard_tracker.h"
#include "replayer/simulator/checks/idle_readers.h"
#include "replayer/simulator/checks/shadow.h"
#include "replayer/simulator/checks/stale_memory.h"
#include "replayer/simulator/checks/sync_history.h"
#include "replayer/simulator/checks/undefined_use_finder.h"

namespace rewarp::cpu {

// Sees every access of one watched launch to global and shared memory. It notes the launch's footprint, and finds data
// races by happens-before, as ThreadSanitizer does.
//
// Shadow remembers a few past accesses of each word, and Causality says whether a past access happens before the
// present one. Two accesses race if they overlap, one writes, neither happens before the other, and they are not both
// atomic within a scope that holds both threads. So a race is found whether or not this run's order made it do harm.
//
// There are two ways in. `accessWarpWide` takes a whole warp's plain load or store, and only logs it if it provably
// races with nothing. The lanes that are left go through `access`, word by word, which alone reports.
//
// It also feeds what else needs the causality order: stale loads, the registers of products, and undefined uses.
class RaceDetector final : public SyncObserver {
 public:
  struct Access {
    std::uint64_t place = 0;  // see `placeInShared`
    std::uint64_t size = 0;
    bool writes = false;
    const std::uint8_t* bytes = nullptr;   // as they are before it
    const std::uint8_t* stored = nullptr;  // what it will write, if that is known
    Ordering ordering{};
  };
  // One load or store, of all its lanes.
  struct WarpWideAccess {
    std::uint64_t base = 0;
    const Row<std::uint32_t>& offsets;
    Mask lanes = 0;
    std::uint32_t size = 0;
    bool writes = false;
  };

  RaceDetector(const Launch& launch, Watch watch, Observation& seen, std::uint64_t shadowBytes);

  static std::uint64_t placeInShared(const Block& block, std::uint64_t offset) {
    return kSharedPlaces + block.number % (1U << PastAccess::kBlockBits) * kPlacesOfBlock + offset;
  }

  void startBlock(const Block& block) override;
  void endBlock(const Block& block) override;
  void arriveAtBarrier(const Warp& warp, std::uint32_t barrier) override;
  void releaseBarrier(Block& block, std::uint32_t barrier, Mask waiting) override;
  void releaseCluster(const Cluster& cluster) override;
  void arriveAtCollective(const Warp& warp, const Instruction& instruction, Mask lanes) override;
  void converge(const Warp& warp, Mask lanes) override;
  void deadlock(const Warp& warp) override;
  void exit(const Warp& warp, Mask lanes) override;
  void beforeInstruction(Warp& warp, const Instruction& instruction, Mask lanes) override;
  bool catchUp() override { return stale_ && stale_->forgetAll(); }

  // Returns the bytes that the access must use in place of memory's, or null.
  std::uint8_t* access(const Warp& warp, unsigned lane, const Instruction& instruction, const Access& access);
  // Returns the lanes that must still go through `access`.
  Mask accessWarpWide(const Warp& warp, const Instruction& instruction, const WarpWideAccess& access) {
    if (instruction.ordering.strong || instruction.ordering.agent != Agent::Thread || stale_) return access.lanes;
    if (access.base >= kSharedPlaces && access.base - placeInShared(warp.block, 0) >= kPlacesOfBlock)
      return access.lanes;
    if (access.base < kSharedPlaces) {
      if (!watch_.addresses.empty() || watch_.guards || !warp.grid.machine.aliases.empty()) return access.lanes;
      if (watch_.footprint != Watch::Grain::None) {
        if (launch_.dependent) return access.lanes;
        noteFootprints(warp, instruction.ordering, access);
      }
    }
    return watch_.threadRaces ? logByPage(warp, instruction, access) : 0;
  }
  bool givesStaleValues() const { return stale_.has_value(); }
  // These two come before the warp arrives at a barrier of the whole block.
  void waitAtBarrier(const Warp& warp, const Instruction& instruction) {
    if (undefined_) undefined_->waitAtBarrier(warp, instruction);
  }
  void compareBarrierSites(const Warp& warp, std::uint32_t barrier, const Instruction& instruction);
  // All threads of the block, or of the warp, wait for each other there.
  void passBarrier(const Warp& warp, Landmark::Kind kind, const Instruction& instruction) {
    if (!watch_.threadRaces) return;
    SyncHistory::Trail& trail = history_.trailOf(warp);
    trail.barrier = warp.callSite(instruction, sites_);
    if (kind == Landmark::Kind::BlockBarrier) trail.blockBarrier = trail.barrier;
    history_.pass(kind, trail.barrier);
  }
  void fence(const Warp& warp, Mask lanes, const Instruction& instruction, std::optional<Causality::View> restriction);
  // As the detector would remember an access that the thread made now.
  PastAccess accessBy(const Warp& warp, unsigned lane, const Instruction& instruction, bool writes, Ordering ordering);

  Causality causality;
  AccumulatorTracker accumulators;

 private:
  static constexpr std::uint64_t kSharedPlaces = Shadow::kSharedPlaces;
  static constexpr std::uint64_t kPlacesOfBlock = kMiB;

  static constexpr std::size_t kMostExamined = 1U << 20;

  using Gap = ThreadRace::Gap;
  enum class Relation : std::uint8_t { Unordered, Unfenced, Ordered };
  // One access, on its way through its words. Neighbours mostly have the same past, so the last answers are kept.
  struct Check {
    const Warp& warp;
    const Access& access;
    PastAccess now;
    std::array<std::pair<PastAccess, Relation>, Cell().size()> known{};
  };

  static Level levelOf(const PastAccess& a, const PastAccess& b) {
    return a.block != b.block ? Level::Blocks : a.thread / kLanes != b.thread / kLanes ? Level::Warps : Level::Lanes;
  }

  // For an instruction that synchronises.
  Causality& at(const Instruction& instruction);
  StrongUse useOf(const PastAccess& access) const {
    const std::vector<StrongUse>& uses = launch_.kernel->useOfCode;
    return uses.empty() ? StrongUse::None : uses[access.instruction];
  }
  // The plain load that gives a compare-and-swap its first guess, which that checks again.
  bool looksAhead(const PastAccess& load, const PastAccess& swap) const {
    return !load.strong && swap.strong && useOf(load) != StrongUse::None && useOf(swap) == StrongUse::Claim;
  }
  std::uint32_t indexOf(const Instruction& instruction) const { return &instruction - launch_.kernel->code.data(); }
  void noteFootprint(const Warp& warp, unsigned lane, Ordering ordering, const Access& access);
  void noteFootprints(const Warp& warp, Ordering ordering, const WarpWideAccess& access);
  REWARP_VECTOR Mask logByPage(const Warp& warp, const Instruction& instruction, const WarpWideAccess& access);
  void noteFirstAccesses(const Warp& warp, unsigned lane, const Instruction& instruction, const Access& access);
  void checkUses(const Warp& warp, unsigned lane, const PastAccess& now, std::uint64_t place);
  void checkWord(Check& check, std::uint64_t word);
  Relation relate(const Check& check, const PastAccess& past);
  bool isVolatileData(const PastAccess& a, const PastAccess& b) const;
  void report(const Check& check, const PastAccess& past, std::uint64_t word, Relation relation);
  Gap gapBetween(const Check& check, const PastAccess& past, Relation relation);
  // False if enough such races have been reported.
  bool admitRace(const PastAccess& past, const PastAccess& now, std::uint32_t barrier, bool sameValue, Gap gap);
  void noteStrongAccess(const Warp& warp, Ordering ordering, const PastAccess& now, const Access& access);
  void noteAtomics(const PastAccess& past, const PastAccess& now, bool reads, bool ordered);
  ThreadAccess describe(const PastAccess& access) const;
  void describeFlag(const Warp& warp, const PastAccess& past, unsigned lane, ThreadRace& race);
  std::uint64_t ownLinesOf(std::uint32_t site) const;

  const Launch& launch_;
  Watch watch_;
  Observation& seen_;
  std::uint64_t shadowBytes_;
  Shadow shadow_;
  const Instruction* lastSyncSite_ = nullptr;
  bool narrowScope_ = false;
  CallSites sites_;
  SyncHistory history_;
  GuardTracker guards_;
  IdleReaders idleReaders_;
  std::optional<StaleMemory> stale_;
  std::optional<UndefinedUseFinder> undefined_;
  // Both sites, their level, the barrier before them, whether they store one value, and their gap.
  std::set<std::tuple<std::uint32_t, std::uint32_t, Level, std::uint32_t, bool, Gap>> examined_;
  std::unordered_map<std::uint64_t, std::size_t> pairsOfLines_;  // that were reported, by a hash of the same
};

inline bool isWatched(const Warp& warp) { return warp.grid.syncObserver != nullptr; }
// Of a warp that is watched. Handlers call it directly, since they do so for every access.
inline RaceDetector& raceDetectorOf(const Warp& warp) { return static_cast<RaceDetector&>(*warp.grid.syncObserver); }

}  // namespace rewarp::cpu
