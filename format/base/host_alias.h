#pragma once

#include "format/base/bytes.h"
#include "format/base/range_map.h"

namespace rewarp {

// The emulator maps the host memory that it hands out twice, this far apart. The program gets the first mapping, whose
// pages the recorder protects to see the program's accesses. The engine and the recorder use the second.
constexpr std::uint64_t kHostAliasDistance = 64 * kGiB;

// The first mapping, or empty. It is set once, before any of its addresses is handed out.
inline Range aliasedHostMemory;

// Where rewarp itself reaches these bytes of the process.
inline std::uint8_t* unprotectedPointerTo(std::uint64_t address) {
  return pointerTo(aliasedHostMemory.holds(address) ? address + kHostAliasDistance : address);
}

}  // namespace rewarp
