#pragma once

#include <sys/types.h>

#include <set>
#include <vector>

namespace rewarp {

// With those that have ended and are not reaped: one may have left a child while the processes were listed.
std::set<pid_t> childrenOf(pid_t parent);
// Those that still run, the nearest first.
std::vector<pid_t> descendantsOf(pid_t ancestor);

}  // namespace rewarp
