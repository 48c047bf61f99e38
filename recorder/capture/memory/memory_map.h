#pragma once

#include "format/model/region.h"
#include "recorder/capture/core/handles.h"
#include "recorder/capture/memory/host_memory.h"

namespace rewarp {

// What lies at each address that CUDA knows of.
class MemoryMap {
 public:
  enum class Kind : std::uint8_t { Device, Pool, Graph, Pinned, Mapped, Global };
  struct Block {
    Kind kind{};
    std::uint32_t owner = 0;  // the context; for a global, the module
  };

  struct Readable {
    Range range;
    Kind kind{};
    CUcontext context = nullptr;
  };
  struct Array {
    CUarray handle = nullptr;
    std::uint32_t mipmap = 0;
    CUcontext context = nullptr;
  };

  MemoryMap(const Handles& handles, HostMemory& hostMemory) : handles_(handles), hostMemory_(hostMemory) {}

  // Emits an allocation: the host's own, or one queued on `stream`.
  void allocate(Call& call, schema::Allocation::Reader allocation, std::uint32_t context, std::uint32_t stream = 0);
  void free(Call& call, std::uint64_t address, std::uint32_t stream = 0);
  void freeContext(Call& call, std::uint32_t context);

  void add(Call& call, Range range, Block block);
  void remove(Range range);
  const RangeMap<Block>::Entry* find(std::uint64_t address) const { return blocks_.find(address); }
  bool isPinned(std::uint64_t address) const { return hostMemory_.isPinned(address); }
  bool covers(Range range) const {
    const auto* first = blocks_.find(range.begin);
    return (first != nullptr && first->range.contains(range)) || blocks_.covers(range);
  }

  // Where a copy's pointer leads: device, pinned or staged. Nothing for CUDA memory that the recorder never saw.
  std::optional<schema::Place::Kind> classify(Call& call, std::uint64_t address, CUmemorytype declared);

  // A graph's memory is there only from a launch that allocates it until its free.
  void launchNode(Call& call, Work::Reader work);
  // All that the device or the host could read now, but for modules' variables.
  std::vector<Readable> readable() const;

  std::function<void(Call&, Kind)> beforeAdd;  // it may let go of the lock
  std::function<void(Range)> onRemove;
  std::unordered_map<std::uint64_t, int> extraPhysicalReferences;  // by handle
  std::unordered_map<std::uint64_t, int> opensOfImports;           // by address
  std::map<std::uint32_t, RangeMap<bool>> accessOfDevices;         // to mappings
  std::map<std::uint32_t, Array> arrays;                           // by id; not mipmaps, but their levels

 private:
  const Handles& handles_;
  HostMemory& hostMemory_;
  RangeMap<Block> blocks_;
  RangeMap<Block> graphMemory_;
};

// An attribute that is a number; 0 for memory that CUDA does not know.
unsigned askPointer(Call& call, CUpointer_attribute attribute, std::uint64_t address);

}  // namespace rewarp
