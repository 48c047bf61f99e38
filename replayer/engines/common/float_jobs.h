#pragma once

#include "kernels/instrumentation/float_scan.h"
#include "replayer/core/engine.h"

namespace rewarp {

// Does each job and fills in its tally. The addresses are the trace's.
using RunFloatJobs = std::function<void(std::span<float_scan::Job>)>;

// `MemoryView::scanFloats`, by cutting the floats into jobs and adding up their tallies.
std::vector<FloatScan> scanInJobs(std::span<const Floats> all, std::optional<StandIn> standIn, const RunFloatJobs& run);

void runFloatJobOnHost(MemoryView& memory, float_scan::Job& job);

}  // namespace rewarp
