// The part of a campaign on a GPU in which the CPU engine checks the kernels that have PTX.
//
// It picks one launch for each kernel and shape, and runs the first cluster of each to learn what that costs. A launch
// then runs whole if its share of the time allows, and else as a sample. From there on it is a campaign of the CPU
// engine like any other, limited to those launches, whose runs go through `TrialRuns`.
#pragma once

#include "replayer/fuzz/campaign.h"

namespace rewarp {

// `gpu` makes runs as they are asked for. If it throws, `found` has what was found until then.
void handOverLaunches(const Baseline& baseline, RunExecutor& gpu, const CampaignOptions& options,
                      const Suppressions& suppressions, CampaignState::HandedOver& found);

}  // namespace rewarp
