// How a warp's registers hold a matrix of wmma. PTX leaves that open; this is what sm_90 does, where wmma is mma.
//
// The matrix is cut into the tiles of tile_products.h. Four neighbouring lanes share a line of each tile.
#pragma once

#include "replayer/simulator/instructions/float_modes.h"
#include "replayer/simulator/instructions/product_forms.h"

namespace rewarp::cpu {

// An index into the shapes of wmma.
enum class WmmaShape : U8 {};
enum class MatrixRole : U8 { A, B, Sum };

MatrixShape extentsOf(WmmaShape shape);
// Such a product is computed as its transpose, with the factors swapped.
constexpr bool isSwapped(MatrixShape shape) { return shape.m == 8 && shape.n == 32; }

// Elements of less than a byte count as the words that they are packed into.
struct Fragment {
  Fragment(MatrixShape shape, MatrixRole role, Element type);

  unsigned bytesOfRegister() const { return std::max(bytesOfElement, 4U); }
  unsigned registers() const { return lines * length * bytesOfElement / (bytesOfRegister() * kLanes); }

  // Calls `visit(register, shift, lane, line, position)` for each element.
  template <class Visit>
  void forEachElement(Visit visit) const {
    const unsigned tilesAlong = length / (4 * together);
    const unsigned perRegister = bytesOfRegister() / bytesOfElement;
    for (unsigned index = 0; index < lines * length / kLanes; ++index) {
      const unsigned tile = index / together;
      const unsigned line = 8 * (tile % stacked + tile / (stacked * tilesAlong) * stacked);
      const unsigned position = tile / stacked % tilesAlong * 4 * together + index % together;
      for (unsigned lane = 0; lane < kLanes; ++lane) {
        visit(index / perRegister, index % perRegister * bytesOfElement * 8, lane, line + lane / 4,
              position + lane % 4 * together);
      }
    }
  }

  unsigned packed;  // numbers in one element
  unsigned bytesOfElement;
  bool linesAreRows;
  unsigned lines;
  unsigned length;
  unsigned together;  // elements of a line that one lane has side by side
  unsigned stacked;   // tiles that come one below the other, before the next along the lines
};

WmmaShape takeWmmaShape(Decoder& decoder);
// Refuses a type that matrices of that role and shape cannot have.
void checkWmmaType(Decoder& decoder, MatrixShape shape, MatrixRole role, Element type);
// The registers of an operand that needs that many. In wmma a factor of f16 always has 8; the spare ones are copies.
std::span<const Term> fragmentTerms(Decoder& decoder, std::size_t index, MatrixRole role, Element type,
                                    unsigned needed);

// For wmma.mma, whose opcode it shares with the loads and stores.
void decodeWmmaProduct(Decoder& decoder);
// For mma.m8n8k4 of f16, whose shape has been taken.
void decodeQuadProducts(Decoder& decoder);
// For mma and wmma.mma of f64. The operands are the mask, and then the registers of D, A, B and C.
void emitDoubleProduct(Decoder& decoder, const ProductForm& form, const std::vector<Operand>& operands);

}  // namespace rewarp::cpu
