#pragma once

#include <set>
#include <string>

#include "replayer/schedule/schedule.h"

namespace rewarp {

constexpr const char* kHelpOfChecks =
    "Of uninitialised,bounds,lifetime,undefined,nan,volatile; or none [the first four]";

// An empty list has one empty part.
std::vector<std::string> splitAtCommas(const std::string& list);
// The argument of --checks. Throws Status::Usage.
std::set<Analysis> parseChecks(const std::string& list);

}  // namespace rewarp
