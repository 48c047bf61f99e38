// What the preloaded library offers the recorder, which finds it by this name if the launcher passed LD_PRELOAD on.
#pragma once

#include <cstdint>

namespace rewarp {

// Threads beyond this many share a lane, and then count as ordered.
constexpr unsigned kClockLanes = 32;

// The newest operation of each lane that the program's own synchronisation puts before this thread's next.
struct ThreadClock {
  std::uint64_t known[kClockLanes];
  int muted;         // while not 0, the thread's locks are rewarp's or CUDA's
  unsigned waits;    // counts those on a condition variable
  bool usesFutexes;  // so it has locks of its own making, whose fast paths nobody sees
};

// What a system call does with a buffer of the program's.
enum class BufferUse : std::uint8_t { Fills, Sends, Ended };
using SystemCallWatcher = void (*)(std::uint64_t address, std::uint64_t size, BufferUse use);

struct HostSyncHooks {
  ThreadClock& (*thisThread)();
  // The newest operation of the lane that precedes the next of every thread.
  std::uint64_t (*knownToAll)(unsigned lane);
  void (*noteOperation)(unsigned lane, std::uint64_t id);
  // Locks that this code takes order nothing for the program.
  void (*ignoreCode)(std::uint64_t begin, std::uint64_t end);
  // Nor do locks that are made as NVIDIA's runtime makes its own. The program may have a copy of that in its own code.
  void (*ignoreLocksOfRuntime)();
  void (*watchSystemCalls)(SystemCallWatcher watcher);
};

constexpr const char* kHostSyncSymbol = "rewarpHostSync";

}  // namespace rewarp
