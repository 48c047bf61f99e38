#pragma once

#include "replayer/values/misuses.h"

namespace rewarp {

// As a finding of bounds or of lifetime. `site` is that of the access to `firstByteOf`.
Finding describeMisuse(const Program& program, const Misuse& misuse, const Site& site);

// The one to name: the nearest behind the block if there is any.
std::uint64_t firstByteOf(const Misuse& misuse);

}  // namespace rewarp
