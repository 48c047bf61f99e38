// Turns what the CPU engine saw of undefined values and of bounds into findings.
#pragma once

#include "replayer/values/check.h"

namespace rewarp {

// For `context.watched`.
void checkShadows(const CheckContext& context, CheckResult& result);
// For any run whose launches were watched so, such as a trial of launches that are handed over. Its controls are the
// same request with other bits in place of the undefined ones.
void checkShadows(const CheckContext& context, CheckResult& result, const RunRequest& request, const Outcome& outcome);

}  // namespace rewarp
