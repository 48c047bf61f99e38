#pragma once

#include "tools/reports/gathered.h"

namespace rewarp {

// The shards of a campaign, and campaigns of one name, become one run with each finding once. Its `stopped` names the
// shards that are missing or unfinished. Of two results of one shard, the one with more runs counts.
std::vector<SavedRun> mergeRuns(std::vector<SavedRun> runs);

}  // namespace rewarp
