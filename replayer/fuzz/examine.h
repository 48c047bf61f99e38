#pragma once

#include "replayer/run/replay_session.h"

namespace rewarp {

// Makes a run, with the analyses that its schedule names. Races come first among the findings. Of several `times`, it
// reports the first that has findings, and how often each came back with the same outputs.
Report examine(const Program& program, RunExecutor& runner, const ReplayOptions& replayOptions, RunRequest request,
               std::uint64_t times);

}  // namespace rewarp
