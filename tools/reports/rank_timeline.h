#pragma once

#include <nlohmann/json.hpp>

#include "replayer/analysis/finding.h"
#include "replayer/job/job_traces.h"
#include "tools/reports/console.h"

namespace rewarp {

// The last collectives of all ranks of a job in the order of their calls, and where each rank then stopped, as the HTML
// page draws them. Ranks that stopped alike share a lane.
class RankTimeline {
 public:
  // Adds its sequence; see Timelines.
  RankTimeline(const JobTraces& job, Json& sequences);

  Json marking(const std::vector<Site>& sites) const;

 private:
  std::size_t sequence_;
  std::size_t steps_ = 0;
  std::map<std::pair<std::optional<std::uint32_t>, OpId>, std::size_t> stepOf_;  // by rank; operation 0 is its end
};

}  // namespace rewarp
