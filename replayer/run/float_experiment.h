#pragma once

#include "replayer/core/engine.h"
#include "replayer/run/inspection.h"

namespace rewarp {

// Runs a launch ahead of its turn with some of its input replaced, to learn what its NaNs or infinities depend on. Each
// try starts from the same memory, which is put back at the end, so the run goes on as if nothing had happened. No
// other work may be running.
class FloatExperiment {
 public:
  // See `Inspection::Kind::Attribute` for what the inspection holds.
  FloatExperiment(const Program& program, Engine& engine, VertexId launch, const Inspection& inspection);

  void attribute(InspectionResult& result);
  void flatten(InspectionResult& result);

 private:
  // What the launch leaves in the target. Memory is put back.
  FloatScan tryWith(std::span<const Floats> replaced, StandIn standIn);
  // The least number of leading inputs that must stay as they are, beside `kept`, for the count to rise above `floor`.
  // `most` are known to do.
  std::size_t fewestThatRaise(std::uint64_t floor, std::size_t least, std::size_t most, std::size_t kept);

  const Program& program_;
  Engine& engine_;
  MemoryView& memory_;
  VertexId launch_;
  const Floats& target_;
  std::span<const Floats> inputs_;
  RangeSet saved_;
  Bytes before_;
};

}  // namespace rewarp
