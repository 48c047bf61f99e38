#pragma once

#include <set>

#include "replayer/outputs.h"
#include "replayer/runner.h"

namespace rewarp {

struct Rounding {
  std::optional<VertexId> firstAtomics;  // the run's first launch that adds floats atomically
  std::set<OpId> outputs;                // that differ only as the order of those additions explains
};

// Runs the same schedule once more, to see which outputs vary by themselves.
using RepeatRun = std::function<std::map<OpId, CheckedOutput>()>;

// `architecture` is that of the card which ran the code.
Rounding explainRounding(const Program& program, const Run& run, const Outputs& outputs, std::uint32_t architecture,
                         const RepeatRun& repeat);

}  // namespace rewarp
