// Who is stuck in a hang, as the HTML page tells it: in cards with source lines, and in lanes of the timeline.
#pragma once

#include "replayer/analysis/finding.h"
#include "replayer/core/program.h"
#include "tools/reports/console.h"

namespace rewarp {

struct StuckHostThread {
  std::string lane;   // such as "host thread 1"
  std::string doing;  // such as "in cudaStreamSynchronize"
  Site site;
};

// By vertex: what waits for the stuck work of a hang, and so never runs.
std::vector<bool> behindHang(const Program& program, const Finding& hang);

// The first call that cannot return; or, if the trace ends inside that wait, the threads that waited in the recording.
std::vector<StuckHostThread> stuckHostThreads(const Program& program, const Finding& hang);

// Such as "the word at 0x7f00, which holds 1". Empty if the threads wait for no word.
std::string describeAwaitedWord(const StuckSite& group);

// The lanes that end its timeline: blocks and warps inside a launch, and the host's threads. Each has its `lane` and
// any of `did` (its last write to a word that is awaited), `stuck` (what it does for ever) and `writer` (the lane whose
// word it awaits).
Json lastLanesOf(const Program& program, const HangDetails& hang, const std::vector<StuckHostThread>& hosts);

}  // namespace rewarp
