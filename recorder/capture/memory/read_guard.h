#pragma once

#include <atomic>
#include <csignal>
#include <mutex>
#include <unordered_set>

#include "format/base/message.h"
#include "format/base/range_map.h"
#include "format/base/range_set.h"
#include "format/model/thresholds.h"
#include "recorder/transport/thread_clock.h"

namespace rewarp {

// Catches the host reading what the device may be writing, by protecting the pages until a sync covers that work.
//
// A download's bytes are known, so the first read of them is recorded with what it saw, and ends their guard. A
// kernel's are not: its whole buffer is guarded, each read is recorded by its address, and replay tells whether the
// kernel writes there. To see more than the first access of such a page, the guard opens it for one instruction, and
// closes it again at the trap that follows. It stops following a host that polls, or that has used up its allowance.
//
// A page may hold other bytes too, and rewarp and the driver have business there themselves. Any such touch opens the
// pages until `rearm`, so a read can be missed but never invented.
class ReadGuard {
 public:
  struct Source {
    OpId work = 0;
    std::int32_t node = kNoNode;
  };

  // Only these are guarded: registered memory may share its pages with the stack or the allocator.
  void addBuffer(Range range);
  void removeBuffer(Range range);
  void guardDownload(Range bytes, Source source);
  void releaseDownload(Range bytes);
  void guardShared(Range buffer, Source source);
  void releaseShared(Range buffer);
  void rearm();
  // At each call: the pages of shared buffers that the program may have written since the last.
  RangeSet takeWrittenPages();

 private:
  struct Read {
    Source source;
    Range bytes;
    schema::Download::Seen seen{};
  };

  static bool onFault(const siginfo_t& info, ucontext_t& context);
  static bool onTrap(const siginfo_t& info, ucontext_t& context);
  static void onSystemCall(std::uint64_t address, std::uint64_t size, BufferUse use);
  // False if the address is none of ours.
  bool handle(std::uint64_t address, ucontext_t& context);
  static void record(const Read& read, std::uint64_t instruction);

  // Under `mutex_`.
  void guard(RangeMap<Source>& guarded, Range bytes, Source source);
  void release(RangeMap<Source>& guarded, Range bytes);
  std::optional<Read> follow(std::uint64_t address, bool writes, Source source, ucontext_t& context);
  void open(Range bytes);
  void close(Range pages);

  std::mutex mutex_;  // never held while guarded memory is touched
  RangeMap<bool> buffers_;
  std::atomic<std::uint64_t> lowest_ = UINT64_MAX;  // these two span all buffers
  std::atomic<std::uint64_t> highest_ = 0;
  RangeMap<Source> downloads_;
  RangeMap<Source> shared_;
  RangeSet opened_;
  std::vector<Range> inSystemCalls_;

  std::uint64_t allowance_ = thresholds::kMostFollowedAccesses;
  // These three, since the last call.
  RangeSet written_;
  std::unordered_set<std::uint64_t> touched_;  // twice the address, plus one for a write
  std::uint64_t repeats_ = 0;                  // in a row
};

}  // namespace rewarp
