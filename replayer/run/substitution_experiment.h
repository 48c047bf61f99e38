#pragma once

#include "replayer/core/engine.h"
#include "replayer/run/inspection.h"

namespace rewarp {

// Runs a launch ahead of its turn, plainly and with other input, to learn whether that input has an effect. Each try
// starts from the same memory, which is put back at the end. No other work may be running.
//
// A launch may vary by itself, and its result has no known type in which to measure that. So it goes by single bytes:
// the input has an effect if some byte has one value in all plain tries, and another in all the others.
class SubstitutionExperiment {
 public:
  SubstitutionExperiment(const Program& program, Engine& engine, VertexId launch, const Inspection& inspection);

  // While the launch has other input, `result` says that it fails, since that is all that is left if it does.
  void run(InspectionResult& result);

 private:
  void attempt(bool substitutes, InspectionResult& result);
  // In the packed bytes.
  std::size_t offsetOf(std::uint64_t address) const;
  RangeSet addressesOf(std::span<const std::size_t> offsets) const;

  const Program& program_;
  Engine& engine_;
  MemoryView& memory_;
  VertexId launch_;
  const Substitution& substitution_;
  RangeSet saved_;
  std::vector<std::size_t> offsets_;  // of each range in the packed bytes, and their end
  Bytes before_;
};

}  // namespace rewarp
