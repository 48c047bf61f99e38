#pragma once

#include "format/model/blocks.h"
#include "replayer/values/work_uses.h"

namespace rewarp {

// An allocation on the device, or a block of a pool, that the trace hands out with no contents.
struct FreshBuffer {
  Range bytes;
  const Block* block = nullptr;
  // For a block, the work before which it can be filled; else the work that allocates it.
  VertexId work = 0;
};

// The allocations in the order of their calls, and then the blocks that are ever read, in that of their `work`.
//
// A block is handed out in the host's order, while work of its last owner may still be queued. So it can be filled once
// all older work has ended, or at the latest before the first newer work that touches it or has its address. The blocks
// of a graph's own pool are handed out once and shared at every launch, so they are left out.
std::vector<FreshBuffer> freshBuffersOf(const CheckContext& context, std::span<const VertexId> order);

// The inspections that put the value into them.
std::vector<Inspection> fillsOf(const Program& program, std::span<const FreshBuffer* const> buffers,
                                std::uint8_t value);

// Some work read bytes of a buffer, or copies of them, that nothing had written.
struct UnwrittenRead {
  VertexId work = 0;
  const FreshBuffer* buffer = nullptr;
  RangeSet bytes{};
};

// Of launches and downloads. A launch may have written the bytes itself before it read them.
void forEachUnwrittenRead(const CheckContext& context, std::span<const VertexId> order,
                          std::span<const FreshBuffer> buffers, const Footprints& exact,
                          const std::function<void(UnwrittenRead)>& visit);

}  // namespace rewarp
