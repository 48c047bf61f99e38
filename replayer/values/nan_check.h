#pragma once

#include "replayer/values/check.h"

namespace rewarp {

// Finds the operations that make the NaNs and infinities which reach an output. See docs/nan.md.
void checkNan(const CheckContext& context, CheckResult& result);

// Of the findings of all ranks of a job, drops those that only say that a NaN came from another rank, if that rank's
// says more.
void dropNansOfOtherRanks(std::vector<Finding>& findings);

}  // namespace rewarp
