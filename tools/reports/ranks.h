#pragma once

#include "replayer/job/job_traces.h"

namespace rewarp {

// The ranks that stopped alike, by the lowest of each.
std::vector<std::vector<const RankLog*>> groupRanks(const JobTraces& job);

// Where each process of a job stopped, side by side; what its collectives show; and then each in full. The lines are
// safe to print.
std::vector<std::string> reportRanks(const SortedTraces& traces);

}  // namespace rewarp
