#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <optional>

#include "format/bytes.h"

namespace rewarp {

enum class DeviceOrderMode : std::uint8_t { Auto, Always, Never };

struct RecordingOptions {
  std::uint64_t keptDownloadBytes = kMiB;
  DeviceOrderMode deviceOrder = DeviceOrderMode::Auto;
  std::optional<std::uint64_t> chaosSeed;
  bool pythonLines = false;
  bool hostReads = false;
};

// What both sides can read at any time, also after the other has died.
struct RingControl {
  struct OpenCall {
    std::atomic<std::uint32_t> call;  // 0 between calls
    std::atomic<std::uint32_t> thread;
    std::atomic<std::uint64_t> entry;
    std::uint8_t ownCacheLine[48];
  };

  RecordingOptions options;
  std::uint64_t capacity = 0;
  std::atomic<bool> stopped;  // nobody reads any more
  std::atomic<bool> exited;
  std::atomic<bool> hung;  // the process found that it could never go on, and ended itself
  std::atomic<int> exitStatus;
  alignas(64) std::atomic<std::uint64_t> written;
  alignas(64) std::atomic<std::uint64_t> consumed;
  alignas(64) std::array<OpenCall, 1024> openCalls;  // by thread, modulo the size
};

// A byte stream through shared memory, from one writer to one reader. It is System V memory because that counts against
// neither a file size limit nor a container's small /dev/shm.
class Ring {
 public:
  // Each wait is one short pause; returning false gives up.
  using Wait = std::function<bool()>;

  static Ring create(std::uint64_t capacity);
  static Ring attach(int id);
  Ring(const Ring&) = delete;
  ~Ring();

  int id() const { return id_; }
  RingControl& control() const { return *control_; }

  bool write(ByteView bytes, const Wait& whileFull);
  bool read(std::span<std::uint8_t> bytes, const Wait& whileEmpty);

 private:
  Ring(int id, std::uint64_t capacityIfNew);
  std::uint8_t* at(std::uint64_t position) const;

  int id_;
  RingControl* control_;
  std::uint64_t capacity_;
  std::uint64_t otherSide_ = 0;  // its position when last seen; looking again would pull its cache line over
};

}  // namespace rewarp
