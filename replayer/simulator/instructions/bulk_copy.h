// What all asynchronous copies do once they know their bytes: they check them, move them now or late, and signal.
#pragma once

#include "replayer/simulator/instructions/access.h"

namespace rewarp::cpu {

// Bytes that lie together on both sides.
struct CopyPiece {
  std::uint64_t to = 0;
  std::uint64_t from = 0;
  std::uint32_t size = 0;
  std::uint32_t given = 0;  // how many are read; the rest is filled
  // Byte i goes to i ^ flip. It is a multiple of 16, and keeps every byte within the piece.
  std::uint32_t flip = 0;
};

// What is the same for all pieces of a copy.
struct CopyForm {
  Space toSpace{};  // these are Global or Shared
  Space fromSpace{};
  std::uint32_t alignment = 1;
  std::uint32_t reduction = 0;                         // a code for `updateAtomically`, or 0
  std::uint16_t fill = 0;                              // is repeated
  void (*convert)(std::span<std::uint8_t>) = nullptr;  // changes the bytes that were read
};

// The mbarrier on which a copy ends.
struct CopySignal {
  std::uint64_t barrier = 0;  // in shared memory
  std::uint32_t bytes = 0;
  std::optional<std::uint16_t> ranks{};  // of a multicast
};

// Makes the instructions that are emitted from now on those of a bulk or tensor copy.
void orderAsBulkCopy(Decoder& decoder, bool endsOnBarrier, bool reduces);

// For one lane. Throws Fault for a piece that is out of bounds or misaligned.
void issueCopy(Warp& warp, const Instruction& instruction, unsigned lane, const CopyForm& form,
               std::span<const CopyPiece> pieces, const std::optional<CopySignal>& signal = std::nullopt);

}  // namespace rewarp::cpu
