// Races inside a kernel, in words. Their certainty and schedule are left to the caller.
#pragma once

#include <functional>

#include "replayer/analysis/finding.h"
#include "replayer/core/observation_log.h"

namespace rewarp {

// All races of one kernel between the same two places, each with the calls in the program's own files that lead to it.
struct DescribedThreadRace {
  struct Instance {
    WorkKey launch;
    const ThreadRace* race = nullptr;
  };

  Finding finding;
  // The widest first: blocks, then warps, then lanes. The finding shows the first, since what orders it orders all.
  std::vector<Instance> instances;
};

// Those that have an instance which `counts`, the widest first. They point into `observed`.
std::vector<DescribedThreadRace> describeThreadRaces(const Program& program, const Observations& observed,
                                                     const std::function<bool(const ThreadRace&)>& counts);

}  // namespace rewarp
