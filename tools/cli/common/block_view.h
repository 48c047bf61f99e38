// One block of a pool as `dump` shows it.
#pragma once

#include "format/model/blocks.h"
#include "tools/reports/console.h"

namespace rewarp {

Json blockJson(const TraceReader& trace, const BlockHistory& history, const Block& block);

// The same, as one line for people.
std::string blockLine(const BlockHistory& history, const Block& block);

}  // namespace rewarp
