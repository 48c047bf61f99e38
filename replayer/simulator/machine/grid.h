#pragma once

#include <deque>
#include <map>

#include "format/base/message.h"
#include "replayer/schedule/thread_scheduler.h"
#include "replayer/simulator/machine/access_observer.h"
#include "replayer/simulator/machine/aliases.h"
#include "replayer/simulator/machine/async_queue.h"
#include "replayer/simulator/machine/heap.h"
#include "replayer/simulator/machine/host_stores.h"
#include "replayer/simulator/machine/instruction_observer.h"
#include "replayer/simulator/machine/sync_observer.h"
#include "replayer/simulator/machine/warp.h"

namespace rewarp::cpu {

using Shape = std::array<std::uint32_t, 3>;

inline Shape shapeOf(schema::Dim3::Reader dim) { return {dim.getX(), dim.getY(), dim.getZ()}; }

inline std::uint64_t volumeOf(const Shape& shape) { return std::uint64_t{shape[0]} * shape[1] * shape[2]; }

// The position of the nth, where x counts fastest.
inline Shape positionIn(const Shape& shape, std::uint64_t n) {
  return {static_cast<std::uint32_t>(n % shape[0]), static_cast<std::uint32_t>(n / shape[0] % shape[1]),
          static_cast<std::uint32_t>(n / shape[0] / shape[1])};
}

inline std::uint64_t numberIn(const Shape& shape, const Shape& position) {
  return (std::uint64_t{position[2]} * shape[1] + position[1]) * shape[0] + position[0];
}

class Images;

// What all kernels share.
struct Machine {
  void noteMove() const {
    for (AccessObserver* observer : accessObservers) observer->noteMove();
  }

  std::vector<AccessObserver*> accessObservers;
  bool observesLoads = false;
  InstructionObserver* instructionObserver = nullptr;
  ThreadScheduler* schedulerOverride = nullptr;  // replaces every grid's own
  Memory memory;
  Heap heap{memory};
  Aliases aliases;
  const Images* images = nullptr;
  HostStores* hostStores = nullptr;
  std::uint64_t nowNs = 0;
  std::uint32_t multiprocessors = 1;
  std::function<void(std::string_view)> print;
  std::multimap<std::uint64_t, std::uint64_t> numberedFunctions;  // each module has numbers of its own
};

// A launch, with its limits checked.
struct Launch {
  const Kernel* kernel = nullptr;
  std::vector<Line> constants;    // with this module's addresses and this launch's parameters
  std::uint64_t codeAddress = 0;  // of the module's first symbol
  WorkId work = 0;
  std::uint64_t number = 0;
  Shape grid{};
  Shape block{};
  Shape cluster{};
  bool explicitCluster = false;
  bool dependent = false;
  std::uint32_t dynamicSharedBytes = 0;
  std::uint64_t workspace = 0;  // of a cooperative launch
  std::uint64_t residentBlocks = 0;
  Bytes parameters;
  MemoryTiming memory;
};

constexpr std::uint64_t kBytesPerFunction = 16;

struct Cluster;

class Block {
 public:
  static constexpr std::uint32_t kBarriers = 16;

  Block(Grid& owner, Cluster& of, std::uint32_t rankInCluster);
  Block(const Block&) = delete;
  void restart();

  // `threads` of 0 means all. The result of each warp that waits is the sum of all `votes`.
  void arrive(Warp& warp, std::uint32_t barrier, std::uint32_t threads, bool waits, std::uint32_t votes);
  void noteExit(Warp& warp, Mask lanes);
  // Null if none waits there.
  const Warp* firstAt(std::uint32_t barrier) const {
    return waiting_[barrier] == 0 ? nullptr : &warps[firstLane(waiting_[barrier])];
  }
  std::uint64_t barrierHash() const;

  Grid& grid;
  Cluster& cluster;
  const std::uint32_t rank;
  Shape index{};
  std::uint64_t number = 0;
  Mask liveWarps = 0;
  std::uint64_t settledAt = 0;  // for a race detector: the time of its last barrier of all threads
  bool triggered = false;       // it has let dependent launches start
  Bytes shared;
  std::vector<Warp> warps;

 private:
  struct Barrier {
    std::uint32_t arrived = 0;   // warps
    std::uint32_t expected = 0;  // 0 for all that live
    std::uint32_t votes = 0;
    Mask warps = 0;  // those that have arrived
  };

  void releaseIfFull(std::uint32_t barrier);
  void release(std::uint32_t barrier);

  std::array<Barrier, kBarriers> barriers_;
  std::array<Mask, kBarriers> waiting_{};  // the warps at each
  std::uint32_t barriersInUse_ = 0;        // a bit for each
};

// Blocks that start together. Without clusters, each block is one.
struct Cluster {
  void releaseIfFull();

  Shape index{};
  std::deque<Block> blocks;
  std::uint32_t liveThreads = 0;
  std::uint32_t arrivedThreads = 0;
};

// A running kernel: its resident blocks, and the round in which each of their warps is offered one turn.
//
// Blocks start in order, and as few as possible are resident, so that their registers stay in the processor's cache.
// More start when the ThreadScheduler asks for them, or when the resident ones only wait, since they may be waiting for
// a block that has not started. The recorded GPU's occupancy is the limit, so a kernel that would hang there for want
// of room hangs here too. A block that has ended is used again for the next one.
class Grid {
 public:
  struct Round {
    std::uint64_t instructions = 0;
    std::uint32_t longestTurn = 0;
    std::uint32_t sleptNs = 0;
    bool worked = false;    // some warp did more than wait
    bool stuck = false;     // no warp can run, and no block can start
    bool finished = false;  // a block ended
  };

  Grid(Machine& host, Launch what, std::unique_ptr<ThreadScheduler> scheduler);
  Grid(const Grid&) = delete;
  ~Grid();

  // Before the first round: of all clusters, only those with one of these blocks ever start.
  void runOnly(std::span<const std::uint64_t> blocks);
  Round advance();
  bool isDone() const { return resident_.empty() && started_ == clusters_; }
  std::optional<ThreadSite> anyThread() const;

  const std::vector<Warp*>& warps() const { return warps_; }
  std::uint64_t unstartedBlocks() const { return (clusters_ - started_) * volumeOf(launch.cluster); }
  bool hasStarted(const Shape& block) const;
  // Stops holding threads and memory back, and starts more blocks if it may. False if it did none of that.
  bool liftRestraints();
  // Takes a cluster that has not started out of the launch, if there is one that a GPU would have no room for yet.
  std::optional<Shape> cancelCluster();
  // Starts this grid at the other's trigger, where the other's threads then stand until this one's can only wait.
  void startEarly(Grid& other);
  bool holdsAtTrigger(const Block& block) const;

  Machine& machine;
  Launch launch;
  const Shape clusterGrid;
  AsyncQueue asyncWork{launch.memory};
  std::unique_ptr<SyncObserver> syncObserver;       // null unless the launch is watched
  std::unique_ptr<LaunchValues> values;             // null unless they are followed
  schema::Footprint::GridWait* gridWait = nullptr;  // of its footprint, if that is watched
  Grid* primary = nullptr;                          // while that runs

 private:
  void admit(std::uint64_t blocks);
  bool retire();
  bool landAsyncWork(const Round& round);
  bool isFull() const;
  bool hasTriggered() const;
  std::uint64_t clusterOf(const Shape& block) const;

  std::unique_ptr<ThreadScheduler> scheduler_;
  Grid* dependent_ = nullptr;
  bool heldAtTrigger_ = false;  // its threads stand there while the dependent launch runs
  std::uint64_t workedAtNs_ = 0;
  std::uint64_t clusters_;
  std::vector<std::uint64_t> sample_;  // the clusters that run, in rising order, unless all do
  std::uint64_t started_ = 0;
  std::uint64_t needed_ = 1;  // clusters
  std::uint64_t quietRounds_ = 0;
  bool waited_ = false;    // in the last round, all warps only waited
  bool heldBack_ = false;  // none worked, but the scheduler kept some from running
  std::vector<std::unique_ptr<Cluster>> resident_;
  std::vector<std::unique_ptr<Cluster>> idle_;
  std::vector<Warp*> warps_;
};

}  // namespace rewarp::cpu
