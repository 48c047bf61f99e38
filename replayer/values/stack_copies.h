#pragma once

#include "replayer/values/check.h"

namespace rewarp {

// Finds the copies of graphs whose host memory lay in a stack frame that had ended by the launch. The recorder saw
// that, so it needs no run.
void checkStackCopies(const CheckContext& context, CheckResult& result);

}  // namespace rewarp
