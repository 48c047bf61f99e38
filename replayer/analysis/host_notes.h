// What a report says of the host: where it wrote, and what of its doing the trace could not keep.
#pragma once

#include "replayer/analysis/report.h"
#include "replayer/schedule/rule.h"

namespace rewarp {

// Such as " after cuLaunchKernel from main (a.cu:7) and before cuCtxSynchronize from main (a.cu:9)".
std::string placeOfHostWrite(const Program& program, VertexId write);

// For a divergence: a sentence to append if the recorder gave up waiting for a turn, or else nothing.
std::string mentionMissedTurns(const Program& program);

// The launches whose atomics met the host's. Replay makes them without those that the host made in between, so they
// may return other values.
std::set<VertexId> launchesBesideHostAtomics(const Program& program);
// Names each such kernel.
void noteHostAtomics(const Program& program, Report& report);

// Such as "host thread 3 makes operation 14 (...) before thread 2 makes operation 12 (...)". Empty for other rules.
std::string describeCallOrder(const Program& program, const Rule& rule);
// Says in a hang or fault which order of the host's threads it takes, if any.
void explainCallOrder(const Program& program, const std::vector<Rule>& rules, Finding& finding);
// Two sequences of calls interleave in many ways, and one lock cures them all. So a finding that takes a swap of calls
// is known by the functions that make those.
void keyBySwappedCalls(const Program& program, const std::vector<Rule>& rules, Finding& finding);

inline constexpr const char* kFixOfCallOrder =
    "make the threads queue this work in one order: hold a lock around each thread's whole sequence of calls, or give "
    "each thread streams and buffers of its own";

}  // namespace rewarp
