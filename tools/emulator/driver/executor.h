#pragma once

#include <list>
#include <set>

#include "format/model/order_graph.h"
#include "recorder/capture/calls/process.h"
#include "replayer/core/graph_walker.h"
#include "replayer/simulator/device.h"
#include "tools/emulator/driver/failure.h"
#include "tools/emulator/driver/running_collectives.h"
#include "tools/emulator/driver/shared_objects.h"

namespace rewarp::emulator {

// Runs the operations that the recorder commits. They grow an order graph, as they would in replay, and that graph
// alone says what may run and what a sync waits for.
//
// One thread drives the engine. It runs the oldest runnable work alone, as most programs expect, and starts the next
// beside it only when it seems to wait for something, as a collective does whose other ranks are late. Another thread
// calls host functions.
class Executor final : public HostMemory::StoreLog {
 public:
  Executor(Process& process, const Owned<schema::Device>& model);

  // The code of the next module that the recorder loads.
  void expectModule(std::shared_ptr<const cpu::Module> code);

  // Not success once a kernel has faulted. All work has then ended for good.
  CUresult fault() const { return fault_; }
  // These two return early for a fault.
  bool isDone(schema::Target::Reader target);
  void awaitCallOf(std::uint32_t thread);
  // By its id in the trace.
  void awaitCommunicator(std::uint32_t communicator);
  // False if the work outlasts the limit.
  bool awaitIdle(std::chrono::nanoseconds limit);
  // On the device's thread, once all that needs no waiting is done. Not at all after a fault.
  void withDevice(const std::function<void(cpu::Device&)>& visit);
  // When the event's latest record happened.
  std::chrono::nanoseconds timeOf(std::uint32_t event);
  // Passes on what kernels have printed.
  void flush();

  void pause(const std::function<void(const Update&)>& updated, const cpu::HostStores::Visit& stored) override;
  void resume() override;

  // For a rank of a communicator, until it is closed.
  std::shared_ptr<Endpoint> openEndpoint(std::uint64_t key, std::uint32_t rank, std::uint32_t size);
  void closeEndpoint(Endpoint& endpoint);

  SharedObjects& sharedObjects() { return shared_; }

  static bool insideHostFunction();

 private:
  using Lock = std::unique_lock<std::mutex>;
  using Pace = cpu::Device::Pace;
  struct Running {
    VertexId id = 0;
    DeviceRun run;
  };

  // Under `mutex_`.
  void append(OpId id, Stamp stamp, Operation::Reader op);
  void release(VertexId id);
  void finish(VertexId id);
  void await(Lock& lock, const Clock& clock);
  // Waits until there is something to do.
  void awaitWork(Lock& lock);
  bool mayStartWork() const;
  VertexId takeRunnable();
  bool allDone(const Clock& clock) const;
  bool nobodyElseCanAct();
  std::string describe(VertexId id) const;

  // On the device's thread. Each lets go of the lock while the engine works.
  void runDevice();
  void start(Lock& lock, VertexId id);
  void serveVisit(Lock& lock);
  void mapPlacedGlobals();
  void unmapWhatIsDue(Range reused = {});
  void collectFinished(Lock& lock);
  void collectCollectives(Lock& lock);
  void endRun(Lock& lock, Running work);
  Pace runRound(Lock& lock);
  void advance(Lock& lock);
  [[noreturn]] void endHungProgram(Lock& lock);

  void runHostFunctions();
  void print(std::string_view text);

  Process& process_;
  const std::optional<std::uint64_t> chaosSeed_;
  std::atomic<CUresult> fault_ = CUDA_SUCCESS;
  SharedObjects shared_;

  std::mutex mutex_;  // taken after the recorder's
  std::condition_variable deviceWakes_;
  std::condition_variable hostWakes_;
  std::condition_variable functionsWake_;
  std::condition_variable roundEnds_;
  OrderGraph graph_;
  GraphWalker walker_;
  std::deque<VertexId> atOnce_;
  std::set<VertexId> runnable_;
  std::unordered_map<std::uint32_t, Chaos::Delay> nextDelays_;  // by stream
  std::unordered_map<OpId, Chaos::Delay> delays_;
  std::multimap<std::chrono::steady_clock::time_point, VertexId> delayed_;
  std::deque<VertexId> functionsDue_;  // the first may be running
  std::map<std::pair<OpId, std::int32_t>, HostFunction*> functions_;
  std::deque<std::shared_ptr<const cpu::Module>> modules_;
  std::unordered_map<OpId, Bytes> stagedBytes_;
  std::unordered_map<std::uint32_t, std::chrono::nanoseconds> eventTimes_;
  std::unordered_map<std::uint32_t, VertexId> lastCollectives_;  // by communicator
  bool hasNewsOfRanks_ = false;
  std::list<const Clock*> waiters_;
  std::deque<const std::function<void(cpu::Device&)>*> visits_;
  std::string printed_;
  std::uint32_t pauses_ = 0;
  bool inRound_ = false;
  cpu::HostStores hostStores_;  // the device thread's while in a round

  // The device thread's own.
  cpu::Device device_;
  std::vector<Operation::Reader> placedGlobals_;
  std::vector<Running> running_;
  RunningCollectives collectives_;
  std::map<VertexId, DeviceRun> runsOfCollectives_;
  std::chrono::steady_clock::time_point lastCollectiveStart_;
  std::vector<VertexId> delayedUnmaps_;
  VertexId oldestUnfinished_ = 0;
  std::uint64_t idleRounds_ = 0;  // in a row
  std::chrono::steady_clock::time_point lastChange_;
  std::chrono::steady_clock::time_point deviceTime_;  // the real time that the engine's clock has reached
  bool stuck_ = false;
  bool stuckAlone_ = false;  // nobody else could act at the last proof, so the next one holds for good
};

}  // namespace rewarp::emulator
