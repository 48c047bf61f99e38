#pragma once

#include <stdexcept>
#include <thread>

#include "format/base/error.h"
#include "format/model/work_traits.h"
#include "replayer/core/floats.h"
#include "replayer/core/level.h"
#include "replayer/core/memory_timing.h"
#include "replayer/core/program.h"
#include "replayer/core/stall.h"
#include "replayer/core/thread_hold.h"

namespace rewarp {

// The replayed work did something illegal. The engine is of no more use.
class DeviceFault : public std::runtime_error {
 public:
  explicit DeviceFault(const std::string& message, std::optional<VertexId> by = std::nullopt)
      : std::runtime_error(message), culprit(by) {}

  std::optional<VertexId> culprit;
  std::uint64_t address = 0;  // if it is known
};

// Running work never ends. The runner decides that, unless an engine runs the work to its end in `start`.
struct Hung {
  std::string limit{};  // that ran out, where the hang is not proven
};

// All that is left of a run waits for a collective whose other ranks never get there.
struct Unanswered {
  VertexId collective = 0;
};

// Throws Error for work that no engine can do.
inline void requireRunnable(const Vertex& vertex) {
  const Work::Reader work = vertex.work;
  if (vertex.point == Point::Submit && traitsOf(work).executes()) {
    fail(Status::BadFile, "it has no stream");
  }
  if (!isKnownWork(work)) fail(Status::CannotRun, "this rewarp does not know its kind of work");
}

// How the threads of one launch are ordered.
struct KernelOrder {
  std::optional<std::uint64_t> seed;
  std::optional<Level> level{};
  std::uint64_t sites = UINT64_MAX;
  std::vector<ThreadHold> holds{};
  std::optional<VertexId> primary{};  // a launch that has just started; this one starts at its trigger
  bool isPrimary = false;             // this is the `primary` of the launch that starts next
  MemoryTiming memory{};
  ByteView parameters{};  // if there are any, they stand in for the recorded ones

  bool steers() const { return seed || !holds.empty() || memory.any(); }
};

// An idle engine's memory, by the addresses and with the pointers that the trace has.
class MemoryView {
 public:
  virtual ~MemoryView() = default;
  // Whether the bytes are memory that the trace names.
  virtual bool holds(Range range) const = 0;
  // These three leave pointers as the engine has them, and are quick.
  virtual void save(Range range, std::span<std::uint8_t> into) = 0;
  virtual void restore(Range range, std::span<std::uint8_t> from) = 0;
  virtual void fill(const RangeSet& bytes, std::uint8_t value) = 0;
  // One hash of each, also of pointers as the engine has them. Only those of one kind of engine can be compared.
  virtual std::vector<std::uint64_t> hash(std::span<const Range> ranges) = 0;
  virtual Bytes read(Range range) = 0;
  virtual void write(Range range, const std::function<void(const ByteSink&)>& source) = 0;
  virtual void read(schema::Place::Reader place, schema::Extent::Reader extent, const ByteSink& sink) = 0;
  // One scan of each. With a stand-in, the numbers of their classes are then replaced.
  virtual std::vector<FloatScan> scanFloats(std::span<const Floats> all, std::optional<StandIn> standIn) = 0;
  // Empty if there is none. One that the trace has no address for gets the engine's.
  virtual Range findVariable(std::uint32_t module, const std::string& name) = 0;
};

// Does what a program's vertices say, in the order that the runner gives them. An object serves for one run.
//
// An engine knows nothing of streams, events or syncs: those are edges of the graph, and the runner has obeyed them
// before it calls `start`. The runner then polls the work, and calls `pass` while it waits. On a GPU that only lets
// real time go by. An exact engine, the CPU engine, runs one round in each `pass` and has a clock of its own, so that
// its time-outs and results do not depend on the machine.
//
// Any call may throw DeviceFault, and `pass` Unanswered. EngineBase has what the real engines share.
class Engine {
 public:
  enum class State : std::uint8_t {
    Done,
    Running,
    Blocked,  // cannot end until something else has run
  };

  virtual ~Engine() = default;
  // Only a choice may still be running when this returns.
  virtual void start(VertexId id) = 0;
  virtual State poll(VertexId id) = 0;

  // An exact engine has its own clock, and moves only in `pass`, one round at a time.
  virtual bool isExact() const { return false; }
  virtual Duration now() const { return std::chrono::steady_clock::now().time_since_epoch(); }
  // Lets time go by, in a wait that has lasted so long. True if running work was seen to get further.
  virtual bool pass(Duration waited) {
    if (waited >= std::chrono::milliseconds(2)) std::this_thread::sleep_for(std::chrono::microseconds(100));
    return false;
  }
  // For the next launch.
  void orderThreads(KernelOrder order) { nextOrder_ = std::move(order); }
  // The thread that faulted, or else one that has not ended.
  virtual std::optional<ThreadSite> whereIs(VertexId /*id*/) const { return std::nullopt; }
  // For an exact engine: whether it has proven that no running work ends, and how many instructions have run since a
  // block or a piece of work last ended.
  virtual bool isStuck() const { return false; }
  virtual std::uint64_t quietSteps() const { return 0; }
  // The engine is of no more use after this.
  virtual Stall explainHang() { return {}; }
  virtual MemoryView* memory() { return nullptr; }
  virtual std::uint64_t learntPointers() const { return 0; }
  // Moves its memory off the card until `unpark`, and must not be used meanwhile. False if running work outlasts the
  // limit.
  virtual bool park(Duration /*limit*/) { return true; }
  virtual void unpark() {}

 protected:
  KernelOrder takeOrder() { return std::exchange(nextOrder_, {}); }

 private:
  KernelOrder nextOrder_;
};

// Ends all work at once, for a dry run that only asks which orders the graph allows.
class IdleEngine final : public Engine {
 public:
  void start(VertexId /*id*/) override {}
  State poll(VertexId /*id*/) override { return State::Done; }
};

}  // namespace rewarp
