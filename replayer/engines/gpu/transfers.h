#pragma once

#include "format/base/range_set.h"
#include "format/model/region.h"
#include "replayer/core/pageable_memory.h"
#include "replayer/core/translation.h"
#include "replayer/engines/gpu/arrays.h"
#include "replayer/engines/gpu/memory.h"

namespace rewarp {

// Moves bytes. The host's side passes through a buffer of fixed size, with pointers translated on the way.
// Memory that is not there throws DeviceFault.
class Transfers {
 public:
  using Place = schema::Place::Reader;
  using Extent = schema::Extent::Reader;
  using Source = std::function<void(const ByteSink&)>;

  // `stream` serves the calls that return only when they are done.
  Transfers(const GpuDevice& gpu, const GpuMemory& memory, const GpuArrays& arrays, const Translation& translation,
            CUstream stream)
      : gpu_(gpu),
        driver_(gpu.driver()),
        memory_(memory),
        arrays_(arrays),
        translation_(translation),
        stream_(stream) {}

  // Packed rows, as the recorded program would see them.
  void read(Place from, Extent extent, const ByteSink& sink);
  void write(Place to, Extent extent, const Source& source);
  // The same for one range of memory of any kind.
  Bytes read(Range range);
  void write(Range range, const Source& source);
  // In one piece, and with no translation.
  void moveAsIs(Range range, std::span<std::uint8_t> bytes, bool toDevice);
  // Of memory that the device reaches.
  void fill(const RangeSet& bytes, std::uint8_t value) const;

  void startCopy(schema::Copy::Reader copy, CUstream stream);
  void startFill(schema::Fill::Reader fill, CUstream stream) const;

  std::uint64_t actualAddress(Range recorded) const;

 private:
  // A part of an extent.
  struct Box {
    std::uint64_t x = 0, y = 0, z = 0;
    std::uint64_t width = 0, height = 1, depth = 1;
    std::uint64_t size() const { return width * height * depth; }
  };

  static Box boxAt(Extent extent, std::uint64_t packedOffset);
  void describe(Range range, schema::Copy::Builder copy) const;
  // Sets the source of a copy; a destination is a source turned round.
  CUDA_MEMCPY3D side(Place place, Extent extent, const Box& box) const;
  void enqueue(const CUDA_MEMCPY3D& from, const CUDA_MEMCPY3D& to, CUstream stream) const;
  void move(Place place, Extent extent, const Box& box, std::span<std::uint8_t> packed, bool toPlace);

  const GpuDevice& gpu_;
  const Driver& driver_;
  const GpuMemory& memory_;
  const GpuArrays& arrays_;
  const Translation& translation_;
  CUstream stream_;
  PageableMemory pageable_;
};

}  // namespace rewarp
