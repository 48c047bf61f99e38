#pragma once

#include "replayer/simulator/instructions/access.h"

namespace rewarp::cpu {

// Such as "a phase of parity 0 that lacks 1 of 2 arrivals".
std::string describeMemoryBarrier(std::uint64_t bits);

// For a lane whose copy has been issued: tells the barrier, once that has landed.
void completeBytes(Warp& warp, const Instruction& instruction, unsigned lane, Space space, std::uint64_t address,
                   std::uint32_t bytes);

// Emits what tells the barrier that so many bytes have landed.
void emitCompleteBytes(Decoder& decoder, const AddressOperand& barrier, Operand bytes);
void emitArrivals(Decoder& decoder, const AddressOperand& barrier, std::uint32_t count);

}  // namespace rewarp::cpu
