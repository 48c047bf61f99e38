// What collectives compute.
#pragma once

#include "replayer/collectives/posting.h"

namespace rewarp {

// What the call of `head` writes. `senders` are all postings of that call which send anything, by rising rank.
// Floats are rounded at each step.
Bytes resultOf(const Posting::Head& head, std::span<const Posting* const> senders);

// For a rank that is alone: as if another had sent the same. So kernels behind it get values of the usual kind and
// range. Empty if it sends nothing itself, and the buffer should stay as it is.
Bytes standInFor(const Posting& own);

// Whether NCCL may get other last digits, by summing in another order.
bool dependsOnOrder(Collectives::Reader work);

}  // namespace rewarp
