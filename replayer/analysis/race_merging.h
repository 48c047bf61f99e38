#pragma once

#include "replayer/analysis/finding.h"
#include "replayer/core/program.h"

namespace rewarp {

// Makes one finding of the races that one change cures, and gives each finding the whole of its fix.
//
// Until now each pair of sites was a finding of its own, so each has been tried, confirmed or cleared by itself. Those
// that `isLeftAlone` names, such as the suppressed ones, take no part. A merged finding is that of the pair where the
// wait belongs. It lists the others, and is confirmed, with that one's schedule, if any of them is.
void mergeRaces(const Program& program, const Footprints& seen, std::vector<Finding>& findings,
                const std::function<bool(const Finding&)>& isLeftAlone = {});

// Lists `other` among the races that the fix of `lead` cures.
void absorbRace(Finding& lead, Finding other);

}  // namespace rewarp
