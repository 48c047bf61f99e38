#pragma once

#include "replayer/program.h"

namespace rewarp {

// What one piece of work, or the host, does to memory.
struct Toucher {
  VertexId work = 0;
  VertexId at = 0;  // where it stands in the order
  Footprint footprint;
};

// In order of `at`. Copies, fills and frees speak for themselves; launches and host writes need `seen`.
std::vector<Toucher> touchersOf(const Program& program, const Footprints& seen);

}  // namespace rewarp
