#pragma once

#include "tools/emulator/driver/emulator.h"

namespace rewarp::emulator {

// Calls a function so that it takes stream 0 for the per-thread default stream.
template <auto function, class... Parameters>
CUresult withPerThreadStream(Parameters... arguments) {
  const bool before = std::exchange(thisThread().perThreadSpelling, true);
  const CUresult result = function(arguments...);
  thisThread().perThreadSpelling = before;
  return result;
}

}  // namespace rewarp::emulator
