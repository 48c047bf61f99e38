#pragma once

#include "replayer/values/check.h"

namespace rewarp {

// Finds the operations that make the NaNs and infinities which reach an output. See docs/nan.md.
void checkNan(const CheckContext& context, CheckResult& result);

}  // namespace rewarp
