#pragma once

#include <cstdint>

namespace rewarp {

// Which statements of PTX become instructions of the CPU engine. Saved schedules count instructions, so each is run
// with the decoding that it was made with.
enum class Decoding : std::uint8_t {
  Plain,           // only what changes a result in the default order
  WithoutProxies,  // also the fences and waits that rules and observers need; for schedules of version 3
  Watched,         // also the fences between proxies
};

}  // namespace rewarp
