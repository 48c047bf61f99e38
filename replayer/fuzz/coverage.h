// What a search did and did not look at.
#pragma once

#include "replayer/fuzz/baseline.h"

namespace rewarp {

// Of runs that only compare outputs, and look for the races of these analyses.
Coverage coverageOfReplay(const Program& program, const Report& report, const std::set<Analysis>& analyses);
// `perturbed` names the kernels whose threads were put in other orders.
Coverage coverageOfCampaign(const Baseline& baseline, const std::set<std::string>& perturbed);

}  // namespace rewarp
