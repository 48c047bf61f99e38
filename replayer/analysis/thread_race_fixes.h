#pragma once

#include "replayer/analysis/kernel_source.h"

namespace rewarp {

struct ThreadRaceFix {
  std::string missing;
  std::string words;
  std::vector<Edit> edits{};   // none unless they are the whole fix
  bool isAcrossTurns = false;  // the two accesses are in different turns of a loop
  bool isReversed = false;     // the program makes the second before the first
};

// Races of the same two places in the source, of which the first is the one that a report shows.
using RacesOfLines = std::vector<const ThreadRace*>;

// One for each. They are worked out together, so that races which one change cures get that same change.
std::vector<ThreadRaceFix> fixesOf(std::span<const RacesOfLines> races, KernelSource& source);

}  // namespace rewarp
