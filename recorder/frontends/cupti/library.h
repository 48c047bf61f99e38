// CUPTI is loaded at run time, since hooks record without it.
#pragma once

#include <cupti.h>

#include <string>

namespace rewarp {

#define REWARP_CUPTI_FUNCTIONS(X)   \
  X(cuptiActivityDisable)           \
  X(cuptiActivityEnable)            \
  X(cuptiActivityFlushAll)          \
  X(cuptiActivityGetNextRecord)     \
  X(cuptiActivityRegisterCallbacks) \
  X(cuptiEnableCallback)            \
  X(cuptiGetCallbackName)           \
  X(cuptiGetGraphNodeId)            \
  X(cuptiGetTimestamp)              \
  X(cuptiSubscribe)                 \
  X(cuptiUnsubscribe)

struct Cupti {
  std::string whyMissing;  // empty if the functions can be called

  // NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member
#define REWARP_DECLARE(name) decltype(&::name) name = nullptr;
  REWARP_CUPTI_FUNCTIONS(REWARP_DECLARE)
#undef REWARP_DECLARE
};

// The first call loads it. If the program has loaded a CUPTI 13, as PyTorch does, that one is taken: two copies in one
// process would not know of each other's subscriber.
const Cupti& cupti();

}  // namespace rewarp
