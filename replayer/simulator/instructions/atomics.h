#pragma once

#include "replayer/simulator/instructions/decoder.h"

namespace rewarp::cpu {

enum class Update : std::uint8_t { Add, Min, Max, And, Or, Xor, Increment, Decrement, Exchange, CompareAndSwap };

// Takes the operation and the type of an atomic or a reduction, such as ".add.u32".
struct AtomicForm {
  explicit AtomicForm(Decoder& decoder);

  Type type{};
  std::uint32_t code = 0;  // for `updateAtomically`
  bool compares = false;
};

std::uint32_t atomicCode(Update update, Type type, bool keepsSubnormals);
// Of an instruction of `atom` or `red`, whose mode also serves as its code.
Space spaceOfAtomic(const Instruction& instruction);
unsigned sizeOfAtomic(std::uint32_t code);
// Returns the old value. `second` is what a compare-and-swap stores.
std::uint64_t updateAtomically(std::uint32_t code, std::uint8_t* bytes, std::uint64_t first, std::uint64_t second = 0);

}  // namespace rewarp::cpu
