#pragma once

#include <string_view>

#include "recorder/frontends/hooks/hook_slot.h"

namespace rewarp {

// Between the words in which a function's arguments are passed, and its struct of driver/arguments.h.
struct ArgumentPacking {
  // Null for a function that has no row in a table of driver/. `function` has no per-thread suffix.
  static const ArgumentPacking* of(std::string_view function);

  void (*pack)(HookedCall::Words& words, void* arguments);
  void (*unpack)(const void* arguments, HookedCall::Words& words);
};

}  // namespace rewarp
