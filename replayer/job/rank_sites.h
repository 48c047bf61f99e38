// Sites in the traces of a job. Those of calls read the trace again, so they are for the few that a finding names.
#pragma once

#include "replayer/analysis/finding.h"
#include "replayer/job/job_traces.h"

namespace rewarp {

// Of the call that one side has made. `who` leads its description.
Site siteOfCall(const JobTraces& job, const Side& side, std::uint64_t sequence, const std::string& who);
// Of the first collective of that operation.
Site siteOfOperation(const RankLog& log, OpId operation, const std::string& who);
// Where the thread that calls NCCL was at the end; or else how the process had ended.
Site whereaboutsOf(const RankLog& log, const std::string& who);
// Of the work that a stream has not finished.
Site siteOfHead(const RankLog& log, schema::Ending::StreamStop::Reader stream);

// Such as "collective 3" or "message 3", counted from 1.
std::string nameOf(CallNumber number);
// The line that the user would look at, such as "train.py:20". Empty if it has none.
std::string lineOf(const Site& site);

}  // namespace rewarp
