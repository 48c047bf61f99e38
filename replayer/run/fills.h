#pragma once

#include <array>
#include <cstdint>

namespace rewarp {

// What the checks put where nothing was written. The first is a NaN in each floating-point type, and -1. The second is
// huge, for a maximum that drops NaNs. The third is small enough to be changed by a sum in double precision.
constexpr std::array<std::uint8_t, 3> kFills = {0xFF, 0x7B, 0x41};
// A count or a number of 16 bits that drifts has few values to choose from, and often repeats by chance.
constexpr int kRepeatsOfFill = 3;

}  // namespace rewarp
