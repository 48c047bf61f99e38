#pragma once

#include "replayer/analysis/missing_wait.h"

namespace rewarp {

// Pairs of vertices that race, each in its intended order, and that all miss the same wait.
struct UnorderedPairs {
  MissingWait wait;
  std::vector<std::array<VertexId, 2>> pairs{};
};

struct SharedWait {
  MissingWait wait;
  std::vector<std::size_t> orders;  // indices of the UnorderedPairs; the first is the earliest to wait
};

// Finds few waits that together order all the pairs.
//
// A wait is a change to two lines, so it adds an edge each time that they run. It orders a pair if the first side
// precedes one of its records, and the second follows a later one of its waits. The wait that serves most may join two
// sites that do not conflict: after ten producers and before ten consumers, it goes from the last producer to the first
// consumer. So a wait's ends are moved to those of another, wherever it then orders both.
std::vector<SharedWait> shareWaits(const Program& program, CallPaths& paths, const std::vector<UnorderedPairs>& races);

}  // namespace rewarp
