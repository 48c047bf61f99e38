#pragma once

#include "replayer/job/rank_sites.h"

namespace rewarp {

// For each channel, the first call about which its ranks disagree. The same one on several channels counts once.
std::vector<Finding> findMismatches(const JobTraces& job);

// Advice, if the lines of their calls show that `behind` has left out one that `ahead` made. Else empty.
std::string explainSkip(const JobTraces& job, const Side& behind, const Side& ahead);

}  // namespace rewarp
