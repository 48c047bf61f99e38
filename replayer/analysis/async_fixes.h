#pragma once

#include "replayer/analysis/thread_race_fixes.h"

namespace rewarp {

// For a race with a copy or product that was not waited for, between proxies, or across too weak a barrier.
std::optional<ThreadRaceFix> fixOfPipeline(const ThreadRace& race);

}  // namespace rewarp
