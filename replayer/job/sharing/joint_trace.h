// Processes that share memory or events by handles, written as the threads of one.
//
// Their kernels must run side by side on the same bytes, and a race between them is one between two launches. In one
// trace, both engines and every analysis give that with no knowledge of processes. What orders their hosts, such as a
// pipe, was not recorded. But they had one clock, so their calls are put in the order in which they were made, and stay
// in it.
#pragma once

#include <filesystem>

#include "replayer/job/sharing/sharers.h"

namespace rewarp {

// Into the folder, which it makes. Returns its path. Throws Status::CannotRun if they cannot be one trace.
std::string writeJointTrace(Sharers& sharers, const std::filesystem::path& folder);

}  // namespace rewarp
