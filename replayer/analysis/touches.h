#pragma once

#include "replayer/program.h"

namespace rewarp {

// What one piece of work, or the host, does to memory.
struct Toucher {
  VertexId work = 0;
  VertexId at = 0;  // where it stands in the order
  Footprint footprint;
};

// Copies, fills and frees speak for themselves; launches and host writes need `seen`.
Footprint footprintOf(const Program& program, VertexId id, const Footprints& seen);
// In order of `at`.
std::vector<Toucher> touchersOf(const Program& program, const Footprints& seen);

}  // namespace rewarp
