#pragma once

#include "replayer/core/program.h"

namespace rewarp {

struct LaunchSize {
  std::uint64_t blocks = 0;
  std::uint64_t threads = 0;  // of each

  std::uint64_t warps() const { return (threads + 31) / 32; }
};

// As the call gave it.
LaunchSize givenSizeOf(const Program& program, VertexId launch);
// The launch of a kernel with __block_size__ counts clusters, and need not say how large a block is. Only the kernel's
// PTX tells, so this unpacks its module. With no PTX it is the given size.
LaunchSize trueSizeOf(const Program& program, VertexId launch);

}  // namespace rewarp
