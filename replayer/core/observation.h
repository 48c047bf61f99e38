// What an engine is asked to watch in a launch, and what it saw.
#pragma once

#include <map>
#include <set>

#include "format/model/footprint.h"
#include "replayer/core/level.h"
#include "replayer/core/memory_timing.h"
#include "replayer/core/strong_use.h"
#include "replayer/core/thread_site.h"
#include "replayer/core/value_trace.h"

namespace rewarp {

// Bytes that some block uses. Its rivals are the blocks whose accesses conflict with that.
struct Stake {
  Range bytes;
  bool isWritten = false;
};

struct Watch {
  enum class Grain : std::uint8_t { None, Coarse, Exact };  // the CPU engine is always exact

  Grain footprint{};
  std::vector<std::uint64_t> addresses{};  // whose first reader and writer are wanted
  bool threadRaces = false;                // CPU engine
  bool atomicsToo = false;                 // count as racing, to tell where an order matters

  bool failure = false;        // GPU engine: where its warps are at a hang, and which access faults
  bool guards = false;         // CPU engine
  bool acrossDevices = false;  // for those, only a fence of the system's scope releases

  // These two go with `threadRaces`.
  bool undefinedUses = false;
  bool volatileAsPlain = false;

  std::vector<Stake> stakes{};  // GPU engine: whose rivals are wanted

  // Checks of values.
  bool uninitialised = false;      // CPU engine
  bool bounds = false;             // on a GPU it goes with a coarse footprint, and gives `Observation::passedEnds`
  std::optional<Refill> refill{};  // CPU engine, with either of these
  // CPU engine: first bytes of elements for which `Observation::nonFinite` is wanted. The launch then has no other
  // check of values.
  std::vector<std::uint64_t> nonFiniteAt{};

  bool keepsPatches = false;  // GPU engine: though they are idle, since dropping them means loading the code again

  bool slows() const {
    return footprint != Grain::None || !addresses.empty() || !stakes.empty() || threadRaces || guards ||
           uninitialised || bounds || !nonFiniteAt.empty();
  }
  bool any() const { return slows() || failure || keepsPatches; }
};

struct FirstAccess {
  std::uint64_t address = 0;
  bool writes = false;
  ThreadSite site;
  bool atomic = false;  // or volatile. A GPU has one first access for both kinds, and calls it plain
};

struct ThreadAccess {
  ThreadSite site;
  std::uint64_t block = 0;  // these two count through all axes
  std::uint32_t thread = 0;
  std::uint32_t instruction = 0;
  bool writes = false;
  bool atomic = false;
  Agent agent{};
  StrongUse use{};
  bool isMoved = false;  // the compiler gave it no line, so its site has one nearby

  bool isAsync() const { return agent != Agent::Thread; }
};

// Two accesses of one launch that the PTX memory model leaves unordered.
struct ThreadRace {
  // What lies between the two, if something does that is not enough.
  enum class Gap : std::uint8_t {
    Plain,
    AsyncProxy,      // they are ordered, but for a fence between the proxies
    TensorMapProxy,  // likewise
    WeakBarrier,     // an mbarrier or a cluster's barrier that is relaxed, or has too narrow a scope
    ReadsAwaited,    // the first is a copy, of which only the reads were waited for
    Accumulators,    // the first is a product, and the second reads its registers before the wait
  };

  ThreadAccess first;
  ThreadAccess second;
  Level level{};  // the widest at which the two threads differ
  bool shared = false;
  Range bytes;  // in shared memory, from its start
  bool sameValue = false;
  bool lacksAcquire = false;  // a fence in the second's block would have ordered them
  bool narrowScope = false;   // the kernel has fences or atomics that stop at the block or cluster

  // Each is empty if there is none.
  DeviceStack lastBarrier{};   // that both threads passed before their accesses
  DeviceStack flagRead{};      // the last volatile or atomic read of the second's warp, or else of its block
  DeviceStack flagWrite{};     // what that read saw of another warp's
  bool flagAcquired = false;   // that warp has had a fence since, or read with acquire order
  bool firstSetsFlag = false;  // the thread of that write has the index of the first
  bool knownToBlock = false;   // another thread of the second's block is ordered after the first
  bool flagReleased = false;   // the flag's write has release order
  Gap gap{};
  bool isReadUnused = false;  // each warp that made the read wrote nothing afterwards

  bool lacksProxyFence() const { return gap == Gap::AsyncProxy || gap == Gap::TensorMapProxy; }
};

// A use of a warp, a barrier, a cluster or a load that PTX gives no meaning.
struct UndefinedUse {
  // The threads of each are named in its comment.
  enum class Kind : std::uint8_t {
    OutsideMask,      // the lane at its collective
    AbsentLane,       // one at the collective, and a lane of its mask where that went instead
    BypassedBarrier,  // one at the barrier, and one at a store behind it
    UnstartedBlock,   // the one that touches the other block's shared memory
    EndedBlock,       // likewise
    NonCoherentLoad,  // the one that loads, and the one that wrote
  };

  Kind kind{};
  std::vector<ThreadSite> threads;
  std::uint64_t number = 0;  // the mask, or the other block's rank
};

// A place in a kernel that bears on where the fix of a race goes.
struct Landmark {
  enum class Kind : std::uint8_t {
    BlockBarrier,  // these three ran
    WarpBarrier,
    NarrowScope,  // a fence, or an atomic in global memory, that stops at the block or cluster
    WarpsPart,    // at these two branches, of which the stack has only the innermost frame
    LanesPart,
  };

  Kind kind{};
  DeviceStack stack;

  bool operator==(const Landmark&) const = default;
};

struct PlainAccesses {
  RangeSet read{};
  RangeSet written{};
};

// Where a launch's plain accesses to global memory lie among its flags, which decides what those can order.
struct Guards {
  PlainAccesses unacquired{};  // before their block read any flag
  PlainAccesses unreleased{};  // after which it set none behind a fence, at the scope of the device
  // When it first read and last wrote each block of `kTimedBytes`, by the block's number, on the engine's clock.
  std::map<std::uint64_t, std::uint64_t> firstReads{};
  std::map<std::uint64_t, std::uint64_t> lastWrites{};

  static constexpr std::uint64_t kTimedBytes = 512;
};

struct Observation {
  Footprint footprint;  // until the work has ended; see `ObservationLog::settle`
  std::vector<FirstAccess> firstAccesses;
  std::vector<ThreadRace> threadRaces;
  std::vector<ThreadSite> splitBarrier;  // two threads that met at one barrier from different lines
  std::set<std::uint32_t> syncSites;     // the instructions that synchronise, as far as they ran
  std::optional<ThreadSite> delayed;     // the first thread that a GPU delayed
  bool incomplete = false;               // a bound on memory was reached, so races may have been missed
  std::vector<Landmark> landmarks;       // only beside races
  // Those of `syncSites` that met an access of another thread in an order that is suspect, by the level of the two.
  std::map<Level, std::set<std::uint32_t>> contested;
  std::optional<Guards> guards;
  std::set<std::uint64_t> rivals;  // blocks; some of them, if they are many
  std::vector<UndefinedUse> undefinedUses;
  bool issuesAsyncWork = false;
  bool hasStrongLoads = false;    // volatile, relaxed or acquiring ones
  std::vector<Stake> passedEnds;  // from the end of a block to that of its last line, if any of that was touched
  // The value of one may have been used long after the launch.
  std::vector<BadAccess> badAccesses;
  bool lostValues = false;                 // a bound on memory was reached, so some of those may be missing
  std::vector<NonFiniteOrigin> nonFinite;  // for each address that the launch wrote

  bool isOnlyFootprint() const {
    return firstAccesses.empty() && threadRaces.empty() && splitBarrier.empty() && syncSites.empty() && !delayed &&
           !incomplete && !guards && undefinedUses.empty() && !issuesAsyncWork && rivals.empty() &&
           passedEnds.empty() && badAccesses.empty() && !lostValues && nonFinite.empty();
  }
};

}  // namespace rewarp
