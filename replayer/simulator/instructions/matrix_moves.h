// The operands of ldmatrix, stmatrix, wmma.load and wmma.store.
#pragma once

#include "replayer/simulator/instructions/access.h"
#include "replayer/simulator/instructions/fragment.h"

namespace rewarp::cpu {

// What ldmatrix and stmatrix move. All but the first are of bytes, and need sm_100.
enum class TileShape : U8 { M8n8, M16n16, M16n8, M8n16 };

// An instruction's `immediate`.
struct alignas(8) MatrixMove {
  Space space;
  Use use;
  bool crosswise;  // transposed, or with each position, not each line, contiguous in memory
  WmmaShape shape{};
  MatrixRole role{};
  Element type{};
  TileShape tileShape{};
  U8 packedBits = 0;  // of elements that ldmatrix spreads over bytes
};

// The operands of loads and stores, after the mask.
enum MatrixOperand : U8 { kMatrixBase = 1, kMatrixOffset, kMatrixStride, kMatrixRegisters };

inline U64 matrixAddress(Warp& warp, const Instruction& instruction, unsigned lane) {
  return warp.read<U64>(instruction[kMatrixBase])[lane] + warp.read<U64>(instruction[kMatrixOffset])[lane];
}

}  // namespace rewarp::cpu
