// Defines the spelling of a function that takes stream 0 for the per-thread default stream.
#pragma once

#include "tools/emulator/cudart/runtime.h"

namespace rewarp::cudart {

template <auto function, class... Arguments>
cudaError_t withPerThreadStream(Arguments... arguments) {
  thisThread().perThreadSpelling = true;
  const cudaError_t result = function(arguments...);
  thisThread().perThreadSpelling = false;
  return result;
}

}  // namespace rewarp::cudart

// The loader asks `resolve` for the function behind the name, which spares spelling out each one's parameters again.
// NOLINTBEGIN(bugprone-macro-parentheses): pastes names together
#define REWARP_SPELLING(name, plain)                                                           \
  [[gnu::used]] static decltype(&plain) resolve##name() { return withPerThreadStream<plain>; } \
  [[gnu::ifunc("resolve" #name)]] decltype(plain) name;
#define REWARP_PTSZ(plain) REWARP_SPELLING(plain##_ptsz, plain)
// NOLINTEND(bugprone-macro-parentheses)
