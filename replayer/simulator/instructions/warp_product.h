// One warp's share of a wgmma: 16 of the 64 rows of A, times all of B.
#pragma once

#include <functional>

#include "format/base/bytes.h"
#include "format/base/range_map.h"
#include "replayer/simulator/instructions/tile_products.h"

namespace rewarp::cpu {

constexpr unsigned kWarpsOfGroup = 4;
constexpr unsigned kMostAccumulators = 128;  // registers of a thread

// It holds all that the instruction reads from registers but for the sums, so it may run long after its issue.
// Addresses are offsets into the block's shared memory.
struct WarpProduct {
  struct SharedFactor {
    std::uint64_t descriptor = 0;
    bool isTransposed = false;  // it runs along M or N in memory, and not along K
  };

  // The bytes that `run` reads: those of A and then those of B, each in rising order and in as few ranges as can be.
  void forEachSharedRange(const std::function<void(Range)>& visit) const;
  // The same, line by line: whether it is B's, its tile, its row there, and its address.
  void forEachSharedLine(const std::function<void(bool, unsigned, unsigned, std::uint32_t)>& visit) const;
  // The address behind the last of those.
  std::uint32_t sharedEnd() const;
  // `shared` must reach that far. `sums` are the form's `registersOfSums`.
  void run(ByteView shared, std::span<Tile> sums) const;

  ProductForm form;
  SharedFactor a;
  SharedFactor b;
  bool isAInRegisters = false;
  bool accumulates = false;  // scale-d
  std::uint8_t warpInGroup = 0;
  std::array<Tile, 4> registersOfA{};
  Tile metadata{};
};

}  // namespace rewarp::cpu
