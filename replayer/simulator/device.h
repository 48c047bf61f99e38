#pragma once

#include <chrono>
#include <map>
#include <optional>

#include "format/base/message.h"
#include "format/base/range_map.h"
#include "format/model/region.h"
#include "replayer/core/observation.h"
#include "replayer/core/stall.h"
#include "replayer/schedule/thread_scheduler.h"
#include "replayer/simulator/machine/fault.h"
#include "replayer/simulator/machine/host_stores.h"
#include "replayer/simulator/module.h"

namespace rewarp::cpu {

class Grid;
class LaunchValues;
struct Machine;

// A GPU made of software: memory, modules and running kernels. Replay and emulation both use it.
//
// It has no streams or events. Its owner decides the order of work and calls `start`. Copies and fills are done at
// once; kernels move only in `advance`, one round at a time, and so does the clock that they read. The same calls
// therefore always give the same bytes, which is what lets a saved schedule repeat a race. After each round the device
// also checks whether the running work can ever end; see HangProver.
//
// One thread at a time may call it. Any call may throw Fault, or Error for what it cannot run; it is then of no more
// use.
class Device {
 public:
  struct Options {
    Owned<schema::Device> model;
    std::uint64_t residentBlocks = 0;  // of each kernel; 0 follows the model
    // Host addresses are this process's own: pinned, registered and managed memory and both sides of pageable copies
    // are used in place. Otherwise no address of an operation is ever used as a pointer.
    bool liveHost = false;
    std::function<void(std::string_view)> print;  // what kernels print
    HostStores* hostStores = nullptr;             // of a live host
    std::uint64_t shadowBytes = 512 * kMiB;       // for each launch that is checked for races
    std::vector<Word> traced{};                   // whose last writers `explain` should name
  };
  using Source = std::function<void(const ByteSink&)>;

  // How a launch runs. All but `threads` need a module that was decoded to be watched.
  struct LaunchPlan {
    std::unique_ptr<ThreadScheduler> threads{};  // or else the fair order
    Watch watch{};
    Observation* seen = nullptr;
    bool followsTrigger = false;      // it is a dependent launch
    std::optional<WorkId> primary{};  // a launch that has just started, at whose trigger this one does
    MemoryTiming memory{};
    std::function<std::unique_ptr<LaunchValues>(Grid&)> followValues{};
  };

  // What one round did.
  enum class Pace : std::uint8_t {
    Stuck,    // it is proven that nothing ends until memory changes or other work starts
    Polling,  // threads only waited, for memory or the clock
    Working,
    Finishing,  // a block or a piece of work ended
  };

  explicit Device(Options options);
  ~Device();

  void loadModule(std::uint32_t id, const std::shared_ptr<const Module>& code);
  // Gives a variable its address, before its module's first use. Others get addresses of the device's own.
  void placeGlobal(schema::Global::Reader global);
  // What a call does besides work: functions, unloading, limits, physical memory, mappings, arrays and textures.
  // Ignores other kinds.
  void apply(Operation::Reader op);
  // Gives physical memory bytes of the owner's, before it is mapped.
  void backPhysical(std::uint32_t id, std::uint64_t size, std::shared_ptr<std::uint8_t> bytes);

  // Launches and stream memory operations go on in `advance`; other work is done at once. Events, callbacks, graph
  // launches and shared changes are the owner's business. `staged` gives the bytes of a staged source; a staged
  // destination needs a live host. `work` must last until it is done.
  void start(WorkId id, Work::Reader work, const Source& staged = {}) { start(id, work, staged, {}); }
  void start(WorkId id, Work::Reader work, const Source& staged, LaunchPlan plan);
  // For a launch that has just started; see `Grid::runOnly`.
  void runOnly(WorkId id, std::span<const std::uint64_t> blocks);
  // Drops a launch where it stands, if it is running.
  void abandon(WorkId id);
  bool isRunning(WorkId id) const;
  bool anyRunning() const;
  // One round: each running kernel gives each of its warps a turn.
  Pace advance();
  // The clock that kernels see. It moves only in `advance`.
  std::chrono::nanoseconds now() const;
  // Some thread of a running kernel.
  std::optional<ThreadSite> whereIs(WorkId id) const;

  // For a debugger.
  Machine& machine();
  void mapVariables();  // which the next copy would do
  const std::map<WorkId, Grid>& grids() const;

  // Of warps, since a block or a piece of work last ended.
  std::uint64_t quietInstructions() const;
  // Runs a few more rounds to see what the running work does.
  Stall explain();
  // For `Options::traced`, before that work writes other than by a kernel.
  void noteWrite(Range range, WorkId work);

  // Empty if there is none.
  Range findVariable(std::uint32_t module, std::string_view name);
  // Packed rows.
  void read(schema::Place::Reader from, schema::Extent::Reader extent, const ByteSink& sink);
  void write(schema::Place::Reader to, schema::Extent::Reader extent, const Source& source);
  Region wholeOfArray(std::uint32_t id) const;
  bool isAllocated(Range range) const;
  // Whether the device chose this address itself: for code, its heap, an array, or a variable that was not placed.
  static bool isOwnAddress(std::uint64_t address);
  static bool isCodeAddress(std::uint64_t address);
  // On a GPU a pointer to a function may be a small number. Calls through these reach the addresses paired with them.
  void numberFunctions(std::multimap<std::uint64_t, std::uint64_t> addresses);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// How many such blocks one multiprocessor holds. Registers do not count, since PTX has unlimited ones.
std::uint32_t blocksPerMultiprocessor(schema::Device::Reader model, std::uint64_t threads, std::uint64_t sharedBytes);

}  // namespace rewarp::cpu
