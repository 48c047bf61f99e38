// The check of uninitialised memory for an engine that cannot follow values.
//
// It asks the cheap question first: does any output change if every buffer is handed out with other contents? For a
// correct job that is all. Otherwise exact footprints give the reads of bytes that nothing wrote. Each is run again in
// place to see whether it uses them, and the buffers of those that do are filled alone, to see whether that matters.
#pragma once

#include "replayer/values/check.h"

namespace rewarp {

void checkUnwrittenReads(const CheckContext& context, CheckResult& result);

}  // namespace rewarp
