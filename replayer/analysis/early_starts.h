#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "replayer/analysis/operation_races.h"
#include "replayer/engines/common/touches.h"

namespace rewarp {

// Is asked whether these touches of the two have bytes in common, and reports them if so.
using TryConflict = std::function<bool(const Accessor& launch, Touch ofLaunch, const Accessor& later, Touch ofLater)>;

// Tries the pairs that the graph orders only through the trigger of a launch: a dependent launch, a programmatic or
// launch-completion event, or such an edge of a graph. `accessors` are in order of `at`.
void forEachEarlyStart(const Program& program, const Footprints& seen, std::span<const Accessor> accessors,
                       const TryConflict& tryConflict);

// For a race that is `early`, or within one batch of copies: what is missing, and the fix. Nothing for any other.
std::optional<std::pair<std::string, std::string>> adviceOnEarlyStart(const Program& program,
                                                                      const OperationRace& race);

}  // namespace rewarp
