#pragma once

#include "replayer/engines/common/backend.h"
#include "replayer/engines/cpu/cpu_engine.h"
#include "replayer/run/fetched_memory.h"
#include "replayer/run/hand_over.h"
#include "replayer/run/hand_over_code.h"
#include "replayer/run/lent_images.h"

namespace rewarp {

// Stands between the runner and a GPU, and gives some launches to the CPU engine instead.
//
// When such a launch starts, the GPU is idle and has its input. A CpuEngine gets the launch's module and a mapping for
// each live allocation, whose bytes are fetched as they are used. It then gets the launch itself, with the runner's
// KernelOrder and the run's ObservationLog, just as in a run of its own. The launch runs to its end inside `start`, so
// no other work can change the memory under it.
//
// Outputs cannot tell whether an order of its threads did harm: the two engines round differently, and a sample leaves
// most results out. So a launch that is on trial is compared where it stands, with its control, which is the same
// blocks on the CPU engine in the default order. Both have a fresh engine, so that they read the same clock.
//
// A sample is the start of a legal run, in which the other blocks are late. Its races and faults are therefore real,
// but it may wait for ever for a block that is left out. A launch can also fail here for want of what only the GPU has,
// such as the host's stores or a pointer into the driver's heap. So on trial, a failure is the launch's own only if the
// control does not share it, and a hang only if all blocks ran. Any other is its result's `shortfall`.
class HandOverEngine final : public Engine {
 public:
  struct Orders {
    HandOverUse use{};
    std::span<const HandOver> handOvers{};
    Duration longestTrial{};  // in real time; 0 for no limit
    std::uint64_t residentBlocks = 0;
    Timeouts timeouts{};
  };

  // The GPU's engine must have a context of its own, in which it is not asked to watch the launches that are handed
  // over.
  HandOverEngine(const RunContext& context, Engine& gpu, HandOverCode& code, const Orders& orders,
                 std::function<void(OpId)> onProgress);

  bool hasTrialsLeft() const { return results_.size() < handOvers_.size(); }
  const std::vector<HandOverResult>& results() const { return results_; }

  void start(VertexId id) override;
  State poll(VertexId id) override;
  Duration now() const override { return gpu_.now(); }
  bool pass(Duration waited) override { return gpu_.pass(waited); }
  std::optional<ThreadSite> whereIs(VertexId id) const override { return (isOnCpu() ? *cpu_ : gpu_).whereIs(id); }
  Stall explainHang() override { return (isOnCpu() ? *cpu_ : gpu_).explainHang(); }
  MemoryView* memory() override { return gpu_.memory(); }
  std::uint64_t learntPointers() const override { return gpu_.learntPointers(); }

  // The rest is for a debugger. From now on, one CPU engine serves all launches.
  Simulator keepSimulator();
  HandOverCode& code() { return code_; }
  // Before the launch starts. False if it cannot be.
  bool handOver(VertexId launch);
  bool handsOver(VertexId launch) const { return handOvers_.contains(launch); }
  std::vector<HandOver> handOvers() const;
  // Whether a launch is running on the CPU engine, or has failed there.
  bool isOnCpu() const { return memory_.has_value(); }

 private:
  std::uint32_t functionOf(VertexId launch) const { return program_.vertex(launch).work.getLaunch().getFunction(); }
  void noteObjects(VertexId id);
  std::string obstacleTo(VertexId launch);

  void makeCpuEngine(const RunContext& context);
  void define(OpId operation);
  void placeVariables(std::uint32_t module);
  void lendMemory();
  void reclaimMemory();
  void execute(VertexId id, KernelOrder order, HandOverResult& result);
  void runRounds(VertexId id, HandOverResult& result);

  // True if the launch is done, so that the GPU need not run it.
  bool takeEffect(VertexId id, KernelOrder order);
  void runTrial(VertexId id, KernelOrder order, HandOverResult& result);
  void executeOnTrial(VertexId id, const RunContext& context, KernelOrder order, HandOverResult& result);
  void requireNoAliases(const RangeSet& used);

  const Program& program_;
  Engine& gpu_;
  HandOverCode& code_;
  Orders orders_;
  std::function<void(OpId)> onProgress_;
  HostSignals signals_;  // it learns nothing, since the host stands still during a launch
  RunContext context_;
  std::map<VertexId, HandOver> handOvers_;
  std::vector<HandOverResult> results_;

  // What the GPU has.
  std::set<VertexId> running_;
  RangeMap<std::string> live_;  // with what a fault calls each
  LentImages images_;
  std::vector<OpId> settings_;  // calls that bear on later launches

  // What the CPU engine has.
  std::optional<FetchedMemory> memory_;
  std::unique_ptr<CpuEngine> cpu_;
  bool keepsCpuEngine_ = false;
  std::set<OpId> defined_;
  RangeSet ownVariables_;  // which it does not fetch
  std::vector<Range> lent_;
};

}  // namespace rewarp
