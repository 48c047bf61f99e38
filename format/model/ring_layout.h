#pragma once

#include <array>
#include <functional>

#include "format/model/collectives.h"

namespace rewarp {

// How NCCL's ring algorithm cuts up an all-reduce, which decides the last digits of a sum of floats.
//
// The elements are shared out among several rings that run side by side. Each goes through its part in loops, and a
// loop has one chunk for each rank. The sum of a loop's chunk c starts at rank c + 1, and goes round to rank c.
struct RingLayout {
  // Of the first ring, of each in the middle, and of the last.
  std::array<std::uint64_t, 3> counts{};
  std::array<std::uint64_t, 3> chunks{};

  // One ring and one loop, as NCCL has for a small buffer.
  static RingLayout ofOneLoop(std::uint64_t count) { return {{count}, {count}}; }
  static RingLayout read(schema::RingLayout::Reader stored);
  void store(schema::RingLayout::Builder stored) const;

  // Whether it covers just that many elements.
  bool fits(std::uint64_t count) const;
  // For a layout that fits.
  void forEachChunk(std::uint64_t count, unsigned elementSize, std::uint32_t ranks,
                    const std::function<void(Range elements, std::uint32_t lastRank)>& visit) const;
};

// Whether the call's result depends on a layout.
bool hasRingLayout(Collectives::Reader work, Collective::Reader call);

// What NCCL's layouts for a piece of work depend on. That of its call i is known by `shapeOfCall` of this and i.
std::uint64_t shapeOf(std::uint64_t communicatorKey, Collectives::Reader work);
std::uint64_t shapeOfCall(std::uint64_t shapeOfWork, unsigned call);

}  // namespace rewarp
