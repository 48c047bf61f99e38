#pragma once

#include "replayer/analysis/report.h"
#include "replayer/analysis/rounding.h"

namespace rewarp {

// The findings and notes of one run: a divergence if outputs differ, and then its hang or fault. The caller adds the
// schedule.
Report reportRun(const Program& program, const Run& run, const Outputs& outputs, const Rounding& rounding);
// But for those that `rounding` excuses.
std::vector<UnequalOutput> unequalOutputs(const Outputs& outputs, const Rounding& rounding);

}  // namespace rewarp
