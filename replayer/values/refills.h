#pragma once

#include "replayer/values/work_uses.h"

namespace rewarp {

// A launch that read bytes which it should not need.
struct DoubtfulRead {
  WorkUse use;
  RangeSet bytes;
};

enum class Dependence : std::uint8_t {
  Unknown,  // it cannot be run again alone, or varies too much by itself
  None,
  Result,
  Fault,  // so the bytes reach an address
};

// Runs each launch again where it stands, with other contents in those bytes. No two may be of one launch.
std::vector<Dependence> tryRefills(const CheckContext& context, const std::vector<DoubtfulRead>& refills);

}  // namespace rewarp
