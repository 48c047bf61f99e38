#pragma once

#include "replayer/core/program.h"

namespace rewarp {

// Answers at once whether the order graph has a path between two of some chosen vertices.
//
// They are laid out in chains, each totally ordered, and each gets a vector clock that says how much of every chain
// precedes it. The number of chains is bounded: a vertex that finds none is taken to precede only itself.
class Reachability {
 public:
  Reachability(const Program& program, const std::vector<VertexId>& chosen);

  // True for a vertex and itself.
  bool precedes(VertexId earlier, VertexId later) const;

 private:
  using ChainClock = std::vector<std::uint32_t>;
  struct Place {
    std::size_t chain = SIZE_MAX;
    ChainClock clock;
  };

  std::unordered_map<VertexId, Place> places_;
};

}  // namespace rewarp
