#pragma once

#include "replayer/job/rank_sites.h"

namespace rewarp {

// What the ranks' collectives show when they are lined up, with no replay.
struct Lineup {
  std::vector<Finding> findings;  // mismatches; or else why the job hangs
  std::vector<std::string> notes;
};

Lineup lineUp(const JobTraces& job);

}  // namespace rewarp
