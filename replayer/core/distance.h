// A trace does not know the type of a download, so a difference is measured as each floating-point type in turn.
#pragma once

#include <optional>

#include "format/base/bytes.h"

namespace rewarp {

struct Difference {
  enum class Size : std::uint8_t {
    LastDigits,  // what another order of additions in single or double precision does
    Small,       // what it does in half precision, or after many steps of training
    Subnormal,   // small, if a few that are one or two apart are floats that underflowed, and not integers
    Large,       // or no floating-point numbers at all
  };

  std::uint64_t firstByte = 0;
  Size size{};
  bool addsNans = false;   // a number of the recording has become a NaN
  bool isOneByte = false;  // all bytes that differ have become the same one
};

// Compares the bytes that both have. Nothing if those are equal.
std::optional<Difference> measureDifference(ByteView recorded, ByteView replayed);

// For one launch's results from the same input: whether the largest error is small beside the largest value that
// changed.
bool mayBeRounding(ByteView first, ByteView second);

}  // namespace rewarp
