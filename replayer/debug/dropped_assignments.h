#pragma once

#include "replayer/analysis/sources.h"
#include "replayer/debug/symbols/routine_symbols.h"

namespace rewarp::debug {

// Even with -G, nvcc drops an assignment whose result nothing reads, and DWARF keeps no sign of it. The variable then
// shows an older value than the source leads one to expect. This finds a line of the source that assigns the variable
// where the code does not, and that a thread at that step and line may have passed.
std::optional<std::uint32_t> findDroppedAssignment(const RoutineSymbols& routine, const DebugVariable& variable,
                                                   std::uint32_t step, std::uint32_t line, Sources& sources);

}  // namespace rewarp::debug
