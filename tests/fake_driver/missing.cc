// rewarp looks up every function that it may need. Those that the fake lacks say so.
#include "driver/functions.h"

// NOLINTBEGIN(bugprone-macro-parentheses): pastes names together
#define FAKE_QUOTE(name) #name
#define FAKE_MISSING(name, ...)                                  \
  [[gnu::weak]] CUresult missing_##name() asm(FAKE_QUOTE(name)); \
  CUresult missing_##name() { return CUDA_ERROR_NOT_SUPPORTED; }
// NOLINTEND(bugprone-macro-parentheses)

REWARP_DRIVER_FUNCTIONS(FAKE_MISSING)
