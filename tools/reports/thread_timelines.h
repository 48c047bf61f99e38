// What a schedule does inside launches, as the HTML page shows it.
#pragma once

#include "replayer/analysis/finding.h"
#include "replayer/core/program.h"
#include "tools/reports/console.h"

namespace rewarp {

// The two orders of the finding's two accesses, if they are of GPU threads that run at the same time; else an empty
// array. Adds its sequence; see Timelines.
Json timelinesOfThreads(const Program& program, const Finding& finding, const Schedule& schedule, Json& sequences);

// Such as "shuffles the blocks of operation 13". Empty if the schedule only orders whole operations.
std::string describeRulesInLaunches(const Schedule& schedule);

}  // namespace rewarp
