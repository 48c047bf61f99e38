#include "replayer/simulator/instructions/atomics.h"

#include <atomic>

#include "replayer/simulator/decode/function_builder.h"
#include "replayer/simulator/instructions/access.h"
#include "replayer/simulator/instructions/async.h"
#include "replayer/simulator/instructions/families.h"
#include "replayer/simulator/instructions/float_modes.h"
#include "replayer/simulator/instructions/windows.h"

namespace rewarp::cpu {
namespace {

// A code has the type in its low byte, then the update, then these. Floats in shared memory are added by a loop of
// ordinary instructions, and others by units that treat subnormals and NaNs in their own ways.
constexpr U32 kKeepsSubnormals = 1 << 16;
constexpr U32 kQuietsNans = 1 << 17;
constexpr unsigned kSpaceShift = 24;  // in an instruction's mode

Type typeIn(U32 code) { return static_cast<Type>(code & 0xff); }

U64 updatedFloat(U32 code, Update update, U64 old, U64 value) {
  const Type type = typeIn(code);
  if (type == Type::F64) {
    const double a = fromStored<double>(old);
    const double b = fromStored<double>(value);
    if ((code & kQuietsNans) == 0 && std::isunordered(a, b)) return std::isnan(b) ? value : old;
    return toStored(withGpuNan(a + b, a, b));
  }
  if (type == Type::F32) {
    const Mode mode{(code & kKeepsSubnormals) == 0 ? U32{kFlush} : 0};
    const float sum = flushed(fromStored<float>(old), mode) + flushed(fromStored<float>(value), mode);
    return toStored(flushed(withGpuNan(sum), mode));
  }
  const std::array half = {addHalf, minHalf, maxHalf};
  const std::array bfloat = {addBfloat, minBfloat, maxBfloat};
  return inHalves((type == Type::F16 || type == Type::F16x2 ? half : bfloat).at(bitsOf(update)), static_cast<U32>(old),
                  static_cast<U32>(value));
}

template <class T>
T updated(U32 code, T old, T first, T second) {
  using Signed = std::make_signed_t<T>;
  const auto update = static_cast<Update>(code >> 8 & 0xff);
  if (isFloating(typeIn(code)) && update <= Update::Max) return updatedFloat(code, update, old, first);
  const bool less = isSigned(typeIn(code)) ? static_cast<Signed>(old) < static_cast<Signed>(first) : old < first;
  switch (update) {
    case Update::Add:
      return old + first;
    case Update::Min:
      return less ? old : first;
    case Update::Max:
      return less ? first : old;
    case Update::And:
      return old & first;
    case Update::Or:
      return old | first;
    case Update::Xor:
      return old ^ first;
    case Update::Increment:
      return old >= first ? 0 : old + 1;
    case Update::Decrement:
      return old == 0 || old > first ? first : old - 1;
    case Update::Exchange:
      return first;
    default:
      return old == first ? second : old;
  }
}

// Really atomic, because the threads of an emulated program may use the same word.
template <class T>
T updateWord(U32 code, U8* bytes, T first, T second) {
  const std::atomic_ref word(*reinterpret_cast<T*>(bytes));
  T old = word.load();
  while (!word.compare_exchange_weak(old, updated(code, old, first, second))) {
  }
  return old;
}

// Operands: the old value, the address, and two values.
template <class Bits>
void runAtomic(Warp& warp, const Instruction& instruction, Mask lanes) {
  const U32 size = sizeOfAtomic(instruction.mode);
  const Space space = spaceOfAtomic(instruction);
  const Row<U64>& addresses = warp.read<U64>(instruction[1]);
  Row<Bits> olds{};
  bool changed = false;
  forEachLane(lanes, [&](unsigned lane) {
    const U64 address = addresses[lane] + instruction.immediate;
    U8* bytes = reach(warp, instruction, lane, space, address, size, size, Use::Write);
    const bool inShared = space == Space::Shared || spaceOfGeneric(address) == Space::Shared;
    const auto update = [&](U8* word) {
      return updateAtomically(instruction.mode | (inShared ? kKeepsSubnormals | kQuietsNans : 0), word,
                              warp.read<Bits>(instruction[2])[lane], warp.read<Bits>(instruction[3])[lane]);
    };
    olds[lane] = update(bytes);
    // The host may have changed its word again by now, so what was stored there is worked out once more.
    HostStores* stores = isOnHost(address, bytes) ? warp.grid.machine.hostStores : nullptr;
    Bits copy = olds[lane];
    U8* stored = stores != nullptr ? reinterpret_cast<U8*>(&copy) : bytes;
    if (stores != nullptr) update(stored);
    if (std::memcmp(stored, &olds[lane], size) == 0) return;
    changed = true;
    if (stores == nullptr) return;
    stores->noteUpdateIfOnHost(address, bytes, bytesOf(olds[lane]).first(size), warp.grid.launch.work);
    stores->addIfOnHost(address, bytes, {stored, size});
  });
  if (changed) {
    warp.noteStore();
  } else {
    warp.notePoll(instruction, addresses[firstLane(lanes)], olds[firstLane(lanes)]);
  }
  warp.write(instruction[0], lanes, olds);
}

// Operands: the address, and two halves each of the old value, the expected one and the new one. The host has no
// 128-bit atomics on the memory that it shares.
void swap128(Warp& warp, const Instruction& instruction, Mask lanes) {
  forEachLane(lanes, [&](unsigned lane) {
    const auto pairAt = [&](unsigned index) {
      return std::array{warp.read<U64>(instruction[index])[lane], warp.read<U64>(instruction[index + 1])[lane]};
    };
    const U64 address = warp.read<U64>(instruction[0])[lane] + instruction.immediate;
    U8* bytes = reach(warp, instruction, lane, spaceOfAtomic(instruction), address, 16, 16, Use::Write);
    const auto old = loadUnaligned<std::array<U64, 2>>(bytes);
    const bool swaps = instruction.operandCount == 5 || old == pairAt(3);
    if (swaps) std::memcpy(bytes, pairAt(instruction.operandCount - 2).data(), 16);
    if (swaps) noteIfOnHost(warp, address, bytes, {bytes, 16});
    if (swaps) {
      warp.noteStore();
    } else {
      warp.notePoll(instruction, address, old[0]);
    }
    for (unsigned half = 0; half < 2; ++half) warp.broadcast(instruction[1 + half], kLaneBit[lane], old[half]);
  });
}

void decodeAtomic(Decoder& decoder) {
  const std::size_t returns = decoder.opcode() == "atom" ? 1 : 0;
  const Space space = takeSpace(decoder);
  takeOrderAndHints(decoder);
  decoder.ordering.strong = decoder.ordering.updates = true;
  decoder.ordering.blind = returns == 0;
  const bool async = takeAsync(decoder);
  const auto vector = decoder.takeOne({"v2", "v4", "v8"});
  const std::size_t count = vector ? 2 << *vector : 1;
  const AtomicForm form(decoder);
  const AddressOperand address = bindAddress(decoder, decoder.term(returns), space);
  const U32 mode = form.code | bitsOf(address.space) << kSpaceShift;
  if (form.type == Type::B128) {
    if (returns == 0 || static_cast<Update>(form.code >> 8) < Update::Exchange) decoder.unsupported();
    std::vector<Operand> operands = {address.base};
    for (const std::size_t index : {0, 2, 3}) {
      if (index < 3 || form.compares)
        std::ranges::copy(halvesOf(decoder, decoder.term(index), index == 0), std::back_inserter(operands));
    }
    decoder.emit(swap128, operands, mode).immediate = address.offset;
    return;
  }
  for (std::size_t i = 0; i < count; ++i) {
    const Operand value = decoder.in(decoder.vector(returns + 1, count)[i], form.type);
    const Operand old =
        returns != 0 ? decoder.out(decoder.vector(0, count)[i], form.type) : decoder.temporary(form.type);
    decoder
        .emit(sizeOf(form.type) == 8 ? runAtomic<U64> : runAtomic<U32>,
              {old, address.base, value, form.compares ? decoder.in(returns + 2, form.type) : value}, mode)
        .immediate = address.offset + i * sizeOf(form.type);
  }
  if (async) emitLanded(decoder, space, sizeOf(form.type));
}

}  // namespace

AtomicForm::AtomicForm(Decoder& decoder) : type(decoder.takeType()) {
  const auto update = decoder.takeOne({"add", "min", "max", "and", "or", "xor", "inc", "dec", "exch", "cas"});
  decoder.take("noftz");
  const bool addsOnly = type == Type::F32 || type == Type::F64;
  if (!update || sizeOf(type) < 2 || (addsOnly && (update == bitsOf(Update::Min) || update == bitsOf(Update::Max)))) {
    decoder.unsupported();
  }
  code = atomicCode(static_cast<Update>(*update), type, decoder.opcode() == "cp");
  compares = update == bitsOf(Update::CompareAndSwap);
}

U32 atomicCode(Update update, Type type, bool keepsSubnormals) {
  return bitsOf(type) | bitsOf(update) << 8 | (keepsSubnormals ? kKeepsSubnormals : 0);
}

Space spaceOfAtomic(const Instruction& instruction) { return static_cast<Space>(instruction.mode >> kSpaceShift); }

unsigned sizeOfAtomic(U32 code) { return sizeOf(typeIn(code)); }

U64 updateAtomically(U32 code, U8* bytes, U64 first, U64 second) {
  switch (sizeOfAtomic(code)) {
    case 2:
      return updateWord<U16>(code, bytes, first, second);
    case 4:
      return updateWord<U32>(code, bytes, first, second);
    default:
      return updateWord<U64>(code, bytes, first, second);
  }
}

void addAtomicInstructions(InstructionTable& table) {
  table.add("atom", decodeAtomic);
  table.add("red", decodeAtomic);
}

}  // namespace rewarp::cpu
