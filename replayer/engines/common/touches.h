#pragma once

#include "replayer/core/program.h"

namespace rewarp {

// What one piece of work, or the host, does to memory.
struct Accessor {
  VertexId work = 0;
  VertexId at = 0;  // where it stands in the order
  const Footprint* shared = nullptr;

  const Footprint& footprint() const { return *shared; }
};

// A copy of a batch may be free to read its source ahead of its stream. It then has a second accessor, at its call.
inline bool readsAtCall(const Program& program, const Accessor& accessor) {
  return accessor.at != accessor.work && program.vertex(accessor.work).work.isCopy();
}

// Of copies, fills, frees and the like. What launches and host writes touch must be seen.
Footprint footprintOf(const Program& program, VertexId id);
// In order of `at`. The footprints that are not in `seen` are kept in `others`.
std::vector<Accessor> accessorsOf(const Program& program, const Footprints& seen, Footprints& others);

}  // namespace rewarp
