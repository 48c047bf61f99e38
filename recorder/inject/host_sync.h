// The recorder's side of the preloaded library. Without that library, nothing is observed.
#pragma once

#include <array>
#include <bitset>

#include "format/message.h"
#include "recorder/preload/thread_clock.h"

namespace rewarp {

// While one lives, what its thread does is not the program's doing.
class InsideRewarp {
 public:
  InsideRewarp() { change(1); }
  InsideRewarp(const InsideRewarp&) = delete;
  ~InsideRewarp() { change(-1); }
  static bool now();

 private:
  static void change(int by);
};

// Under the process lock.
class HostSync {
 public:
  using Reported = std::array<OpId, kClockLanes>;

  static void start(schema::Header::Builder header);
  // Says which operations of other threads precede this one, as far as `reported` has not for the thread's earlier
  // ones.
  void order(OpId id, Operation::Builder op, Reported& reported);

 private:
  std::array<OpId, kClockLanes> newest_{};
  std::bitset<kClockLanes> keepsPlace_;  // lanes whose synchronisation is not all seen
};

}  // namespace rewarp
