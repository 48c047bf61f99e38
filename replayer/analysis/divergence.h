// Other bytes than there should be, in words.
#pragma once

#include "replayer/analysis/kernel_traits.h"
#include "replayer/analysis/report.h"
#include "replayer/core/outputs.h"
#include "replayer/schedule/runner.h"

namespace rewarp {

// Of at least one output.
Finding describeDivergence(const Program& program, std::span<const WorkSpan> spans,
                           std::span<const UnequalOutput> outputs, std::uint64_t checked);
// For one that a control run does not bear out.
Finding describeChance(Finding divergence);

// Of the next two findings.
std::string keyOfVaryingKernel(const std::string& kernel);
// For outputs that descend from a launch whose result changes with the order of its threads.
void blameVaryingKernel(const Program& program, VertexId launch, Finding& divergence);
// A launch that gives other bytes from the same input, for no harmless reason.
Finding describeVaryingKernel(const Program& program, VertexId launch, const std::optional<ThreadSite>& writer,
                              bool onlyIfDelayed);
Finding describeAtomicOrder(const Program& program, VertexId launch);
// Work whose result is not that of its control.
Finding describeOtherResult(const Program& program, std::span<const WorkKey> works, const RangeSet& changed);

std::string noteOnDrift(const Program& program, VertexId launch, const KernelTraits& traits, bool wasSeenToVary);
std::string noteOnAtomicOrder(const Program& program, VertexId launch, bool isPermutation);

}  // namespace rewarp
