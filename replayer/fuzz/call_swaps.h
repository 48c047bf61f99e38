#pragma once

#include <unordered_set>

#include "replayer/fuzz/shard.h"
#include "replayer/schedule/host_order.h"

namespace rewarp {

// Orders in which single calls of the host's threads interleave in another way than they were recorded.
//
// Two calls' order matters only if they meet: on one stream, event or communicator, or on the legacy stream and a
// blocking one. Each such pair that the program's synchronisation leaves free is a swap: a rule that makes the later
// call first. That stops one thread just before a call, until another has got past its own. Pairs from the same two
// lines, on the same stream, count once, so a loop adds no more swaps than its body.
class CallSwaps {
 public:
  // None if the trace does not say how its threads synchronise.
  explicit CallSwaps(const Program& program);

  // A few orders of one swap each, for the analysis of races. Those on events come first, since they change what a
  // wait waits for.
  std::vector<std::vector<Rule>> forAnalysis() const;

  // Those of two collectives, whose order other ranks may rely on.
  std::vector<Rule> ofCollectives() const;

  // A schedule of the shard that is not in `drawn`, to which it is added. Each swap comes alone first, and then
  // together with others.
  std::optional<std::vector<Rule>> draw(std::uint64_t seed, Shard shard,
                                        std::unordered_set<std::uint64_t>& drawn) const;

 private:
  bool isLegal(const std::vector<Rule>& rules) const;

  const Program& program_;
  std::vector<Rule> swaps_;
};

}  // namespace rewarp
