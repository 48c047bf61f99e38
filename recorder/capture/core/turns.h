#pragma once

#include "recorder/capture/core/handles.h"

namespace rewarp {

// Work is committed when its call returns, and two threads may return in another order than the driver queued their
// work. So calls whose order matters take turns: those on one stream or event, and on the legacy and a blocking stream.
// A call may block in the driver until another thread acts, so every turn runs out. The trace says when one has.
class Turns {
 public:
  // At entry of a call that queues work there.
  void take(Call& call, const Handles::Stream& stream, CUevent event);
  // The work is committed already, and the call will now wait for the device.
  void shorten(Call& call);
  void end(Call& call);

 private:
  struct Turn {
    std::uint32_t thread = 0;
    Handles::Stream stream;
    CUevent event = nullptr;
    std::chrono::steady_clock::time_point until;
    bool isShortened = false;

    bool excludes(const Turn& other) const;
  };

  // Turns are kept by stream, so that threads on streams of their own write no cache line in common.
  struct alignas(64) Queue {
    std::vector<Turn> taken;
  };
  static constexpr unsigned kQueues = 64;

  struct Rivals {
    const Turn* current = nullptr;
    bool overran = false;  // some call has had its whole turn, and has still not returned
    bool blocks = false;   // some call has had its head start, and waits for the device
  };

  void enqueue(Call& call, const Turn& turn);
  // Moves the lone turn, if there is one, among the others.
  void endSolitude();
  Rivals rivalsOf(const Turn& wanted) const;
  void wakeWaiters(Call& call);

  // Mostly only one thread is in a call. Its turn then lies here, and the queues are left cold.
  Call* loner_ = nullptr;
  Turn loneTurn_;
  std::uint32_t queued_ = 0;
  std::array<Queue, kQueues> queues_;
  std::uint64_t everUsed_ = 0;  // a bit for each queue
  std::uint64_t everLegacy_ = 0;
  std::uint32_t waiters_ = 0;
  std::uint64_t changes_ = 0;
};

}  // namespace rewarp
