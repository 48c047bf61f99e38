// How instructions name and reach memory.
#pragma once

#include "replayer/simulator/instructions/decoder.h"
#include "replayer/simulator/machine/memory.h"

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

// The same, but a 32-bit address of shared memory keeps its narrow row.
AddressOperand bindAddressAsWritten(Decoder& decoder, const Term& term, Space space);

// Of the operand at that index, with its offset added in, since an instruction has room for only one.
AddressOperand bindWholeAddress(Decoder& decoder, std::size_t index, Space space);

// Takes the scope and order into the decoder's `ordering`, and drops hints for caches.
// True if they say that the statement may be waiting for another thread's store.
bool takeOrderAndHints(Decoder& decoder);

// The low and high row of a 128-bit register.
std::array<Operand, 2> halvesOf(Decoder& decoder, const Term& term, bool output);

// A shared address names another block of the cluster by its rank plus one, in the bits from here on.
constexpr unsigned kRankShift = 24;
constexpr std::uint64_t kSharedOffsetMask = (1U << kRankShift) - 1;

enum class Use : std::uint8_t { Read, Write };

// One lane's bytes. Throws Fault unless all are there, at a multiple of `alignment`. A race detector is told of the
// access, and of what is about to be `stored`. Under a schedule of stale values the bytes may be a copy.
std::uint8_t* reach(Warp& warp, const Instruction& instruction, unsigned lane, Space space, std::uint64_t address,
                    std::uint64_t size, std::uint64_t alignment, Use use, const std::uint8_t* stored = nullptr);
// The same, for an access that is not ordered as the instruction's others are.
std::uint8_t* reachAs(Ordering ordering, Warp& warp, const Instruction& instruction, unsigned lane, Space space,
                      std::uint64_t address, std::uint64_t size, std::uint64_t alignment, Use use,
                      const std::uint8_t* stored = nullptr);

// For a store of `value` at `address`, for which `reach` gave `bytes`.
void noteIfOnHost(Warp& warp, std::uint64_t address, const std::uint8_t* bytes, ByteView value);

}  // namespace rewarp::cpu
