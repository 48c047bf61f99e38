// The recorder's side of the preloaded library. Without that library, nothing is observed.
#pragma once

#include <array>
#include <bitset>

#include "format/base/message.h"
#include "recorder/transport/thread_clock.h"

namespace rewarp {

// While one lives, what its thread does is not the program's doing.
class InsideRewarp {
 public:
  // A thread may keep its own, which spares looking it up.
  struct Thread {
    int depth = 0;
    ThreadClock* clock = nullptr;  // null without the preloaded library
  };
  static Thread& thisThread();

  explicit InsideRewarp(Thread& thread = thisThread()) : thread_(thread) { change(1); }
  InsideRewarp(const InsideRewarp&) = delete;
  ~InsideRewarp() { change(-1); }
  // For a thread that is not the program's.
  static void stayForGood() { InsideRewarp().change(1); }
  static bool now() { return thisThread().depth > 0; }

 private:
  void change(int by) {
    thread_.depth += by;
    if (thread_.clock != nullptr) thread_.clock->muted += by;
  }

  Thread& thread_;
};

// Under the process lock.
class HostSync {
 public:
  using Reported = std::array<OpId, kClockLanes>;

  static void start(schema::Header::Builder header);
  static void watchSystemCalls(SystemCallWatcher watcher);
  // Says which operations of other threads precede this one, as far as `reported` has not for the thread's earlier
  // ones. The answer lasts until the next.
  std::span<const OpId> order(OpId id, std::uint32_t thread, Reported& reported);

 private:
  unsigned lanes_ = 0;  // in use
  std::array<OpId, kClockLanes> after_{};
  std::array<OpId, kClockLanes> newest_{};
  std::bitset<kClockLanes> keepsPlace_;  // lanes whose synchronisation is not all seen
};

}  // namespace rewarp
