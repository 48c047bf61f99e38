#pragma once

#include "replayer/job/rank_sites.h"

namespace rewarp {

// Why the ranks of a job, which agree about their calls, were left waiting for each other. Nothing for a job that was
// merely stopped while it ran.
std::vector<Finding> findHangsOfRanks(const JobTraces& job);

// With the sites and the wait graph still to fill in.
Finding hangOfRanks(HangCause cause, std::string summary, std::string fix);

constexpr const char* kUseOneOrder = "make these calls in the same order on all ranks";

}  // namespace rewarp
