#pragma once

#include "replayer/run/replay_session.h"

namespace rewarp {

class KnownFindings;

// Makes a run, with the analyses that its schedule names. Races come first among the findings. Of several `times`, it
// reports the first that has findings, and how often each came back with the same outputs. Those that are
// `known` stay in the report, but the harm of a known race does not.
Report examine(const Program& program, RunExecutor& runner, const ReplayOptions& replayOptions, RunRequest request,
               std::uint64_t times, const KnownFindings* known = nullptr);

}  // namespace rewarp
