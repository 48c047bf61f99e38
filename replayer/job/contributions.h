#pragma once

#include "replayer/job/job_traces.h"

namespace rewarp {

// One rank's part in a byte that a collective wrote.
struct Contribution {
  std::string who;               // such as "rank 2"
  const RankLog* log = nullptr;  // null if no trace here has the call
  WorkKey work{};
  std::uint64_t address = 0;  // that it was sent from
};

// All ranks for a reduction, but at most `most`; else the one that sent it.
std::vector<Contribution> contributionsTo(const JobTraces& job, const RankLog& log, WorkKey work, std::uint64_t address,
                                          std::size_t most);

}  // namespace rewarp
