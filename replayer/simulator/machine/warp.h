#pragma once

#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "replayer/schedule/thread_scheduler.h"
#include "replayer/simulator/machine/call_sites.h"
#include "replayer/simulator/machine/fault.h"
#include "replayer/simulator/machine/kernel.h"
#include "replayer/simulator/machine/registers.h"
#include "replayer/simulator/machine/value_observer.h"

namespace rewarp::cpu {

class Block;
class Grid;

// 32 threads, with independent thread scheduling as GPUs have had it since Volta.
//
// The lanes that stand at one instruction of one call form a path, and a handler runs once for all of them. A branch
// may split a path. There is no reconvergence stack: the path at the lowest address always runs first, and the decoder
// lays blocks out so that this alone makes paths meet again. A path that has been first for many turns yields to the
// others, because it may be spinning on a lock that another lane of the warp holds. Lanes that reach a collective early
// wait there as a `gathering` path.
class Warp : public Registers {
 public:
  struct Outcome {
    std::uint32_t instructions = 0;
    std::uint32_t sleptNs = 0;
    Mask lanes = 0;
    bool polled = false;  // the turn ended because the threads only waited
  };

  // Where some lanes stand, between turns.
  struct Stop {
    Mask lanes = 0;
    std::uint32_t site = 0;  // see `ownSite`
    bool gathering = false;
  };

  // One call that a thread is in.
  struct Activation {
    std::uint32_t instruction = 0;  // the next to run, or the call
    const std::byte* registers = nullptr;
    std::uint32_t stackBase = 0;
  };
  // Where a thread stands, for an InstructionObserver or after the run.
  struct LaneState {
    enum class State : std::uint8_t { Running, Ready, AtBarrier, Gathering };

    State state{};
    std::vector<Activation> calls;  // outermost first
  };

  Warp(Block& owner, std::uint32_t number);
  // Makes it new, for another block of the grid.
  void restart();
  bool canRun() const { return !atBarrier && !paths_.empty() && (!paths_.front().gathering || runnableLanes() != 0); }
  const Outcome& run(const ThreadScheduler::Turn& turn);
  // These three are for proving and explaining a hang. Equal hashes mean that the warp would do the same again.
  std::uint64_t stateHash() const;
  Mask runnableLanes() const;
  std::vector<Stop> stops() const;
  // The lane must be alive.
  LaneState stateOfLane(unsigned lane) const;
  // Of some live thread.
  ThreadSite site() const;
  // These two speak of the instruction that is running. The second gives its index, or that of the innermost call in
  // the program's own source that leads to it.
  ThreadSite site(unsigned lane, const Instruction& at) const { return siteAt(lane, &at, frame_); }
  std::uint32_t ownSite(const Instruction& at) const { return ownSite(&at, frame_); }
  // The same, of the barrier where it waits.
  std::uint32_t barrierSite() const { return ownSite(paths_.front().next - 1, paths_.front().frame); }
  // These two speak of the running instruction and all the calls that lead to it. A warp knows only one CallSites.
  DeviceStack stack(const Instruction& at) const;
  std::uint32_t callSite(const Instruction& at, CallSites& sites) const { return callSite(&at, frame_, sites); }

  Grid& grid;
  Block& block;
  const std::uint32_t index;  // within the block
  const bool hasWatchedProducts;
  std::array<Row<std::uint32_t>, 3> threadIndex{};
  Mask alive = 0;
  std::optional<std::uint32_t> atBarrier;
  std::uint32_t barrierResult = 0;
  Mask atClusterBarrier = 0;
  std::uint64_t productGroups = 0;        // that it has committed
  bool awaitsProducts = false;            // a SyncObserver must see what it does with its registers
  const Instruction* gathered = nullptr;  // while a handler is given a copy of it
  ValueObserver* values = nullptr;        // while its launch's are followed

  // For handlers. After one of these the handler must do no more with registers.
  void jump(const Instruction& from, Mask lanes, std::uint32_t target) {
    next_ = &kernel_.code[target];
    split(from, lanes);
  }
  // `from.immediate` is the index of a Kernel::Call. `routines` has one for each lane.
  void call(const Instruction& from, Mask lanes, const Row<std::uint32_t>& routines);
  void leave(const Instruction& from, Mask lanes);
  void exit(const Instruction& from, Mask lanes);
  // The lanes run this instruction again later.
  void retry(const Instruction& from, Mask lanes);
  void endTurn() {
    stop_ = kernel_.code.data();
    turnEnded_ = true;
  }
  // The handler of every collective.
  static void gather(Warp& warp, const Instruction& instruction, Mask lanes);

  // A loop that reads the same from the same place again is waiting.
  void notePoll(const Instruction& instruction, std::uint64_t address, std::uint64_t value);
  void noteStore() { stored_ = true; }
  void sleep(std::uint32_t nanoseconds);

  // Runs a handler that only computes, with other rows in place of the frame's.
  void runOn(std::span<Line> rows, const Instruction& instruction, Mask lanes) {
    std::byte*& bank = banks_[static_cast<unsigned>(Operand::Bank::Frame)];
    std::byte* const own = std::exchange(bank, reinterpret_cast<std::byte*>(rows.data()));
    instruction.run(*this, instruction, lanes);
    bank = own;
  }

  std::uint32_t frameNumber() const { return frame_->number; }
  bool isInCall() const { return frame_->caller != nullptr; }
  // Of the kernel's own routine, wherever the lanes are.
  Row<std::uint32_t>& rowOfKernel(std::uint32_t offset) {
    return *reinterpret_cast<Row<std::uint32_t>*>(reinterpret_cast<std::byte*>(frames_.front()->registers.data()) +
                                                  offset);
  }

  // Local memory. An address is an offset into the thread's stack.
  std::uint32_t stackBase() const { return frame_->stackBase; }
  std::uint32_t stackStride() const { return stackStride_; }
  std::uint32_t stackTop() const { return frame_->stackTop; }
  std::uint8_t* stackOf(unsigned lane) { return stack_.data() + std::size_t{lane} * stackStride_; }
  std::span<const std::uint8_t> localMemory(unsigned lane) const {
    return std::span(stack_).subspan(std::size_t{lane} * stackStride_, stackStride_);
  }
  // Returns the address of that many more bytes, which last until the function returns.
  std::uint32_t growStack(std::uint64_t bytes, std::uint64_t alignment, Mask lanes);
  // Frees those from `top` on, unless other lanes of the call may still use them.
  void shrinkStack(std::uint64_t top, Mask lanes);

  [[noreturn]] static void fault(Fault::Kind kind, unsigned lane, const std::string& message,
                                 std::uint64_t address = 0);

 private:
  // One call of one function, for all lanes that have made it.
  struct Frame {
    Frame* caller = nullptr;
    const Instruction* callSite = nullptr;
    const Kernel::Routine* routine = nullptr;
    std::uint32_t number = 0;  // its place in `frames_`
    std::uint32_t depth = 0;
    std::uint32_t charge = 0;  // what a thread's stack would hold besides local memory
    std::uint32_t stackBase = 0;
    std::uint32_t stackTop = 0;
    Mask lanes = 0;
    std::vector<Line> registers;
    std::vector<Frame*> callees;
    mutable std::uint32_t firstSite = 0;  // see CallSites::enter; 0 until it is asked for
  };
  struct Path {
    const Instruction* next = nullptr;
    Frame* frame = nullptr;
    Mask lanes = 0;
    bool gathering = false;  // at a collective, for other lanes
  };

  static bool isBehind(const Path& a, const Path& b);
  void add(Path path);
  // Only `lanes` go on as the running path, from wherever the caller says.
  void split(const Instruction& from, Mask lanes) {
    stop_ = &from;
    jumped_ = true;
    if (lanes != running_) leaveBehind(from, lanes);
  }
  void leaveBehind(const Instruction& from, Mask lanes);
  bool takeOnlyPath(Mask lanes);
  bool takePath(Mask lanes);
  void runObserved(const Instruction& instruction);
  template <bool Observed>
  void runPath(std::uint32_t budget);
  const Instruction* nextMeeting() const;
  void yieldIfDue(Mask lanes);
  void enter(Frame& frame);
  Frame& frameFor(const Instruction& site, const Kernel::Routine& routine, Mask lanes);
  void reserveStack(std::uint64_t top, std::uint32_t charge, Mask lanes);
  void abandon(Frame& frame, Mask lanes);
  void copySlots(Mask lanes, const std::vector<Kernel::Slot>& from, std::uint32_t fromBase,
                 const std::vector<Kernel::Slot>& to, std::uint32_t toBase);
  void releaseGathered();
  void runGathered(const Instruction& sample, Mask lanes);
  std::uint32_t ownSite(const Instruction* at, const Frame* frame) const {
    return frame->caller == nullptr ? at - kernel_.code.data() : ownSiteInCall(at, frame);
  }
  std::uint32_t ownSiteInCall(const Instruction* at, const Frame* frame) const;
  std::uint32_t callSite(const Instruction* at, const Frame* frame, CallSites& sites) const {
    return frame->caller == nullptr ? at - kernel_.code.data() : callSiteInCall(at, frame, sites);
  }
  std::uint32_t callSiteInCall(const Instruction* at, const Frame* frame, CallSites& sites) const;
  ThreadSite siteAt(unsigned lane, const Instruction* at, const Frame* frame) const;

  const Kernel& kernel_;
  std::vector<Path> paths_;  // all but the running one
  Frame* frame_ = nullptr;
  Mask running_ = 0;
  const Instruction* next_ = nullptr;
  const Instruction* stop_ = nullptr;        // where the straight run ends
  const Instruction* observedAt_ = nullptr;  // where the running path is, while there is an InstructionObserver
  ThreadScheduler::Pause pause_;
  const Instruction* pauseAt_ = nullptr;
  bool jumped_ = false;
  bool turnEnded_ = false;
  Outcome outcome_;
  bool stored_ = false;
  std::uint32_t pollCount_ = 0;
  std::array<std::uint64_t, 8> lastPolls_{};
  Mask yielding_ = 0;
  std::uint32_t turnsInFront_ = 0;
  std::vector<std::unique_ptr<Frame>> frames_;  // the first is the kernel's
  std::vector<Frame*> idleFrames_;
  std::vector<std::uint8_t> stack_;
  std::uint32_t stackStride_ = 0;
};

}  // namespace rewarp::cpu
