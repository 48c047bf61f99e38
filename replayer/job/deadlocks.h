// Deadlocks between ranks that the recording got past.
#pragma once

#include "replayer/job/job_replay.h"

namespace rewarp {

// Of a run whose ranks were left waiting where those of the recorded order were not. Nothing if none was.
std::optional<Finding> deadlockIn(const JobTraces& job, const std::vector<Outcome>& run,
                                  const std::vector<Outcome>& recorded);

struct DeadlockSearch {
  std::vector<Finding> findings;  // one that another order of threads shows has that rank's schedule
  std::uint64_t runs = 0;
};

// Tries what NCCL and the ranks' threads are free to do otherwise: to buffer no message, to run one collective of a
// rank at a time, and to make two threads' calls in the other order. `recorded` is a run in the recorded order.
DeadlockSearch findDeadlocks(const JobReplay& replay, const std::vector<Outcome>& recorded, bool swapsThreads);

}  // namespace rewarp
