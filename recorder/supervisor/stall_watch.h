#pragma once

#include <set>
#include "format/model/pending_work.h"
#include "recorder/transport/ring.h"

namespace rewarp {

// The supervisor's share of `--hang-timeout`: it times how long work has been pending with none ending.
class StallWatch {
 public:
  explicit StallWatch(RingControl& control) : control_(control.watchdog), lastCalls_(control.lastCalls) {}

  // Only while all records are read, or work that the host knows to be done could seem pending.
  std::chrono::nanoseconds measure(PendingWork& pending);
  // Whether the device has had work since the last time that this was asked.
  bool hasWorked(PendingWork& pending);
  // Those that stay in one call while it looks.
  std::set<std::uint32_t> stuckThreads() const;
  void askForMemory(const PendingWork& pending);
  // False once the library is done, or has taken too long.
  bool awaitsMemory() const;

 private:
  using Time = std::chrono::steady_clock::time_point;

  WatchdogControl& control_;
  std::span<const RingControl::LastCall> lastCalls_;
  std::pair<OpId, std::uint64_t> progress_;
  std::uint64_t endedAtLastAsking_ = 0;
  std::chrono::nanoseconds stalled_{};
  Time lastLook_;
  Time asked_;
};

}  // namespace rewarp
