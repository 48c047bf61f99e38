#pragma once

#include <nlohmann/json.hpp>

#include "replayer/analysis/finding.h"
#include "replayer/job/job_traces.h"
#include "tools/reports/console.h"
#include "tools/reports/gathered.h"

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

// Whether it comes from lining up the traces of a job, and so is in none of them alone.
bool isBetweenRanks(const SavedFinding& saved);

// Makes each job's timeline once.
class RankTimelines {
 public:
  explicit RankTimelines(Json& sequences) : sequences_(sequences) {}

  const RankTimeline& of(const JobTraces& job);
  // Results name one trace of a job. Unless the job is known, the others are looked for beside it. Throws Error if they
  // are gone.
  const RankTimeline& of(const SavedFinding& saved);

 private:
  Json& sequences_;
  std::map<std::string, std::shared_ptr<const RankTimeline>> byTraceId_;
};

}  // namespace rewarp
