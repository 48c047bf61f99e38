#pragma once

#include "replayer/engines/gpu/gpu_device.h"

namespace rewarp {

// Puts memory behind the recorded addresses, so that pointers in parameters and data need no translation.
//
// GpuDevice has reserved the addresses. This class maps physical memory into them with the driver's virtual memory
// calls, in `segments` of whole backing units. Small allocations share a segment, which is unmapped when the last of
// them is freed. Memory that the program registered lay in its own heap, where the driver reserves nothing: such an
// `island` is ordinary host memory at the recorded address, registered again.
//
// New memory is zero, so that a run which reads what it never wrote is still repeatable.
class GpuMemory {
 public:
  enum class Backing : std::uint8_t { Device, Host, Island };
  // Plain allocations that an earlier run never freed. They stay mapped until this run needs their addresses.
  using Spares = RangeMap<Backing>;

  // The stream must be idle whenever a member is called.
  GpuMemory(const GpuDevice& gpu, Spares& spares, CUstream stream)
      : gpu_(gpu), driver_(gpu.driver()), spares_(spares), stream_(stream) {}

  void allocate(schema::Allocation::Reader allocation);
  void free(std::uint64_t address);
  void createPhysical(schema::Physical::Reader physical);
  void releasePhysical(std::uint32_t id);
  void map(schema::Mapping::Reader mapping);
  void unmap(Range range);
  void releaseAll();
  void releaseSpares(Range range);
  // Moves the card's memory to the host and back, while no work runs. Physical memory stays unless it is mapped whole.
  void park();
  void unpark();

  bool isBacked(Range range) const { return segments_.covers(range); }
  bool isOnHost(Range range) const;
  std::vector<Range> backed() const;

 private:
  struct Physical {
    CUmemGenericAllocationHandle handle = 0;
    Backing backing{};
    std::uint64_t zeroed = 0;  // bytes from its start
    std::uint64_t size = 0;
  };
  // The part of physical memory that a segment shows.
  struct Mapping {
    std::uint32_t physical = 0;
    std::uint64_t offset = 0;
    std::uint64_t physicalSize = 0;
  };
  // One piece of the card's memory, while it is on the host.
  struct Parked {
    std::uint32_t physical = 0;                             // 0 for a segment of allocations
    std::vector<std::pair<Range, std::uint64_t>> segments;  // with their offsets
    Range whole;                                            // one of those that shows all of it
    std::unique_ptr<std::uint8_t[]> bytes;
  };

  CUmemAllocationProp propertiesOf(Backing backing) const;
  CUmemGenericAllocationHandle create(std::uint64_t size, Backing backing);
  void attach(Range range, CUmemGenericAllocationHandle handle, std::uint64_t offset, Backing backing);
  void back(Range range, Backing backing);
  void release(Range segment, Backing backing);
  void releaseIdle(Range range, std::optional<Backing> spared = std::nullopt);
  void zero(Range range);
  std::vector<Parked> findParkable() const;

  const GpuDevice& gpu_;
  const Driver& driver_;
  Spares& spares_;
  CUstream stream_;
  CUmemLocationType hostLocation_ = CU_MEM_LOCATION_TYPE_HOST_NUMA;
  RangeMap<Backing> segments_;
  RangeMap<schema::Allocation::Kind> used_;
  RangeMap<bool> plain_;  // segments that were made for an allocation which no stream orders
  std::unordered_map<std::uint32_t, Physical> physicals_;
  RangeMap<Mapping> mappings_;
  std::vector<Parked> parked_;
};

}  // namespace rewarp
