// Paths: which lanes run next, and where they part and meet.
#include "replayer/simulator/machine/warp.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "format/base/hash.h"
#include "format/model/thresholds.h"
#include "replayer/simulator/machine/device_stack.h"
#include "replayer/simulator/machine/grid.h"

namespace rewarp::cpu {

Warp::Warp(Block& owner, std::uint32_t number)
    : grid(owner.grid),
      block(owner),
      index(number),
      hasWatchedProducts(grid.syncObserver && grid.launch.kernel->hasProducts &&
                         !grid.launch.kernel->flowOfCode.empty()),
      kernel_(*grid.launch.kernel) {
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    const Shape position = positionIn(grid.launch.block, index * kLanes + lane);
    for (std::size_t axis = 0; axis < 3; ++axis) threadIndex[axis][lane] = position[axis];
  }
  banks_[static_cast<unsigned>(Operand::Bank::Constants)] = reinterpret_cast<std::byte*>(grid.launch.constants.data());
  Frame& root = *frames_.emplace_back(std::make_unique<Frame>());
  root.routine = &kernel_.routines.front();
  root.registers.resize(root.routine->registerBytes / sizeof(Line));
  reserveStack(root.routine->stackBytes, 0, 1);
}

void Warp::restart() {
  const std::uint64_t threads = volumeOf(grid.launch.block) - index * kLanes;
  alive = threads >= kLanes ? kAllLanes : (Mask{1} << threads) - 1;
  atBarrier.reset();
  atClusterBarrier = yielding_ = turnsInFront_ = 0;
  lastPolls_ = {};
  productGroups = 0;
  awaitsProducts = false;
  Frame& root = *frames_.front();
  root.stackTop = root.routine->stackBytes;
  std::memset(static_cast<void*>(root.registers.data()), 0, root.routine->registerBytes);
  std::ranges::fill(stack_, 0);
  paths_.clear();
  Path& path = paths_.emplace_back();
  path.next = kernel_.code.data();
  path.frame = &root;
  path.lanes = alive;
}

void Warp::fault(Fault::Kind kind, unsigned lane, const std::string& message, std::uint64_t address) {
  Fault fault(kind, message);
  fault.lane = lane;
  fault.address = address;
  throw std::move(fault);
}

std::uint32_t Warp::ownSiteInCall(const Instruction* at, const Frame* frame) const {
  const auto indexOf = [&](const Instruction* instruction) { return instruction - kernel_.code.data(); };
  const Instruction* innermost = at;
  for (; frame != nullptr; at = frame->callSite, frame = frame->caller) {
    if (kernel_.sourceOf(indexOf(at)).isOwn) return indexOf(at);
    if (kernel_.sourceOf(indexOf(innermost)).file.empty()) innermost = at;
  }
  return indexOf(innermost);
}

std::uint32_t Warp::callSiteInCall(const Instruction* at, const Frame* frame, CallSites& sites) const {
  const Kernel::Routine& routine = *frame->routine;
  if (frame->firstSite == 0) frame->firstSite = sites.enter(callSite(frame->callSite, frame->caller, sites), routine);
  const std::uint32_t instruction = at - kernel_.code.data();
  // Lanes may come to one collective from different functions.
  const bool isInFrame = instruction - routine.entry < routine.size;
  return isInFrame && frame->firstSite != CallSites::kNone ? frame->firstSite + instruction - routine.entry
                                                           : instruction;
}

DeviceStack Warp::stack(const Instruction& at) const {
  std::vector<std::uint32_t> calls;
  const Instruction* call = &at;
  for (const Frame* frame = frame_; frame != nullptr; call = frame->callSite, frame = frame->caller)
    calls.push_back(call - kernel_.code.data());
  return cpu::stackOf(kernel_, calls);
}

ThreadSite Warp::siteAt(unsigned lane, const Instruction* at, const Frame* frame) const {
  const Kernel::Location& location = kernel_.sourceOf(ownSite(at, frame));
  return {block.index,
          {threadIndex[0][lane], threadIndex[1][lane], threadIndex[2][lane]},
          std::string(location.file),
          location.line};
}

ThreadSite Warp::site() const {
  const Path& path = paths_.front();
  return siteAt(firstLane(path.lanes), atBarrier ? path.next - 1 : path.next, path.frame);
}

std::uint64_t Warp::stateHash() const {
  std::uint64_t sum = drawFrom(alive, atBarrier.value_or(Block::kBarriers), barrierResult, atClusterBarrier,
                               block.barrierHash(), hash64(stack_));
  for (const Path& path : paths_)
    sum += drawFrom(addressOf(path.next), addressOf(path.frame), path.lanes, path.gathering);
  for (const auto& frame : frames_) {
    const ByteView registers(reinterpret_cast<const std::uint8_t*>(frame->registers.data()),
                             frame->registers.size() * sizeof(Line));
    sum += drawFrom(addressOf(frame.get()), addressOf(frame->callSite), frame->stackTop, hash64(registers));
  }
  return sum;
}

Mask Warp::runnableLanes() const {
  Mask lanes = 0;
  for (const Path& path : paths_) lanes |= atBarrier || path.gathering ? 0 : path.lanes;
  return lanes;
}

std::vector<Warp::Stop> Warp::stops() const {
  std::vector<Stop> all(paths_.size());
  std::ranges::transform(paths_, all.begin(), [&](const Path& path) {
    return Stop{path.lanes, ownSite(atBarrier ? path.next - 1 : path.next, path.frame), path.gathering};
  });
  return all;
}

Warp::LaneState Warp::stateOfLane(unsigned lane) const {
  using State = LaneState::State;
  const auto found = std::ranges::find_if(paths_, [&](const Path& path) { return (path.lanes & kLaneBit[lane]) != 0; });
  const bool runs = found == paths_.end();
  const Path path = runs ? Path{observedAt_, frame_} : *found;
  LaneState state{runs             ? State::Running
                  : atBarrier      ? State::AtBarrier
                  : path.gathering ? State::Gathering
                                   : State::Ready,
                  {}};
  const Instruction* at = path.next;
  for (const Frame* frame = path.frame; frame != nullptr; at = frame->callSite, frame = frame->caller) {
    state.calls.push_back({static_cast<std::uint32_t>(at - kernel_.code.data()),
                           reinterpret_cast<const std::byte*>(frame->registers.data()), frame->stackBase});
  }
  std::ranges::reverse(state.calls);
  return state;
}

void Warp::enter(Frame& frame) {
  frame_ = &frame;
  banks_[static_cast<unsigned>(Operand::Bank::Frame)] = reinterpret_cast<std::byte*>(frame.registers.data());
}

// Compares them in the deepest call that both are in. A path that has yet to make a call is behind one inside it.
bool Warp::isBehind(const Path& a, const Path& b) {
  std::array<Path, 2> both = {a, b};
  while (both[0].frame != both[1].frame) {
    Path& deeper = both[both[0].frame->depth < both[1].frame->depth ? 1 : 0];
    deeper = {deeper.frame->callSite, deeper.frame->caller};
  }
  return std::pair(both[0].next, a.frame->depth) < std::pair(both[1].next, b.frame->depth);
}

[[gnu::noinline]] void Warp::add(Path path) {
  for (Path& other : paths_) {
    if (other.next != path.next || other.frame != path.frame || other.gathering != path.gathering) continue;
    other.lanes |= path.lanes;
    return;
  }
  paths_.push_back(path);
}

void Warp::leaveBehind(const Instruction& from, Mask lanes) {
  add({&from + 1, frame_, running_ & ~lanes});
  running_ = lanes;
}

void Warp::exit(const Instruction& from, Mask lanes) {
  split(from, lanes);
  running_ = 0;
  alive &= ~lanes;
  for (Frame* frame = frame_; frame->caller != nullptr; frame = frame->caller) abandon(*frame, lanes);
  block.noteExit(*this, lanes);
  if (!paths_.empty()) releaseGathered();
}

void Warp::retry(const Instruction& from, Mask lanes) {
  split(from, lanes);
  next_ = &from;
  turnEnded_ = outcome_.polled = true;
}

void Warp::notePoll(const Instruction& instruction, std::uint64_t address, std::uint64_t value) {
  constexpr std::uint64_t kOdd = 0x9E3779B97F4A7C15;
  const std::uint64_t key = (address * kOdd + value) * kOdd + (&instruction - kernel_.code.data()) + 1;
  if (std::ranges::count(lastPolls_, key) == 0) {
    lastPolls_[pollCount_++ % lastPolls_.size()] = key;
    return;
  }
  outcome_.polled = true;
  endTurn();
}

void Warp::sleep(std::uint32_t nanoseconds) {
  outcome_.sleptNs = nanoseconds;
  outcome_.polled = true;
  endTurn();
}

// What `takePath` does for a warp that is all in one place, as most are.
[[gnu::always_inline]] inline bool Warp::takeOnlyPath(Mask lanes) {
  if (paths_.size() != 1 || yielding_ != 0) return false;
  const Path& path = paths_.front();
  if (path.gathering || (path.lanes & ~lanes) != 0 || path.next == pauseAt_) return false;
  next_ = path.next;
  outcome_.lanes |= running_ = path.lanes;
  enter(*path.frame);
  paths_.clear();
  return true;
}

[[gnu::noinline]] bool Warp::takePath(Mask lanes) {
  const auto freeLanes = [&](const Path& path) {
    return path.next == pauseAt_ && !pause_.once ? lanes & ~pause_.lanes : lanes;
  };
  Path* best = nullptr;
  for (Path& path : paths_) {
    if (path.gathering || (path.lanes & freeLanes(path) & ~yielding_) == 0) continue;
    if (best == nullptr || isBehind(path, *best)) best = &path;
  }
  if (best == nullptr) return std::exchange(yielding_, 0) != 0 && takePath(lanes);
  lanes = freeLanes(*best);
  pause_.once &= best->next != pauseAt_;
  next_ = best->next;
  outcome_.lanes |= running_ = best->lanes & lanes;
  enter(*best->frame);
  if ((best->lanes &= ~lanes) == 0) paths_.erase(paths_.begin() + (best - paths_.data()));
  return true;
}

const Instruction* Warp::nextMeeting() const {
  const Instruction* meeting = kernel_.code.data() + kernel_.code.size();
  for (const Path& path : paths_) {
    if (path.frame == frame_ && path.next > next_) meeting = std::min(meeting, path.next);
  }
  return meeting;
}

[[gnu::always_inline]] inline void Warp::runObserved(const Instruction& instruction) {
  if (InstructionObserver* observer = grid.machine.instructionObserver)
    observer->before(*this, (observedAt_ = &instruction) - kernel_.code.data(), running_);
  const Mask lanes = running_ & (test({instruction.guard}) ^ instruction.guardFlip);
  if (awaitsProducts && lanes != 0) grid.syncObserver->beforeInstruction(*this, instruction, lanes);
  if (values != nullptr) {
    values->run(instruction, running_, lanes);
  } else if (lanes != 0) {
    instruction.run(*this, instruction, lanes);
  }
}

template <bool Observed>
[[gnu::always_inline]] inline void Warp::runPath(std::uint32_t budget) {
  const Instruction* const meeting = nextMeeting();
  const Instruction* at = nullptr;
  try {
    do {
      const Instruction* const first = at = next_;
      const Instruction* const end = at < pauseAt_ ? std::min(meeting, pauseAt_) : meeting;
      stop_ = at + std::min<std::ptrdiff_t>(end - at, budget - outcome_.instructions);
      jumped_ = false;
      do {
        if constexpr (Observed) {
          runObserved(*at);
        } else if (const Mask lanes = running_ & (test({at->guard}) ^ at->guardFlip); lanes != 0) {
          at->run(*this, *at, lanes);
        }
      } while (++at < stop_);
      outcome_.instructions += at - first;
      if (!jumped_) next_ = at;
    } while (paths_.empty() && running_ != 0 && !turnEnded_ && outcome_.instructions < budget && next_ != pauseAt_);
  } catch (Fault& fault) {
    fault.site = siteAt(fault.lane, at, frame_);
    fault.site.stack = stack(*at);
    throw;
  }
  if constexpr (Observed) observedAt_ = nullptr;
  if (running_ == 0) return;
  if (!paths_.empty()) [[unlikely]]
    return add({next_, frame_, running_});
  Path& path = paths_.emplace_back();  // field by field, or the next turn's loads would stall
  path.next = next_;
  path.frame = frame_;
  path.lanes = running_;
}

// Lanes that spin for a lock must let the lane that holds it go on, wherever that is.
inline void Warp::yieldIfDue(Mask lanes) {
  if (paths_.size() < 2 || std::ranges::count(paths_, false, &Path::gathering) < 2) {
    yielding_ = turnsInFront_ = 0;
  } else if ((turnsInFront_ += outcome_.polled ? thresholds::kWeightOfWaiting : 1) >= thresholds::kTurnsBeforeYield) {
    yielding_ |= lanes;
    turnsInFront_ = 0;
  }
}

const Warp::Outcome& Warp::run(const ThreadScheduler::Turn& turn) {
  pause_ = turn.pause;
  pauseAt_ = std::to_address(kernel_.code.end());
  if (turn.pause.instruction != UINT32_MAX) [[unlikely]]
    pauseAt_ = kernel_.code.data() + std::min<std::size_t>(pause_.instruction, kernel_.code.size());
  outcome_ = {};
  turnEnded_ = stored_ = false;
  running_ = 0;
  while (!turnEnded_ && outcome_.instructions < turn.instructions && !paths_.empty() &&
         (takeOnlyPath(turn.lanes) || takePath(turn.lanes))) {
    if (grid.machine.instructionObserver != nullptr || hasWatchedProducts || values != nullptr) {
      runPath<true>(turn.instructions);
    } else {
      runPath<false>(turn.instructions);
    }
  }
  if (outcome_.instructions > 0) yieldIfDue(running_);
  outcome_.polled &= !stored_ && outcome_.instructions <= thresholds::kLongestWaitingTurn;
  return outcome_;
}

}  // namespace rewarp::cpu
