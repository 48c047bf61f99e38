#pragma once

#include "replayer/core/decoding.h"
#include "replayer/core/host_signals.h"
#include "replayer/core/observation_log.h"
#include "replayer/core/outputs.h"
#include "replayer/core/stall.h"

namespace rewarp {

// What one run works on.
struct RunContext {
  const Program& program;
  Outputs& outputs;
  HostSignals& signals;
  ObservationLog& observations;
  Decoding decoding{};
  bool quiet = false;          // what kernels print may be dropped
  std::vector<Word> traced{};  // whose last writers the CPU engine should name at a hang
};

}  // namespace rewarp
