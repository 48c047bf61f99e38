#pragma once

#include "replayer/cpu/ptx_code.h"
#include "replayer/report.h"

namespace rewarp {

// Runs the program once, and again only to tell rounding from divergence or for `HostSignals`. What kernels print goes
// to standard error. `residentBlocks` of 0 follows the recorded GPU.
Report replayOnCpu(const PtxCode& code, const Program& program, const MakeScheduler& makeScheduler,
                   std::uint64_t residentBlocks, const Patience& patience, const std::function<void(OpId)>& onProgress);

}  // namespace rewarp
