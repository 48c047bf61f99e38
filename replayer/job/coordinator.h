#pragma once

#include "replayer/collectives/exchange.h"
#include "replayer/run/worker_protocol.h"

namespace rewarp {

struct RankRun {
  Job job;
  std::string keptAs{};  // if set, a trace of this rank with what it received is written there
};

// Runs the ranks of a job together, and returns their outcomes in turn. The `ending` of each one's coverage is why its
// program stops before its trace does, or empty. `tick` is called often, and may throw.
//
// Ranks' addresses collide, so each has a worker process. This process holds the Exchange where their collectives meet.
// A worker that asks for one which is not ready gets no answer until it is, or until all workers wait. Only then is it
// told to go on with other work. So each rank sees the same answers in every run, however fast the others are.
//
// Where the ranks do not fit their card, an answer also waits for room there, which a rank that waits must give up.
std::vector<Outcome> runTogether(const std::vector<RankRun>& ranks, Exchange::Waits waits = Exchange::Waits::ForSenders,
                                 const std::function<void()>& tick = {});

}  // namespace rewarp
