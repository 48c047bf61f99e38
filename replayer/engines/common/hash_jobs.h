// Hashes of an engine's memory, cut into the jobs of the kernel that hashes on a GPU.
#pragma once

#include "kernels/instrumentation/block_hash.h"
#include "replayer/core/engine.h"

namespace rewarp {

// `run` gives each job its digest. An empty range has the hash 0.
std::vector<std::uint64_t> hashInJobs(std::span<const Range> ranges,
                                      const std::function<void(std::span<block_hash::Job>)>& run);

// Gives the digest that the kernel would.
void runHashJobOnHost(MemoryView& memory, block_hash::Job& job);

// What `MemoryView::hash` gives for memory that holds these.
std::uint64_t hashAsMemory(ByteView bytes);

}  // namespace rewarp
