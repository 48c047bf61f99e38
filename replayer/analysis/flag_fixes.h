#pragma once

#include "replayer/analysis/thread_race_fixes.h"

namespace rewarp {

// For threads that hand data over by a flag, a lock or a ticket. None if the race shows no sign of that.
std::optional<ThreadRaceFix> fixOfHandOver(const ThreadRace& race, KernelSource& source);

}  // namespace rewarp
