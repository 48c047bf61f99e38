// Races between operations, in words. Their certainty and schedule are left to the caller.
#pragma once

#include "replayer/analysis/call_paths.h"
#include "replayer/analysis/operation_races.h"
#include "replayer/analysis/report.h"
#include "replayer/analysis/sites.h"
#include "replayer/core/observation_log.h"

namespace rewarp {

// The key of a race's finding: equal for the same two sites, reached through the same lines that answer for their
// order.
class RaceKeys {
 public:
  explicit RaceKeys(const Program& program) : program_(program), paths_(program) {}

  const std::string& of(VertexId a, VertexId b);

 private:
  const Program& program_;
  SiteKeys sites_;
  CallPaths paths_;
  std::map<std::pair<const SiteKeys::SiteKey*, const SiteKeys::SiteKey*>, std::string> keys_;
};

// `betweenThreads` if only another order of the host's threads leaves the two unordered.
Finding describeRace(const Program& program, const OperationRace& race, const Observations& observed,
                     bool betweenThreads);

}  // namespace rewarp
