// What a search did and did not look at.
#pragma once

#include "replayer/fuzz/baseline.h"

namespace rewarp {

// The gaps that count outputs, and how each starts.
std::vector<std::string> gapsOfValues(const Report& report);
constexpr std::string_view kGapOfValues = "the values of";

// Of runs that only compare outputs, and look for the races of these analyses.
Coverage coverageOfReplay(const Program& program, const Report& report, const std::set<Analysis>& analyses);
// Those that have no threads to reorder. This unpacks their modules, so it is too slow for each report of progress.
std::set<std::string> kernelsOfOneThread(const Program& program);
// `explored` names those, and the kernels whose threads were put in other orders.
Coverage coverageOfCampaign(const Baseline& baseline, const std::set<std::string>& explored,
                            const std::vector<LaunchCheck>& handedOver);
// Of a campaign that only checks its first run.
Coverage coverageOfCheck(const Baseline& baseline, const std::vector<LaunchCheck>& handedOver);

}  // namespace rewarp
