#pragma once

#include "format/model/thresholds.h"
#include "replayer/core/engine.h"

namespace rewarp {

// Runs a launch to its end for an experiment, while no other work runs. Throws DeviceFault if it does not end.
inline void runAheadOfTurn(const Program& program, Engine& engine, VertexId launch) {
  engine.start(launch);
  const Duration longest = thresholds::kTimeOfExperiment + 4 * program.recordedDuration(launch);
  for (Duration began = engine.now(); engine.poll(launch) != Engine::State::Done;) {
    const Duration waited = engine.now() - began;
    if (waited > longest || engine.isStuck() || engine.quietSteps() > thresholds::kStepBudget)
      throw DeviceFault(fmt::format("{} does not end with other input", program.describe(launch)), launch);
    if (engine.pass(waited)) began = engine.now();
  }
}

}  // namespace rewarp
