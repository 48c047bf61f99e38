// Which bytes a tensor copy moves.
//
// A box is a list of rows, each a run along axis 0 of the tensor. In tiled mode the rows fill a box of the other axes.
// In im2col mode each is one pixel, and the pixels follow each other through a bounding box and on into the next image.
// In shared memory the rows lie one behind the other, and the swizzle then moves granules by their address.
//
// With interleaved channels, axis 0 counts pixels, and the last axis but one counts groups of channels. One copy moves
// one such group.
#pragma once

#include "format/model/tensor_map.h"
#include "replayer/simulator/instructions/bulk_copy.h"

namespace rewarp::cpu {

struct TensorBox {
  // Why a GPU would call this copy an illegal instruction, or empty. `pieces` needs one that is legal.
  std::string problem() const;
  // What lies outside the tensor is filled by a load, and left out by a store.
  std::vector<CopyPiece> pieces() const;

  TensorMap map;
  std::uint64_t shared = 0;  // the address
  bool stores = false;
  std::array<std::int32_t, TensorMap::kMostAxes> start{};
  std::array<std::uint16_t, TensorMap::kMostAxes - 2> pixelOffsets{};  // of an im2col load
};

}  // namespace rewarp::cpu
