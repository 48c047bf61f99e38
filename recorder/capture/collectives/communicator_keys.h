// The keys by which the traces of a job find each other. Each rank works them out alone, from what all ranks share.
#pragma once

#include "driver/nccl.h"
#include "format/base/hash.h"

namespace rewarp {

// With NCCL_COMM_ID, all communicators of a job have one id.
inline std::uint64_t keyOfUniqueId(const ncclUniqueId& id, std::uint64_t earlierUses) {
  return drawFrom(hash64(bytesOf(id)), earlierUses);
}

inline std::uint64_t keyOfSplit(std::uint64_t parent, std::uint64_t earlierSplits, int color) {
  return drawFrom(parent, earlierSplits, color);
}

}  // namespace rewarp
