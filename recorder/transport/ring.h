#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <functional>
#include <optional>

#include "recorder/transport/shared_memory.h"

namespace rewarp {

enum class DeviceOrderMode : std::uint8_t { Auto, Always, Never };

struct RecordingOptions {
  std::uint64_t keptDownloadBytes = kMiB;
  DeviceOrderMode deviceOrder = DeviceOrderMode::Auto;
  std::optional<std::uint64_t> chaosSeed;
  bool pythonLines = true;
  bool tensors = true;
  bool hostReads = false;
  bool keepsPeerData = false;

  std::chrono::nanoseconds hangTimeout{};  // 0 for no watchdog
  std::chrono::nanoseconds idleTimeout{};
  std::uint64_t hangMemoryBytes = 256 * kMiB;
  bool leavesHung = false;

  std::chrono::nanoseconds window{};
  std::uint64_t windowBytes = 0;
  std::uint64_t stagingLimit = 0;
  std::uint64_t firstLaunch = 1;
  std::uint64_t lastLaunch = UINT64_MAX;
  std::array<char, 256> nvtxRange{};

  bool followsProgress() const { return hangTimeout.count() != 0 || idleTimeout.count() != 0; }
  bool startsLate() const { return firstLaunch > 1 || nvtxRange[0] != 0; }
  bool takesSnapshots() const { return window.count() != 0 || windowBytes != 0 || startsLate(); }
};

// Changed memory waits in shared segments, which the supervisor makes and the library pins.
struct SnapshotControl {
  static constexpr std::uint64_t kSegmentBytes = 256 * kMiB;
  static constexpr std::size_t kMostSegments = 1024;
  enum class Urgency : std::uint8_t { None, AtSync, Now };

  std::atomic<Urgency> wanted;
  std::atomic<double> usedShare;          // of the time, or of the room, that the last snapshot may serve for
  std::atomic<std::uint64_t> beginsSeen;  // until it has seen the last, the supervisor may still be asking for that one
  std::atomic<std::uint64_t> stagingBytes;
  std::atomic<std::uint64_t> batchesStored;
  std::array<int, kMostSegments> segments;
};

struct WatchdogControl {
  enum class Saving : std::uint8_t { No, Asked, Busy, Done };

  struct ByStream {
    std::array<std::atomic<std::uint64_t>, 65536> ids;

    std::atomic<std::uint64_t>& operator[](std::uint32_t stream) { return ids[stream % ids.size()]; }
  };

  alignas(4096) ByStream reported;   // what a stream says that it has finished. Whole pages, so that they can be pinned
  ByStream queried;                  // what it had finished when the library found it idle
  ByStream unmarked;                 // its newest work that it will not report by itself
  std::atomic<bool> alwaysReported;  // by the device itself, so also without a watchdog
  std::atomic<bool> broken;
  std::atomic<Saving> saving;
  std::array<std::uint64_t, 4096> saveFirst;  // words that may be pointers

  std::uint64_t progressOf(std::uint32_t stream) { return std::max(reported[stream].load(), queried[stream].load()); }
};

// What both sides can read at any time, also after the other has died.
struct RingControl {
  struct alignas(64) LastCall {
    std::atomic<std::uint32_t> call;  // 0 if there is none
    std::atomic<bool> isOpen;
    std::atomic<std::uint32_t> thread;
    std::atomic<std::uint64_t> entry;
    std::atomic<std::uint32_t> site;
    std::atomic<std::uint32_t> pythonSite;
  };

  RecordingOptions options;
  std::uint64_t capacity = 0;
  std::atomic<bool> stopped;   // nobody reads any more
  std::atomic<bool> attached;  // from now on the lifeline counts
  std::atomic<bool> exited;
  std::atomic<bool> hung;  // the process found that it could never go on, and ended itself
  std::atomic<int> exitStatus;
  std::atomic<int> fatalSignal;
  std::atomic<bool> wantsStacks;  // a thread waits until the supervisor has taken those of all, and clears this
  // Processors fetch cache lines in pairs.
  alignas(128) std::atomic<std::uint64_t> written;
  alignas(128) std::atomic<std::uint64_t> consumed;
  alignas(128) std::array<LastCall, 1024> lastCalls;  // by thread, modulo the size
  SnapshotControl snapshots;
  WatchdogControl watchdog;
};

// A byte stream through shared memory, from one writer to one reader.
class Ring {
 public:
  // Each wait is one short pause; returning false gives up.
  using Wait = std::function<bool()>;
  using Copy = std::function<void(std::uint8_t* to, ByteView from)>;

  static Ring create(std::uint64_t capacity);
  static Ring attach(int id);

  int id() const { return memory_.id(); }
  RingControl& control() const { return *control_; }

  // Takes this side's page faults all at once. A writer does so by itself once it has written much.
  void populate();

  // The reader sees all parts at once. False, with nothing written, unless they fit before the ring wraps or is full.
  bool tryWrite(std::initializer_list<ByteView> parts);
  bool write(ByteView bytes, const Wait& whileFull, const Copy& copy = {});
  bool read(std::span<std::uint8_t> bytes, const Wait& whileEmpty);

 private:
  explicit Ring(SharedMemory memory);
  std::uint8_t* here() const { return reinterpret_cast<std::uint8_t*>(control_ + 1) + offset_; }
  std::uint64_t room(std::uint64_t wanted);
  void advance(std::atomic<std::uint64_t>& published, std::uint64_t count);

  SharedMemory memory_;
  RingControl* control_;
  std::uint64_t capacity_;
  // A Ring is one side's: it either writes or reads. What that changes lies apart from what any thread reads.
  alignas(64) std::uint64_t position_ = 0;
  std::uint64_t offset_ = 0;     // the same, modulo the capacity
  std::uint64_t otherSide_ = 0;  // its position when last seen; looking again would pull its cache line over
  bool populated_ = false;
};

// These are on the way of each call and block, where code that lies elsewhere is mostly a cache miss.
inline std::uint64_t Ring::room(std::uint64_t wanted) {
  if (capacity_ - (position_ - otherSide_) < wanted) otherSide_ = control_->consumed.load(std::memory_order_acquire);
  return std::min({wanted, capacity_ - (position_ - otherSide_), capacity_ - offset_});
}

inline void Ring::advance(std::atomic<std::uint64_t>& published, std::uint64_t count) {
  published.store(position_ += count, std::memory_order_release);
  if ((offset_ += count) == capacity_) offset_ = 0;
}

inline bool Ring::tryWrite(std::initializer_list<ByteView> parts) {
  constexpr std::uint64_t kCacheLine = 64;
  std::uint64_t size = 0;
  for (const ByteView part : parts) size += part.size();
  if (room(size) < size) return false;
  std::uint8_t* to = here();
  for (const ByteView part : parts) to = copyBytes(part, to);
  advance(control_->written, size);
  if (position_ >= kMiB && !populated_) populate();
  // Far enough ahead for a launch with many parameters.
  constexpr std::uint64_t kAhead = 4 * kKiB;
  for (std::uint64_t back = 0; back < std::min(size, kAhead); back += kCacheLine)
    asm("prefetchw (%0)" : : "r"(addressOf(here()) + kAhead - back));  // the builtin would only ask to read
  return true;
}

}  // namespace rewarp
