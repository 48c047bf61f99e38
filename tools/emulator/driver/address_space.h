#pragma once

#include <cuda.h>

#include "format/base/bytes.h"
#include "format/base/range_map.h"
#include "tools/emulator/driver/contexts.h"
#include "tools/emulator/driver/shared_objects.h"

namespace rewarp::emulator {

// Hands out addresses, and knows what lies at each. The bytes behind device addresses are the engine's.
//
// Both kinds come from the mmap area, each from an arena of its own, so that a GPU can replay the trace at the same
// addresses. Allocations stand apart, and freed addresses come back as late as possible: then a stray access faults.
class AddressSpace {
 public:
  enum class Kind : std::uint8_t {
    Device,
    Pool,
    Graph,
    Variable,
    Reserved,
    Imported,
    Pinned,
    Managed,
    ManagedVariable,
    Registered
  };
  struct Block {
    Kind kind{};
    unsigned flags = 0;
    CUcontext owner = nullptr;  // null for what outlives contexts
    bool syncsMemops = false;
    CUdevice device = Contexts::top() == nullptr ? 0 : Contexts::top()->device;
    std::shared_ptr<SharedObject> shared{};
    unsigned opens = 1;  // of an import
  };
  using Entry = RangeMap<Block>::Entry;

  // Fails with CUDA_ERROR_OUT_OF_MEMORY. No bytes have address 0.
  std::uint64_t allocate(std::uint64_t size, const Block& block, std::uint64_t alignment = 0);
  void adopt(Range range, const Block& block);
  void release(std::uint64_t address);
  void releaseContext(CUcontext context);
  // For physical memory, which has no address.
  void takeDeviceBytes(std::uint64_t size);
  void returnDeviceBytes(std::uint64_t size) { deviceBytesUsed_ -= size; }

  const Entry* find(std::uint64_t address) const { return blocks_.find(address); }
  std::vector<Entry> all() const { return blocks_.all(); }
  template <class Value>
  void set(const Entry& entry, Value Block::* field, Value value) {
    Block block = entry.value;
    block.*field = std::move(value);
    blocks_.assign(entry.range, block);
  }
  bool startsAt(std::uint64_t address, std::initializer_list<Kind> kinds) const;
  bool isManaged(std::uint64_t address) const;
  // Fails unless the range lies in one block and is mapped, or else may be ordinary host memory.
  void requireUsable(Range range, bool pageableToo) const;
  std::uint64_t deviceBytesUsed() const { return deviceBytesUsed_; }

  // Inside reserved blocks.
  struct Mapping {
    CUmemGenericAllocationHandle physical = 0;
    Range whole;
    std::array<CUmemAccess_flags, kMostDevices> access{};
  };
  RangeMap<Mapping> mappings;

 private:
  struct Arena {
    Range range;
    std::uint64_t next = 0;
  };

  std::uint64_t place(Arena& arena, std::uint64_t size, std::uint64_t unit);

  Arena device_;
  Arena host_;
  RangeMap<Block> blocks_;
  std::uint64_t deviceBytesUsed_ = 0;
};

inline bool onDevice(AddressSpace::Kind kind) { return kind < AddressSpace::Kind::Pinned; }

}  // namespace rewarp::emulator
