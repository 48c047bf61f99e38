#pragma once

#include "replayer/collectives/exchange.h"
#include "replayer/core/engine.h"
#include "replayer/run/peers.h"

namespace rewarp {

// Stands between the runner and an engine, and carries out collectives. NCCL's kernels are never replayed: this reads
// what a call sends from the engine's memory when it starts, and writes what it receives when it ends.
//
// With `Peers`, the other ranks run too. Without, the program's PeerData says what takes their place. Time spent on
// waiting for them is left off the clock, so that a slow rank makes no other time out.
class CollectiveEngine final : public Engine {
 public:
  CollectiveEngine(const Program& program, Engine& engine, Peers* peers)
      : program_(program), engine_(engine), peers_(peers) {}

  void start(VertexId id) override;
  State poll(VertexId id) override;
  bool isExact() const override { return engine_.isExact(); }
  Duration now() const override { return engine_.now() - (isExact() ? Duration() : waited_); }
  bool pass(Duration waited) override;
  std::optional<ThreadSite> whereIs(VertexId id) const override { return engine_.whereIs(id); }
  bool isStuck() const override { return !otherWork_.empty() && engine_.isStuck(); }
  std::uint64_t quietSteps() const override { return engine_.quietSteps(); }
  Stall explainHang() override { return engine_.explainHang(); }
  MemoryView* memory() override { return engine_.memory(); }
  std::uint64_t learntPointers() const override { return engine_.learntPointers(); }

 private:
  void startCollective(VertexId id);
  void requireMemory(VertexId id, Range range);
  Bytes read(VertexId id, Range range);
  void write(VertexId id, Range range, std::span<std::uint8_t> bytes);
  void writeAll(VertexId id, Bytes received);
  std::optional<Bytes> collect(VertexId id);

  const Program& program_;
  Engine& engine_;
  Peers* peers_;
  Exchange local_{Exchange::Waits::ForSenders};
  std::set<VertexId> posted_;
  std::set<VertexId> otherWork_;   // that runs
  std::vector<VertexId> awaited_;  // found blocked since anything else happened
  Duration waited_{};
};

// The first of the run's collectives whose last digits may be other than in the recording.
std::optional<VertexId> firstInexactCollective(const Program& program, std::span<const VertexId> order,
                                               const Peers* peers);

}  // namespace rewarp
