// Turns what the CPU engine saw of undefined values and of bounds into findings.
#pragma once

#include "replayer/values/check.h"

namespace rewarp {

// It also serves launches that are handed over. A finding is confirmed by a run with other bits in place of the
// undefined ones.
void checkShadows(const CheckContext& context, CheckResult& result);

}  // namespace rewarp
