// Races between operations, in words. Their certainty and schedule are left to the caller.
#pragma once

#include "replayer/analysis/operation_races.h"
#include "replayer/analysis/report.h"
#include "replayer/core/observation_log.h"

namespace rewarp {

// `betweenThreads` if only another order of the host's threads leaves the two unordered.
Finding describeRace(const Program& program, const OperationRace& race, const Observations& observed,
                     bool betweenThreads);

}  // namespace rewarp
