// Saving scattered bytes of an engine's memory, one range behind the other, and putting them back.
#pragma once

#include "replayer/core/engine.h"

namespace rewarp {

bool holdsAll(const MemoryView& memory, const RangeSet& bytes);
// Each range takes a transfer of its own, so small gaps are saved too, unless some are not the trace's.
RangeSet bridgedWhereHeld(const MemoryView& memory, const RangeSet& bytes);

void savePacked(MemoryView& memory, const RangeSet& bytes, Bytes& into);
void restorePacked(MemoryView& memory, const RangeSet& bytes, Bytes& from);

}  // namespace rewarp
