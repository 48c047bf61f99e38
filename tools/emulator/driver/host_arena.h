#pragma once

#include "format/base/range_map.h"

namespace rewarp::emulator {

// Turns reserved addresses into `aliasedHostMemory`. Those of the alias must be reserved too. Where the system cannot
// map memory twice, they stay as they are: the engine then opens protected pages, and fewer host reads are seen.
void aliasHostArena(Range arena);

// Gives the pages back to the system.
void discardHostPages(Range range);

}  // namespace rewarp::emulator
