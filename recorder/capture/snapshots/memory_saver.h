#pragma once

#include <unordered_set>

#include <deque>
#include "format/model/memory_image.h"
#include "recorder/capture/code/code.h"
#include "recorder/capture/core/device_access.h"
#include "recorder/transport/protocol.h"
#include "recorder/transport/ring.h"

namespace rewarp {

// What the trace names as the call of a snapshot's own operations.
constexpr const char* kCallOfSnapshots = "rewarp snapshot";

// Hands all memory to the supervisor, while the device is idle. Blocks are known by a digest, and only those that the
// last snapshot lacks are moved. They go to pinned staging memory at the speed of the link; the program then runs on
// while the supervisor stores them.
class MemorySaver {
 public:
  struct Saved {
    std::uint64_t bytes = 0;
    std::uint64_t movedBytes = 0;
  };

  MemorySaver(const MemoryMap& memory, Code& code, DeviceAccess& device)
      : memory_(memory), code_(code), device_(device) {}

  // If the staging memory is too small it asks for more, and unless it `mustSave` gives up rather than wait for that.
  std::optional<Saved> save(Call& call, bool mustSave, std::uint64_t idleSinceNs);
  SnapshotControl::Urgency wanted(const Call& call) const;
  // Of the window. 0 until the supervisor can take another snapshot.
  double usedShare(const Call& call) const;
  bool awaitsStaging(const Call& call) const;

 private:
  struct Source {
    CUcontext context = nullptr;  // null for the host's memory
    std::uint64_t owner = 0;      // no copy may span two
    DeviceAccess::Block block;
  };
  struct Inventory {
    MemoryImage image;
    std::unordered_set<Key, KeyHash> digests;
    std::vector<Source> changed;
    std::deque<Bytes> arrays;
    Saved totals;
  };

  Inventory takeInventory(Call& call) const;
  void noteBlock(Inventory& inventory, const Source& source) const;
  void addArrays(Call& call, Inventory& inventory) const;
  bool provideStaging(Call& call, std::uint64_t bytes, bool mustSave);
  // Returns how many fitted.
  std::size_t stageBatch(Call& call, std::span<const Source> sources);

  const MemoryMap& memory_;
  Code& code_;
  DeviceAccess& device_;
  std::unordered_set<Key, KeyHash> known_;
  std::vector<SharedMemory> segments_;
  std::uint64_t stagingWanted_ = 0;
  std::uint64_t batchesSent_ = 0;
  std::uint64_t beginsSent_ = 0;
};

}  // namespace rewarp
