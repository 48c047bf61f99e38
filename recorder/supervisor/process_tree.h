#pragma once

#include <sys/types.h>

#include <set>
#include <vector>

namespace rewarp {

// Both leave out processes that have ended.
std::set<pid_t> childrenOf(pid_t parent);
// The nearest first.
std::vector<pid_t> descendantsOf(pid_t ancestor);

}  // namespace rewarp
