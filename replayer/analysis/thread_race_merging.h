#pragma once

#include <functional>

#include "replayer/analysis/finding.h"

namespace rewarp {

// Whether the second is a race inside a kernel that the fix of the first cures.
bool curesThreadRace(const Finding& finding, const Finding& race);

// Makes one finding of the races inside kernels that one change cures. It shows the first of them, which is the widest,
// and lists the others. Those that `isLeftAlone` names take no part.
void mergeThreadRaces(std::vector<Finding>& findings, const std::function<bool(const Finding&)>& isLeftAlone);

}  // namespace rewarp
