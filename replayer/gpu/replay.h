#pragma once

#include "replayer/gpu/card.h"
#include "replayer/report.h"
#include "replayer/runner.h"

namespace rewarp {

// Runs the program once, and again only to tell rounding from divergence or for `HostSignals`. After a hang or a fault
// the card is of no more use, and the process should end without waiting for it.
Report replayOnGpu(const Card& card, const Program& program, const MakeScheduler& makeScheduler,
                   const Patience& patience, const std::function<void(OpId)>& onProgress);

}  // namespace rewarp
