#pragma once

#include "replayer/core/observation_log.h"
#include "replayer/schedule/rule.h"

namespace rewarp {

// Of a launch that was watched with `atomicsToo`: whether that order of two volatile or atomic accesses may be a bug.
bool isSuspectOrder(const ThreadRace& race, const Observation& observation);

// Shows the volatile and atomic accesses that meet in no fixed order, in the launches that the rules order.
WatchList watchOfAtomics(const Program& program, const std::vector<Rule>& rules);

// For a run whose outputs changed under these rules, with no race, and which was watched so.
// If all that the rules can have changed is the order in which threads drew tickets, took locks or claimed places with
// integer atomics, a note that says so for each rule. Else none.
std::vector<std::string> notesOnAtomicOrder(const Program& program, const std::vector<Rule>& rules,
                                            const Observations& seen);

}  // namespace rewarp
