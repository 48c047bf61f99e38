#pragma once

#include "replayer/analysis/finding.h"
#include "replayer/core/observation_log.h"

namespace rewarp {

// One for each kind of use at each line of a kernel. Their schedules are left to the caller.
std::vector<Finding> describeUndefinedUses(const Program& program, const Observations& observed);

}  // namespace rewarp
