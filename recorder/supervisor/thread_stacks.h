#pragma once

#include <sys/types.h>

#include <functional>

#include "format/base/message.h"

namespace rewarp {

using ThreadStacks = std::vector<Owned<schema::Ending::ThreadStop>>;

// Stops all threads of a process for a moment. Gives the id and name of each; and, where the system lets us trace it,
// its stack, not yet named, its Python frames, and who holds the mutex that it waits for. `beforeResuming` runs while
// they are still stopped.
ThreadStacks sampleThreads(pid_t process, const std::function<void()>& beforeResuming = {});

// The same, and then for the processes that it started, such as a data loader's workers.
ThreadStacks sampleFamily(pid_t process);

}  // namespace rewarp
