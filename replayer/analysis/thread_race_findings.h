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

// Those that have an instance which `counts`, the widest first. They point into `observed`. Instances in the
// `preferred` launches go before all others.
std::vector<DescribedThreadRace> describeThreadRaces(const Program& program, const Observations& observed,
                                                     const std::function<bool(const ThreadRace&)>& counts,
                                                     const std::set<WorkKey>& preferred = {});

// Both are one race, as two runs saw it. The finding then names the threads and bytes of `seen`.
void adoptThreads(Finding& finding, const Finding& seen);

}  // namespace rewarp
