#pragma once

#include "tools/cli/fuzzing/fuzzing.h"

namespace rewarp {

// Replays each job once, so that every rank has what it received. Then it looks for deadlocks between the ranks, and
// runs a campaign on each. They share the time evenly.
Report fuzzJobs(Fuzzing& fuzzing, std::optional<Duration> time);

}  // namespace rewarp
