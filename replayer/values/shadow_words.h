#pragma once

#include "replayer/analysis/finding.h"
#include "replayer/core/program.h"
#include "replayer/core/value_trace.h"

namespace rewarp {

// All but its key and its certainty.
Finding describeBadAccess(const Program& program, VertexId launch, const BadAccess& access);

}  // namespace rewarp
