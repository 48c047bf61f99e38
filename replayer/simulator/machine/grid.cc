#include "replayer/simulator/machine/grid.h"

#include "format/base/error.h"
#include "format/base/hash.h"
#include "format/base/words.h"
#include "format/model/thresholds.h"

namespace rewarp::cpu {
namespace {

constexpr std::uint64_t kMaxResidentBytes = 8 * kGiB;

}  // namespace

Block::Block(Grid& owner, Cluster& of, std::uint32_t rankInCluster)
    : grid(owner),
      cluster(of),
      rank(rankInCluster),
      shared(grid.launch.kernel->dynamicSharedAt + grid.launch.dynamicSharedBytes) {
  if (grid.launch.dynamicSharedBytes == 0) shared.resize(kReservedSharedBytes + grid.launch.kernel->sharedBytes);
  warps.reserve(roundUp(volumeOf(grid.launch.block), kLanes) / kLanes);
  while (warps.size() * kLanes < volumeOf(grid.launch.block)) warps.emplace_back(*this, warps.size());
}

void Block::restart() {
  const Launch& launch = grid.launch;
  const Shape inCluster = rank == 0 ? Shape() : positionIn(launch.cluster, rank);
  for (std::size_t axis = 0; axis < 3; ++axis)
    index[axis] = cluster.index[axis] * launch.cluster[axis] + inCluster[axis];
  number = numberIn(launch.grid, index);
  liveWarps = kAllLanes >> (kLanes - warps.size());
  grid.machine.noteMove();
  triggered = false;
  settledAt = 0;
  std::ranges::fill(shared, 0);
  if (std::exchange(barriersInUse_, 0) != 0) {
    barriers_ = {};
    waiting_ = {};
  }
  for (Warp& warp : warps) warp.restart();
  if (grid.syncObserver) grid.syncObserver->startBlock(*this);
  if (grid.values) grid.values->startBlock(*this);
}

void Block::arrive(Warp& warp, std::uint32_t barrier, std::uint32_t threads, bool waits, std::uint32_t votes) {
  grid.machine.noteMove();
  barriersInUse_ |= 1U << barrier;
  ++barriers_[barrier].arrived;
  barriers_[barrier].warps |= kLaneBit[warp.index];
  barriers_[barrier].expected = threads / kLanes;
  barriers_[barrier].votes += votes;
  if (waits) {
    warp.atBarrier = barrier;
    waiting_[barrier] |= kLaneBit[warp.index];
  }
  if (grid.syncObserver) grid.syncObserver->arriveAtBarrier(warp, barrier);
  releaseIfFull(barrier);
}

inline void Block::releaseIfFull(std::uint32_t barrier) {
  const Barrier& state = barriers_[barrier];
  const bool lacksOnlyTheDead = (liveWarps & ~state.warps) == 0 && state.expected <= warps.size();
  if (state.arrived != 0 && (state.arrived == state.expected || lacksOnlyTheDead)) release(barrier);
}

void Block::release(std::uint32_t barrier) {
  const Mask waiting = std::exchange(waiting_[barrier], 0);
  if (grid.syncObserver) grid.syncObserver->releaseBarrier(*this, barrier, waiting);
  forEachLane(waiting, [&](unsigned warp) {
    warps[warp].atBarrier.reset();
    warps[warp].barrierResult = barriers_[barrier].votes;
  });
  barriers_[barrier] = {};
  barriersInUse_ &= ~(1U << barrier);
}

void Block::noteExit(Warp& warp, Mask lanes) {
  grid.machine.noteMove();
  if (grid.syncObserver) grid.syncObserver->exit(warp, lanes);
  cluster.liveThreads -= lanes == kAllLanes ? kLanes : std::popcount(lanes);
  if (cluster.arrivedThreads != 0) {
    cluster.arrivedThreads -= std::popcount(lanes & warp.atClusterBarrier);
    cluster.releaseIfFull();
  }
  if (warp.alive != 0) return;
  liveWarps &= ~kLaneBit[warp.index];
  forEachLane(barriersInUse_, [&](unsigned barrier) { releaseIfFull(barrier); });
}

std::uint64_t Block::barrierHash() const { return barriersInUse_ == 0 ? 0 : hash64(bytesOf(barriers_)); }

void Cluster::releaseIfFull() {
  if (arrivedThreads == 0 || arrivedThreads < liveThreads) return;
  arrivedThreads = 0;
  if (const auto& syncObserver = blocks.front().grid.syncObserver) syncObserver->releaseCluster(*this);
  for (Block& block : blocks) {
    for (Warp& warp : block.warps) warp.atClusterBarrier = 0;
  }
}

Grid::Grid(Machine& host, Launch what, std::unique_ptr<ThreadScheduler> scheduler)
    : machine(host),
      launch(std::move(what)),
      clusterGrid{launch.grid[0] / launch.cluster[0], launch.grid[1] / launch.cluster[1],
                  launch.grid[2] / launch.cluster[2]},
      scheduler_(std::move(scheduler)),
      clusters_(volumeOf(clusterGrid)) {}

Grid::~Grid() {
  if (dependent_ != nullptr) dependent_->primary = nullptr;
  if (primary != nullptr) {
    primary->dependent_ = nullptr;
    primary->heldAtTrigger_ = false;
  }
}

void Grid::startEarly(Grid& other) {
  primary = &other;
  other.dependent_ = this;
  other.heldAtTrigger_ = true;
}

// Blocks that cannot all be resident must leave room for the rest.
bool Grid::holdsAtTrigger(const Block& block) const {
  return heldAtTrigger_ && (volumeOf(launch.grid) <= launch.residentBlocks || block.number < launch.residentBlocks / 2);
}

bool Grid::hasTriggered() const {
  return started_ == clusters_ && std::ranges::all_of(warps_, [](const Warp* warp) { return warp->block.triggered; });
}

std::uint64_t Grid::clusterOf(const Shape& block) const {
  const Shape& size = launch.cluster;
  return numberIn(clusterGrid, {block[0] / size[0], block[1] / size[1], block[2] / size[2]});
}

void Grid::runOnly(std::span<const std::uint64_t> blocks) {
  for (const std::uint64_t block : blocks) {
    if (block >= volumeOf(launch.grid))
      fail(Status::BadFile, "it has {}, counted from 0, and so no block {}", counted(volumeOf(launch.grid), "block"),
           block);
    sample_.push_back(clusterOf(positionIn(launch.grid, block)));
  }
  std::ranges::sort(sample_);
  sample_.erase(std::ranges::unique(sample_).begin(), sample_.end());
  if (!sample_.empty()) clusters_ = sample_.size();
}

bool Grid::hasStarted(const Shape& block) const {
  if (sample_.empty()) return clusterOf(block) < started_;
  return std::ranges::binary_search(std::span(sample_).first(started_), clusterOf(block));
}

std::optional<Shape> Grid::cancelCluster() {
  if (clusters_ <= std::max(started_, launch.residentBlocks / volumeOf(launch.cluster))) return std::nullopt;
  machine.noteMove();
  --clusters_;
  return positionIn(clusterGrid, sample_.empty() ? clusters_ : sample_[clusters_]);
}

bool Grid::isFull() const {
  return started_ == clusters_ || (resident_.size() + 1) * volumeOf(launch.cluster) > launch.residentBlocks;
}

bool Grid::liftRestraints() {
  if (asyncWork.landAll() || (syncObserver && syncObserver->catchUp()) || std::exchange(heldAtTrigger_, false))
    return true;
  if (isFull() || resident_.empty()) return false;
  needed_ = std::max<std::uint64_t>(needed_, 4 * resident_.size());
  return true;
}

void Grid::admit(std::uint64_t blocks) {
  const std::uint64_t size = volumeOf(launch.cluster);
  const std::uint64_t limit = std::max<std::uint64_t>(launch.residentBlocks / size, 1);
  if (waited_ || quietRounds_ == thresholds::kRoundsBeforeMoreBlocks) {
    needed_ = std::min(resident_.size() + (resident_.size() + 3) / 4, limit);
    quietRounds_ = 0;
  }
  const std::uint64_t wanted = std::clamp<std::uint64_t>(std::max(needed_, blocks / size), 1, limit);
  const Kernel::Routine& entry = launch.kernel->routines.front();
  const std::uint64_t threads = size * volumeOf(launch.block);
  const std::uint64_t bytes = threads * (entry.registerBytes / kLanes + entry.stackBytes) +
                              size * (launch.kernel->dynamicSharedAt + launch.dynamicSharedBytes);
  while (resident_.size() < wanted && started_ < clusters_) {
    if ((resident_.size() + 1) * bytes > kMaxResidentBytes) {
      fail(Status::CannotRun, "the resident threads of {} need over {} GiB. Give fewer --resident-blocks",
           launch.kernel->name, kMaxResidentBytes / kGiB);
    }
    if (idle_.empty()) {
      Cluster& made = *idle_.emplace_back(std::make_unique<Cluster>());
      while (made.blocks.size() < size) made.blocks.emplace_back(*this, made, made.blocks.size());
    }
    Cluster& cluster = *resident_.emplace_back(std::move(idle_.back()));
    idle_.pop_back();
    cluster.index = positionIn(clusterGrid, sample_.empty() ? started_ : sample_[started_]);
    ++started_;
    cluster.liveThreads = threads;
    cluster.arrivedThreads = 0;
    for (Block& block : cluster.blocks) {
      block.restart();
      for (Warp& warp : block.warps) warps_.push_back(&warp);
    }
  }
}

bool Grid::retire() {
  if (std::erase_if(warps_, [](const Warp* warp) { return warp->alive == 0; }) == 0) return false;
  for (auto& cluster : resident_) {
    if (cluster->liveThreads != 0) continue;
    for (const Block& block : cluster->blocks) asyncWork.endBlock(block);
    if (syncObserver)
      std::ranges::for_each(cluster->blocks, [&](const Block& block) { syncObserver->endBlock(block); });
    idle_.push_back(std::move(cluster));
  }
  return std::erase(resident_, nullptr) > 0;
}

// Work that no thread has asked after stays late while more blocks can start, since one of those may race with it.
bool Grid::landAsyncWork(const Round& round) {
  const bool isOut = !round.worked && !heldBack_ && isFull();
  if (!asyncWork.afterRound(!round.worked) && !(isOut && asyncWork.landAll())) return false;
  machine.noteMove();
  return true;
}

Grid::Round Grid::advance() {
  if (primary != nullptr && started_ == 0 && !primary->hasTriggered()) return {.stuck = true};
  ThreadScheduler& scheduler = machine.schedulerOverride != nullptr ? *machine.schedulerOverride : *scheduler_;
  const ThreadScheduler::Round plan = scheduler.round(waited_ || heldBack_);
  admit(plan.blocks);
  Round round;
  heldBack_ = false;
  const std::size_t count = warps_.size();
  for (std::size_t i = 0, at = plan.first == 0 ? 0 : plan.first % count; i < count;
       ++i, at = at + 1 == count ? 0 : at + 1) {
    Warp& warp = *warps_[plan.backwards ? count - 1 - at : at];
    if (!warp.canRun()) continue;
    const Warp::Outcome& outcome = warp.run(scheduler.turn(warp.block.number, warp.index));
    for (AccessObserver* observer : machine.accessObservers) observer->afterTurn(warp, outcome.lanes);
    heldBack_ |= outcome.instructions == 0;
    round.instructions += outcome.instructions;
    round.longestTurn = std::max(round.longestTurn, outcome.instructions);
    round.sleptNs = std::max(round.sleptNs, outcome.sleptNs);
    round.worked |= outcome.instructions > 0 && !outcome.polled;
  }
  if (!asyncWork.empty()) round.worked |= landAsyncWork(round);
  round.finished = retire();
  if (isDone()) asyncWork.landAll();
  quietRounds_ = round.finished ? 0 : quietRounds_ + 1;
  heldBack_ &= !round.worked;
  waited_ = !round.worked && !heldBack_;
  round.stuck = waited_ && round.instructions == 0 && isFull();
  if (!waited_ || !isFull()) workedAtNs_ = machine.nowNs;
  if (machine.nowNs - workedAtNs_ > thresholds::kLongestTriggerHoldNs) {
    if (primary != nullptr) primary->heldAtTrigger_ = false;
    if (heldAtTrigger_ && !hasTriggered()) heldAtTrigger_ = false;  // the others wait for those that are held
  }
  return round;
}

std::optional<ThreadSite> Grid::anyThread() const {
  if (warps_.empty()) return std::nullopt;
  // One that waits at a barrier is seldom the cause.
  const auto running = std::ranges::find_if(warps_, [](const Warp* warp) { return warp->canRun(); });
  return (running != warps_.end() ? *running : warps_.front())->site();
}

}  // namespace rewarp::cpu
