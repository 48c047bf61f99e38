// The arithmetic of mma, wmma and wgmma, as the tensor cores of sm_90 do it. Other GPUs keep other numbers of bits.
//
// All three come down to tiles. A tile of a factor is 8 lines of 16 bytes, where a line is a row of A or a column of B,
// so that both run along the sum. That is one register of a warp, with four lanes to a line, and it is also the "core
// matrix" of wgmma in shared memory. A tile of the sums is 8 by 8, and a lane has two neighbours of one row: in two
// registers, or in the halves of one.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "replayer/simulator/machine/instruction.h"

namespace rewarp::cpu {

using Tile = Row<std::uint32_t>;
constexpr unsigned kTileLines = 8;
constexpr unsigned kTileLineBytes = 16;

enum class Element : std::uint8_t { F16, Bf16, Tf32, E4m3, E5m2, F32, F64, S8, U8, S4, U4, B1, S32 };

constexpr unsigned bitsOfElement(Element element) {
  constexpr std::array<std::uint8_t, 13> kBits = {16, 16, 32, 8, 8, 32, 64, 8, 8, 4, 4, 1, 32};
  return kBits[static_cast<unsigned>(element)];
}
constexpr bool isInteger(Element element) { return element >= Element::S8; }
constexpr bool isFp8(Element element) { return element == Element::E4m3 || element == Element::E5m2; }

// What a warp computes. It fits the `immediate` of an instruction.
struct alignas(8) ProductForm {
  enum Flag : std::uint8_t {
    kSparse = 1,     // A holds half of its elements, and metadata say which
    kSaturates = 2,  // a sum of integers does not wrap
    kNegates = 4,    // the products are subtracted
    kXors = 8,       // bits are combined by xor, and not by and
    kByTile = 16,    // the sum is rounded after each tile of A, as in wmma of tf32
    kInHalves = 32,  // fp8 is widened and summed as f16, which is how sm_90 does mma of it
  };

  bool has(Flag flag) const { return (flags & flag) != 0; }
  unsigned depthOfB() const { return has(kSparse) ? 2 * depth : depth; }
  unsigned registersOfSumTile() const { return sum == Element::F16 ? 1 : 2; }
  unsigned registersOfA() const { return rowTiles * depth; }
  unsigned registersOfB() const { return columnTiles * depthOfB(); }
  unsigned registersOfSums() const { return rowTiles * columnTiles * registersOfSumTile(); }

  // Where a tile is among the registers. Those of A go down 16 rows, then along the sum, and then further down.
  unsigned indexInA(unsigned rowTile, unsigned along) const {
    const unsigned stacked = std::min<unsigned>(rowTiles, 2);
    return (rowTile / stacked * depth + along) * stacked + rowTile % stacked;
  }
  unsigned indexInB(unsigned columnTile, unsigned along) const { return columnTile * depthOfB() + along; }
  unsigned indexInSums(unsigned rowTile, unsigned columnTile) const {
    return (columnTile * rowTiles + rowTile) * registersOfSumTile();
  }

  Element a{};
  Element b{};
  Element sum{};
  std::uint8_t rowTiles = 0;  // at most 4
  std::uint8_t columnTiles = 0;
  std::uint8_t depth = 0;     // tiles of A along the sum: 1 or 2, or 4 of f64
  std::uint8_t selector = 0;  // which lanes of each four hold the metadata
  std::uint8_t flags = 0;
};

struct Factors {
  const Tile* a = nullptr;
  const Tile* b = nullptr;
  const Tile* metadata = nullptr;  // of a sparse A
};

// Adds the product to the registers of the sums. Not for f64.
void addProduct(const ProductForm& form, const Factors& factors, std::span<Tile> sums);

}  // namespace rewarp::cpu
