// Many pairs of threads may have the same race, and a run keeps only the first that it meets. Under a flip that is
// often a pair which the flip leaves alone. The pair to name is the one that the flip was made from and turns round.
#pragma once

#include "replayer/analysis/finding.h"
#include "replayer/core/observation_log.h"

namespace rewarp {

// Whether the rules only hold one warp at one instruction, as the flip of a race in the recorded order does.
bool isFlipOfThreads(const std::vector<Rule>& rules);

// Names in `race` the pair of the recorded order whose first access the rules hold. False if there is none.
bool nameFlippedPair(const Program& program, const Observations& recorded, const std::vector<Rule>& rules,
                     Finding& race);

}  // namespace rewarp
