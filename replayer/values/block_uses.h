// The checks of bounds and lifetimes that need only footprints, and so hold for any kernel on either engine.
//
// Most of what looks like a misuse is none. A launch may have followed a pointer that it found in memory, it may read
// past an end and use none of it, and a line of a coarse footprint may be shared by two blocks. Each of these doubts
// takes a run to settle, which is made only if some misuse has it.
#pragma once

#include "replayer/values/check.h"

namespace rewarp {

void checkUsesOfBlocks(const CheckContext& context, CheckResult& result);

}  // namespace rewarp
