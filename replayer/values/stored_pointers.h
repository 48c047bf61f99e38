#pragma once

#include "replayer/values/misuses.h"

namespace rewarp {

// For each launch of the misuses: those words of the memory that it read which lead to the bytes in question. A table
// of pointers, as a batched product has, gives a launch as good a right as its parameters do. It takes one more run.
//
// A launch is left out if it read too much to be searched.
std::map<VertexId, std::vector<std::uint64_t>> findStoredPointers(const CheckContext& context,
                                                                  std::span<const Misuse> misuses);

// Whether a pointer in memory could account for any of its bytes.
bool mayFollowStoredPointer(const Program& program, const Misuse& misuse);

}  // namespace rewarp
