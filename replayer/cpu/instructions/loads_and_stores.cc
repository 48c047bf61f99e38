// Operand 0 is the address and the values follow. A warp's lanes nearly always stay within one allocation, and often
// lie side by side, so both are checked for all lanes at once.
#include "replayer/cpu/instructions/access.h"
#include "replayer/cpu/instructions/async.h"
#include "replayer/cpu/instructions/families.h"
#include "replayer/cpu/instructions/lanewise.h"
#include "replayer/cpu/instructions/windows.h"
#include "replayer/cpu/ptx/function_builder.h"

namespace rewarp::cpu {
namespace {

constexpr U32 kMayWait = 0x100;  // in the mode, beside the space

Space spaceOf(const Instruction& instruction) { return static_cast<Space>(instruction.mode & 0xff); }

// Where each lane's bytes are. Idle lanes have harmless offsets.
struct Located {
  U8* base = nullptr;       // null unless one window holds all, within 2 GiB of each other
  bool sideBySide = false;  // from `base` on, idle lanes too
  Row<U32> offsets;         // otherwise
  bool isLocal = false;
};

template <class Address>
[[gnu::always_inline]] inline void locateBy(Warp& warp, const Instruction& instruction, Mask lanes, U32 size, Use use,
                                            Located& found) {
  const Row<Address>& row = warp.read<Address>(instruction[0]);
  const Address first = row[firstLane(lanes)] + instruction.immediate;
  const LaneWindow window =
      windowAt(warp, spaceOf(instruction), first, use, addressOf(&instruction) / sizeof instruction);
  if (!window.holds(first, size)) return;
  if (use == Use::Write && addressOf(window.bytes) == window.begin) return;  // a live host's: each store is noted
  found.isLocal = window.laneStride != 0;
  const Machine& machine = warp.grid.machine;
  if (!machine.spies.empty() && !found.isLocal && (use == Use::Write || machine.spiesOnLoads)) return;
  if (warp.grid.watcher && warp.grid.watcher->wants(watchedPlace(warp, spaceOf(instruction), first), instruction))
    return;

  const Address ofLaneZero = first - firstLane(lanes) * size;
  if (!found.isLocal && window.holds(ofLaneZero, kLanes * size) && (first & (size - 1)) == 0) {
    Address apart = 0;
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      const Address expected = ofLaneZero - static_cast<Address>(instruction.immediate) + lane * size;
      apart |= (row[lane] ^ expected) & -static_cast<Address>((lanes & kLaneBit[lane]) != 0);
    }
    found.sideBySide = apart == 0;
    if (found.sideBySide) return void(found.base = window.at(ofLaneZero));
  }

  const Address begin = first - std::min<U64>(first - window.begin, kGiB);
  const Address last = std::min<U64>(window.begin + window.size - size - begin, INT32_MAX);
  const Address shift = instruction.immediate - begin;
  const U32 firstOffset = first - begin;
  const U32 laneStride = window.laneStride;
  Address outside = 0;
  U32 lowBits = 0;
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    const Address active = -static_cast<Address>((lanes & kLaneBit[lane]) != 0);
    const Address offset = ((row[lane] + shift) & active) | (firstOffset & ~active);
    outside |= offset | (last - offset);
    lowBits |= static_cast<U32>(offset) + static_cast<U32>(begin);
    found.offsets[lane] = offset + lane * laneStride;
  }
  if (outside > INT32_MAX || (lowBits & (size - 1)) != 0) return;
  found.base = window.at(begin);
}

REWARP_VECTOR_APART void locate(Warp& warp, const Instruction& instruction, Mask lanes, U32 size, Use use,
                                Located& found) {
  instruction[0].width == Width::Wide ? locateBy<U64>(warp, instruction, lanes, size, use, found)
                                      : locateBy<U32>(warp, instruction, lanes, size, use, found);
}

U64 addressInLane(Warp& warp, const Instruction& instruction, unsigned lane) {
  if (instruction[0].width == Width::Wide) return warp.read<U64>(instruction[0])[lane] + instruction.immediate;
  return static_cast<U32>(warp.read<U32>(instruction[0])[lane] + instruction.immediate);
}

// The slow way, which is also the one that faults. `packed` has the lanes' bytes side by side.
[[gnu::noinline]] void moveByLane(Warp& warp, const Instruction& instruction, Mask lanes, U32 size, Use use,
                                  U8* packed) {
  forEachLane(lanes, [&](unsigned lane) {
    const U64 address = addressInLane(warp, instruction, lane);
    U8* bytes = reach(warp, instruction, lane, spaceOf(instruction), address, size, size, use,
                      use == Use::Write ? packed + lane * size : nullptr);
    if (use == Use::Write) noteIfOnHost(warp, address, bytes, {packed + lane * size, size});
    use == Use::Read ? std::memcpy(packed + lane * size, bytes, size) : std::memcpy(bytes, packed + lane * size, size);
  });
}

template <class T, unsigned Count>
REWARP_VECTOR void load(Warp& warp, const Instruction& instruction, Mask lanes) {
  constexpr U32 kSize = sizeof(T) * Count;
  Located found;
  locate(warp, instruction, lanes, kSize, Use::Read, found);
  std::array<T, kLanes * Count> packed;
  if (found.sideBySide) {
    for (unsigned i = 0; i < packed.size(); ++i) packed[i] = loadUnaligned<T>(found.base + i * sizeof(T));
  } else if (found.base != nullptr) {
#pragma GCC unroll 32
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      for (unsigned element = 0; element < Count; ++element) {
        packed[lane * Count + element] = loadUnaligned<T>(found.base + found.offsets[lane] + element * sizeof(T));
      }
    }
  } else {
    packed = {};
    moveByLane(warp, instruction, lanes, kSize, Use::Read, reinterpret_cast<U8*>(packed.data()));
  }
  if ((instruction.mode & kMayWait) != 0) {
    warp.notePoll(instruction, addressInLane(warp, instruction, firstLane(lanes)), packed[firstLane(lanes) * Count]);
  }
  for (unsigned element = 0; element < Count; ++element) {
    Row<Stored<T>> values;
    for (unsigned lane = 0; lane < kLanes; ++lane) values[lane] = toStored(packed[lane * Count + element]);
    warp.write(instruction[element + 1], lanes, values);
  }
}

template <class T, unsigned Count>
REWARP_VECTOR void store(Warp& warp, const Instruction& instruction, Mask lanes) {
  constexpr U32 kSize = sizeof(T) * Count;
  Located found;
  locate(warp, instruction, lanes, kSize, Use::Write, found);
  std::array<T, kLanes * Count> packed;
  for (unsigned element = 0; element < Count; ++element) {
    const Row<Stored<T>>& values = warp.read<Stored<T>>(instruction[element + 1]);
    for (unsigned lane = 0; lane < kLanes; ++lane) packed[lane * Count + element] = values[lane];
  }
  if (!found.isLocal) warp.noteStore();
  if (found.sideBySide && lanes == kAllLanes) {
    U8* const to = found.base;
    for (unsigned i = 0; i < packed.size(); ++i) std::memcpy(to + i * sizeof(T), &packed[i], sizeof(T));
  } else if (found.sideBySide) {
    forEachLane(lanes, [&](unsigned lane) { std::memcpy(found.base + lane * kSize, &packed[lane * Count], kSize); });
  } else if (found.base != nullptr) {
    forEachLane(lanes,
                [&](unsigned lane) { std::memcpy(found.base + found.offsets[lane], &packed[lane * Count], kSize); });
  } else {
    moveByLane(warp, instruction, lanes, kSize, Use::Write, reinterpret_cast<U8*>(packed.data()));
  }
}

Type integerLike(Type type, Use use) {
  if (use == Use::Read && (type == Type::S8 || type == Type::S16)) return type;
  return static_cast<Type>(bitsOf(Type::U8) + std::countr_zero(sizeOf(type)));
}

bool emitIfParameter(Decoder& decoder, Type type, unsigned count) {
  const Term& address = decoder.term(1);
  const auto meaning = decoder.function().find(address.name);
  if (!meaning || meaning->kind != FunctionBuilder::Meaning::Kind::KernelParameter || type == Type::B128) return false;
  const U64 offset = meaning->at + address.value;
  if (!Window{0, decoder.function().linker.kernel.parameterBytes}.holds(offset, sizeOf(type) * count)) return false;
  for (unsigned i = 0; i < count; ++i) {
    decoder.emitCopy(decoder.out(decoder.vector(0, count)[i], type),
                     decoder.function().linker.parameter(offset + i * sizeOf(type), type));
  }
  return true;
}

template <Use Direction>
void decodeAccess(Decoder& decoder) {
  constexpr bool kLoads = Direction == Use::Read;
  const Space space = takeSpace(decoder);
  const bool mayWait = takeOrderAndHints(decoder);
  const bool async = !kLoads && takeAsync(decoder);
  const auto vector = decoder.takeOne({"v2", "v4"});
  const unsigned count = vector ? 2 << *vector : 1;
  const Type type = decoder.takeType();
  if (type == Type::Pred || (type == Type::B128 && vector)) decoder.unsupported();
  if (kLoads && emitIfParameter(decoder, type, count)) return;

  const AddressOperand address = bindAddressAsWritten(decoder, decoder.term(kLoads ? 1 : 0), space);
  std::vector<Operand> operands = {address.base};
  for (const Term& value : decoder.vector(kLoads ? 0 : 1, count)) {
    if (type == Type::B128) {
      std::ranges::copy(halvesOf(decoder, value, kLoads), std::back_inserter(operands));
    } else {
      operands.push_back(kLoads ? decoder.out(value, type) : decoder.in(value, type));
    }
  }
  withType<U8, S8, U16, S16, U32, U64>(
      decoder, type == Type::B128 ? Type::U64 : integerLike(type, Direction), [&]<class T>(T) {
        std::array<Handler, 3> handlers{};
        if constexpr (kLoads) {
          handlers = {load<T, 1>, load<T, 2>, load<T, 4>};
        } else if constexpr (std::is_unsigned_v<T>) {
          handlers = {store<T, 1>, store<T, 2>, store<T, 4>};
        }
        decoder.emit(handlers.at((operands.size() - 1) / 2), operands, bitsOf(address.space) | (mayWait ? kMayWait : 0))
            .immediate = address.offset;
      });
  if (async) emitLanded(decoder, space, count * sizeOf(type));
}

void decodeCreatePolicy(Decoder& decoder) {
  decodeIgnored(decoder);
  decoder.emitCopy(decoder.out(0, Type::B64), decoder.constant(0, Type::B64));
}

}  // namespace

void addMemoryInstructions(InstructionTable& table) {
  table.add("ld", decodeAccess<Use::Read>);
  table.add("ldu", decodeAccess<Use::Read>);
  table.add("st", decodeAccess<Use::Write>);
  // Caches are not modelled.
  for (const char* hint : {"prefetch", "prefetchu", "applypriority", "discard"}) table.add(hint, decodeIgnored);
  table.add("createpolicy", decodeCreatePolicy);
}

}  // namespace rewarp::cpu
