// How instructions name and reach memory.
#pragma once

#include "replayer/cpu/instructions/decoder.h"

namespace rewarp::cpu {

// The address operand of a statement: a wide row, plus an offset for the instruction's `immediate`.
struct AddressOperand {
  Operand base;
  std::uint64_t offset = 0;
  Space space{};  // Generic, Global, Shared, Local or Param
};

// Generic if the statement names none.
Space takeSpace(Decoder& decoder);
AddressOperand bindAddress(Decoder& decoder, const Term& term, Space space);

enum class Use : std::uint8_t { Read, Write };

// One lane's bytes. Throws Fault unless all are there, at a multiple of `alignment`.
std::uint8_t* reach(Warp& warp, unsigned lane, Space space, std::uint64_t address, std::uint64_t size,
                    std::uint64_t alignment, Use use);

}  // namespace rewarp::cpu
