#pragma once

#include "replayer/analysis/report.h"
#include "replayer/schedule/runner.h"

namespace rewarp {

// Only so many are shown, and have their last writers traced.
constexpr std::size_t kMostStuckGroups = 24;

// Adds the cause, the stuck threads and who waits for what to a finding that has its sites.
void explainHang(const Program& program, const Run& run, Finding& finding);

// For a hang in the recorded order. If the recording got past it and a kernel polls for the host, it is the trace that
// lacks a store, not the program. Then this throws Status::CannotRun.
void refuseWaitForHost(const Program& program, const Run& run);

// A driver may hold a kernel's first launch, to load its code, until all running work has ended. Replay loads all code
// beforehand, so for a run that finished this tells whether that is how the recording hung.
std::optional<Finding> findLazyLoadHang(const Program& program, const Run& run);

// For two threads that met at one barrier of their block, from different lines.
Finding describeSplitBarrier(const Program& program, WorkKey launch, const std::vector<ThreadSite>& threads);

}  // namespace rewarp
