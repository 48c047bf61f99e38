// Races inside a kernel, in words. Their certainty and schedule are left to the caller.
#pragma once

#include "replayer/analysis/finding.h"
#include "replayer/core/observation.h"
#include "replayer/core/program.h"

namespace rewarp {

Finding describeRace(const Program& program, WorkKey launch, const ThreadRace& race);
// As its finding would have it, at less cost.
std::string keyOfRace(const Program& program, WorkKey launch, const ThreadRace& race);

}  // namespace rewarp
