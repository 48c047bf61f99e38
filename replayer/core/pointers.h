#pragma once

#include "format/model/blocks.h"
#include "replayer/core/program.h"

namespace rewarp {

struct Pointer {
  std::uint64_t address = 0;
  const Block* block = nullptr;  // which may have been freed
};

// What may be addresses among the work's arguments, each once. Those of a launch are all its aligned words, since no
// trace knows their types. So they include numbers, and what padding holds of earlier launches.
std::vector<std::uint64_t> addressesAmongArguments(Work::Reader work);

// The block that the work means by an address, or else the last that was there; or null.
const Block* blockBehind(const Program& program, VertexId work, std::uint64_t address);

// Those of its arguments that have such a block.
std::vector<Pointer> pointersIntoBlocks(const Program& program, VertexId work);

}  // namespace rewarp
