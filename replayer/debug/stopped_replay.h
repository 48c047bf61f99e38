#pragma once

#include "format/model/blocks.h"
#include "replayer/debug/kernel_map.h"
#include "replayer/debug/protocol.h"
#include "replayer/debug/symbols/assignment_tracker.h"
#include "replayer/engines/common/backend.h"
#include "replayer/engines/common/ptx_code.h"
#include "replayer/run/hand_over_engine.h"
#include "replayer/schedule/runner.h"
#include "replayer/simulator/device.h"

namespace rewarp::debug {

// A GPU thread at this moment.
struct ThreadView {
  enum class State : std::uint8_t { NoLaunch, Unstarted, Alive, Ended };

  GpuThread id;
  State state{};
  const cpu::Grid* grid = nullptr;
  const cpu::Block* block = nullptr;  // while that is resident
  const cpu::Warp* warp = nullptr;
  unsigned lane = 0;
  cpu::Warp::LaneState standing{};
};

struct WrongOutput {
  std::string text;
  std::optional<std::uint64_t> address;  // of the first byte that differs, where the trace kept it
};

// The replay, standing still. What cannot be seen here throws Status::Usage with the reason.
class StoppedReplay {
 public:
  struct Buffer {
    OpId createdBy = 0;
    std::string what;
  };

  StoppedReplay(const RunContext& context, Engine& running, std::optional<Simulator> simulator,
                HandOverEngine* handing);

  const Program& program;
  const Outputs& outputs;
  const ObservationLog& observations;
  HandOverEngine* const gpu;  // null unless the simulator runs only the launches that a GPU hands to it

  // What comes next is a vertex, an instruction or nothing.
  Moment now = 0;
  std::optional<VertexId> vertex;
  const cpu::Warp* warp = nullptr;
  std::uint32_t instruction = 0;
  cpu::Mask lanes = 0;
  const Run* end = nullptr;

  std::vector<Moment> startedAt;  // by vertex
  std::vector<bool> finished;
  RangeMap<Buffer> buffers;
  mutable DebugInfoCache debugInfo;
  AssignmentTracker assignments;

  void noteStart(VertexId id);
  // The instruction that comes next is about to run.
  void noteInstruction();
  // For when the engine is gone.
  void forgetSimulator() { simulator_.reset(); }

  // Without it, the replay stops only between operations, and the next three throw.
  bool stepsThreads() const { return simulator_.has_value(); }
  void requireThreads() const;
  cpu::Device& device() const;
  const PtxCode& code() const;
  bool runsOnCpu(VertexId launch) const { return stepsThreads() && (gpu == nullptr || gpu->handsOver(launch)); }

  const cpu::Grid* gridOf(VertexId launch) const;
  const KernelMap& mapOf(const cpu::Kernel& kernel) const;
  const KernelMap& mapOf(const cpu::Grid& grid) const { return mapOf(*grid.launch.kernel); }
  bool hasThread(const GpuThread& thread) const;
  static GpuThread threadOf(const cpu::Warp& warp, unsigned lane);
  ThreadView find(const GpuThread& thread) const;
  // Once the focus's launch is not running, it stands for the thread with its indices in the one that is. Without a
  // focus, the thread that runs next.
  std::optional<ThreadView> subject(const std::optional<GpuThread>& focus) const;
  // The thread that faulted, or one that hangs.
  std::optional<GpuThread> culprit() const;

  Bytes read(const Place& place) const;
  // The allocation or variable around a global address, or an empty range.
  Range extentAround(std::uint64_t address) const;
  std::optional<Range> findVariable(const std::string& name, std::optional<VertexId> launch);
  // The operation at hand, as the host's time by which tensors are live.
  OpId time() const;
  // The one that the work at hand means by the address, or null.
  const Block* tensorAt(std::uint64_t address) const;
  // They count from 1, as they were made.
  std::uint64_t numberOf(const Block& tensor) const;
  // Such as "#t3, the bf16 tensor [8, 512] made at model.py:41".
  std::string describe(const Block& tensor) const;
  // What follows an address, such as " <element [3, 17] of #t3, the bf16 tensor ...>". Empty if it lies in no tensor.
  std::string placeInTensor(std::uint64_t address) const;
  // By its place among those that differ.
  WrongOutput wrongOutput(std::size_t index) const;

 private:
  bool isMemoryOnCpu() const { return stepsThreads() && (gpu == nullptr || gpu->isOnCpu()); }
  std::optional<VertexId> workAtHand() const;
  Bytes readGlobal(Range range) const;

  Engine& engine_;
  std::optional<Simulator> simulator_;
  mutable std::map<const cpu::Kernel*, KernelMap> maps_;
  const cpu::Kernel* lastKernel_ = nullptr;
  const KernelSymbols* symbolsOfLastKernel_ = nullptr;  // if it has DWARF
  mutable std::unordered_map<const Block*, std::uint64_t> tensorNumbers_;
};

// Whether the user's name is that of the symbol, with or without its scopes.
bool isNameOf(const std::string& name, std::string_view symbol);
std::string describeAddress(std::uint64_t generic);
// The address of the nth of its packed bytes.
std::uint64_t addressIn(schema::Place::Reader place, schema::Extent::Reader extent, std::uint64_t n);

}  // namespace rewarp::debug
