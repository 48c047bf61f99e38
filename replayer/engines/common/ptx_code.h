#pragma once

#include "replayer/schedule/runner.h"
#include "replayer/simulator/module.h"

namespace rewarp {

// The PTX of a trace, with every kernel that it launches decoded.
class PtxCode {
 public:
  // Reads up to the first operation that the CPU engine cannot run.
  explicit PtxCode(const TraceReader& trace, Decoding decoding = Decoding::Plain);
  // Reads nothing but what `take` is given.
  static PtxCode onDemand(const TraceReader& trace) { return {trace, OnDemand()}; }

  // A module, and then its functions. Throws Status::CannotRun for what the CPU engine cannot run.
  void take(const RecordedOp& recorded);

  // Why it cannot, or empty.
  const std::string& refusal() const { return refusal_; }
  std::shared_ptr<const cpu::Module> module(std::uint32_t id) const;
  // By function.
  const std::unordered_map<std::uint32_t, const cpu::Kernel*>& kernels() const { return kernels_; }
  // Of the run's launches with approximate, fused or matrix arithmetic, the one that was submitted first.
  std::optional<VertexId> firstInexact(const Program& program, const Run& run) const;

 private:
  struct OnDemand {};

  PtxCode(const TraceReader& trace, OnDemand) : trace_(trace), decoding_(Decoding::Watched) {}

  const TraceReader& trace_;
  Decoding decoding_;
  std::unordered_map<std::uint32_t, std::shared_ptr<const cpu::Module>> modules_;
  std::unordered_map<std::uint32_t, const cpu::Kernel*> kernels_;
  std::string refusal_;
};

}  // namespace rewarp
