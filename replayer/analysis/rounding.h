#pragma once

#include <set>

#include "replayer/core/outputs.h"
#include "replayer/schedule/runner.h"

namespace rewarp {

// Outputs that differ from the recording only because another engine made it.
struct Rounding {
  std::optional<VertexId> inexact;  // the first launch whose arithmetic that engine rounds in its own way
  std::set<OpId> outputs;
};

// What is asked of an engine, only if outputs differ.
struct RoundingProbes {
  std::function<std::optional<VertexId>()> findInexact;
  std::function<std::map<OpId, CheckedOutput>()> runRecordedOrder;  // of work and threads
};

// The other engine is not at hand to be compared with, so an output is excused if it follows such a launch and its
// difference is small. That is the same in every order, so it must also be what the recorded order gives here. Behind a
// collective only the first difference must be small, as training lets it grow. Kernels that vary by themselves are the
// business of `Judge`.
Rounding explainRounding(const Program& program, const Run& run, const Outputs& outputs, const RoundingProbes& probes);

}  // namespace rewarp
