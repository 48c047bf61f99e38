#pragma once

#include "format/base/message.h"
#include "format/base/range_map.h"

namespace rewarp {

// The bytes of linear memory that one side of a copy or a fill touches.
struct Region {
  std::uint64_t address = 0;
  std::uint64_t width = 0;
  std::uint64_t height = 1;
  std::uint64_t depth = 1;
  std::uint64_t pitch = 0;
  std::uint64_t rows = 0;  // per slice

  // Throws Status::BadFile unless the rows are disjoint and fit the address space.
  static Region of(schema::Place::Reader place, schema::Extent::Reader extent);
  static Region linear(Range range) { return {.address = range.begin, .width = range.size()}; }

  bool valid() const;
  bool isLinear() const { return height == 1 && depth == 1; }
  std::uint64_t size() const { return width * height * depth; }
  // From the first byte to the last, padding included.
  Range span() const;
  // Rows count in packing order, through all slices.
  std::uint64_t startOfRow(std::uint64_t row) const { return address + (row / height * rows + row % height) * pitch; }

  void store(schema::Place::Builder place) const;
  void store(schema::Extent::Builder extent) const;

  // Calls `visit` with each contiguous run, in packing order.
  template <class Visit>
  void forEachRun(Visit visit) const {
    if (size() == 0) return;
    if (span().size() == size()) return visit(span());
    for (std::uint64_t z = 0; z < depth; ++z) {
      for (std::uint64_t y = 0; y < height; ++y) visit(Range::sized(address + (z * rows + y) * pitch, width));
    }
  }

  auto operator<=>(const Region&) const = default;
};

// Of an allocation, a mapping or a variable.
template <class Block>
Range rangeOfBlock(Block block) {
  return Range::sized(block.getAddress(), block.getSize());
}

}  // namespace rewarp
