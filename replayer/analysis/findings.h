#pragma once

#include "replayer/analysis/rounding.h"
#include "replayer/report.h"

namespace rewarp {

// What a run showed, in words. The schedule's engine is left for the caller to name.
Report reportRun(const Program& program, const Run& run, const Outputs& outputs, const Rounding& rounding,
                 std::uint64_t learntPointers = 0);

}  // namespace rewarp
