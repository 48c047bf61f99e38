#include "replayer/simulator/instructions/loads_and_stores.h"

#include "replayer/simulator/decode/function_builder.h"
#include "replayer/simulator/instructions/async.h"
#include "replayer/simulator/instructions/families.h"
#include "replayer/simulator/instructions/locate.h"

namespace rewarp::cpu {
namespace {

REWARP_VECTOR_APART Mask locateAny(Warp& warp, const Instruction& instruction, Mask lanes, U32 size, Use use,
                                   Located& found) {
  return instruction[0].width == Width::Wide ? locate<U64>(warp, instruction, lanes, size, use, found)
                                             : locate<U32>(warp, instruction, lanes, size, use, found);
}

// The bytes of lane 0, if the lanes lie side by side and there is room for the idle ones too. Otherwise null.
REWARP_VECTOR_PART U8* ifSideBySide(const Located& found, Mask lanes, U32 size) {
  const U32 start = found.offsets[firstLane(lanes)] - firstLane(lanes) * size;
  Mask inPlace = 0;
  for (unsigned i = 0; i < kOctets; ++i)
    inPlace |= maskOf(Octet(octetOf(found.offsets, i) == lanesOfOctet(i) * size + start), i);
  return (lanes & ~inPlace) == 0 && U64{start} + U64{kLanes - 1} * size <= found.last ? found.base + start : nullptr;
}

U64 addressInLane(Warp& warp, const Instruction& instruction, unsigned lane) {
  if (instruction[0].width == Width::Wide) return warp.read<U64>(instruction[0])[lane] + instruction.immediate;
  return static_cast<U32>(warp.read<U32>(instruction[0])[lane] + instruction.immediate);
}

template <class T, unsigned Count>
REWARP_VECTOR void load(Warp& warp, const Instruction& instruction, Mask lanes) {
  constexpr U32 kSize = sizeof(T) * Count;
  Located found;
  const Mask byLane = locateAny(warp, instruction, lanes, kSize, Use::Read, found);
  std::array<T, kLanes * Count> packed;
  if (byLane == lanes) {
    packed = {};
  } else if (const U8* from = ifSideBySide(found, lanes, kSize)) {
    for (unsigned i = 0; i < packed.size(); ++i) packed[i] = loadUnaligned<T>(from + i * sizeof(T));
  } else {
#pragma GCC unroll 32
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      for (unsigned element = 0; element < Count; ++element) {
        packed[lane * Count + element] = loadUnaligned<T>(found.base + found.offsets[lane] + element * sizeof(T));
      }
    }
  }
  if (byLane != 0) moveByLane(warp, instruction, byLane, kSize, Use::Read, reinterpret_cast<U8*>(packed.data()));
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
  const Mask byLane = locateAny(warp, instruction, lanes, kSize, Use::Write, found);
  std::array<T, kLanes * Count> packed;
  for (unsigned element = 0; element < Count; ++element) {
    const Row<Stored<T>>& values = warp.read<Stored<T>>(instruction[element + 1]);
    for (unsigned lane = 0; lane < kLanes; ++lane) packed[lane * Count + element] = values[lane];
  }
  if (!found.isLocal) warp.noteStore();
  if (byLane != 0) moveByLane(warp, instruction, byLane, kSize, Use::Write, reinterpret_cast<U8*>(packed.data()));
  lanes &= ~byLane;
  if (U8* const to = lanes == kAllLanes ? ifSideBySide(found, lanes, kSize) : nullptr) {
    for (unsigned i = 0; i < packed.size(); ++i) std::memcpy(to + i * sizeof(T), &packed[i], sizeof(T));
  } else {
    forEachLane(lanes,
                [&](unsigned lane) { std::memcpy(found.base + found.offsets[lane], &packed[lane * Count], kSize); });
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

// Operands: the address and the size.
void storeZeros(Warp& warp, const Instruction& instruction, Mask lanes) {
  constexpr U64 kAlignment = 8;
  forEachLane(lanes, [&](unsigned lane) {
    const U64 size = warp.read<U64>(instruction[1])[lane];
    if (size == 0) return;
    std::memset(reach(warp, instruction, lane, spaceOf(instruction), addressInLane(warp, instruction, lane), size,
                      kAlignment, Use::Write),
                0, size);
  });
  warp.noteStore();
}

void decodeBulkStore(Decoder& decoder, Space space) {
  if (decoder.term(2).kind != Term::Kind::Integer || decoder.term(2).value != 0) decoder.unsupported();
  const AddressOperand address = bindAddressAsWritten(decoder, decoder.term(0), space);
  // The size has 32 bits or 64, as an address has.
  Term size = decoder.term(1);
  size.kind = Term::Kind::Address;
  const AddressOperand bytes = bindAddress(decoder, size, Space::Global);
  decoder
      .emit(storeZeros, {address.base, size.name.empty() ? decoder.constant(size.value, Type::U64) : bytes.base},
            bitsOf(address.space))
      .immediate = address.offset;
}

// An access of 256 bits may leave elements out. True if it does.
template <Use Direction>
bool emitIfSparse(Decoder& decoder, const AddressOperand& address, std::span<const Term> values, Type type, U32 mode) {
  constexpr bool kLoads = Direction == Use::Read;
  const bool isWide = sizeOf(type) == sizeof(U64);
  if (values.size() * sizeOf(type) != 32 || std::ranges::count(values, "_", &Term::name) == 0) return false;
  const Operand base = decoder.temporary(address.base.width == Width::Wide ? Type::U64 : Type::U32);
  decoder.emitCopy(base, address.base);  // a load may overwrite its register
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i].name == "_") continue;
    const Handler run =
        kLoads ? (isWide ? widest<load<U64, 1>>() : loadAnyWords) : (isWide ? store<U64, 1> : storeAnyWords);
    decoder.emit(run, {reading(base), kLoads ? decoder.out(values[i], type) : decoder.in(values[i], type)}, mode)
        .immediate = address.offset + i * sizeOf(type);
  }
  return true;
}

template <Use Direction>
void decodeAccess(Decoder& decoder) {
  constexpr bool kLoads = Direction == Use::Read;
  const Space space = takeSpace(decoder);
  const bool mayWait = takeOrderAndHints(decoder);
  if (!kLoads && decoder.take("bulk")) return decodeBulkStore(decoder, space);
  const bool async = !kLoads && takeAsync(decoder);
  const auto vector = decoder.takeOne({"v2", "v4", "v8"});
  const unsigned count = vector ? 2 << *vector : 1;
  const Type type = decoder.takeType();
  if (type == Type::Pred || (type == Type::B128 && vector) || (count == 8 && sizeOf(type) != 4)) decoder.unsupported();
  if (kLoads && emitIfParameter(decoder, type, count)) return;

  const AddressOperand address = bindAddressAsWritten(decoder, decoder.term(kLoads ? 1 : 0), space);
  const auto values = decoder.vector(kLoads ? 0 : 1, count);
  const U32 mode = bitsOf(address.space) | (mayWait ? kMayWait : 0);
  if (emitIfSparse<Direction>(decoder, address, values, type, mode)) return;
  std::vector<Operand> operands = {address.base};
  for (const Term& value : values) {
    if (type == Type::B128) {
      std::ranges::copy(halvesOf(decoder, value, kLoads), std::back_inserter(operands));
    } else {
      operands.push_back(kLoads ? decoder.out(value, type) : decoder.in(value, type));
    }
  }
  withType<U8, S8, U16, S16, U32, U64>(
      decoder, type == Type::B128 ? Type::U64 : integerLike(type, Direction), [&]<class T>(T) {
        std::array<Handler, 4> handlers{};
        if constexpr (kLoads) {
          handlers = {widest<load<T, 1>>(), widest<load<T, 2>>(), widest<load<T, 4>>()};
        } else if constexpr (std::is_unsigned_v<T>) {
          handlers = {store<T, 1>, store<T, 2>, store<T, 4>};
        }
        if (count == 8) handlers[3] = kLoads ? load<U32, 8> : store<U32, 8>;
        const Handler quick =
            sizeof(T) == sizeof(U32) && !mayWait && !async ? nearWordsHandler(address, Direction) : nullptr;
        if (quick != nullptr) handlers[0] = quick;
        decoder.emit(handlers.at(std::countr_zero(operands.size() - 1)), operands, mode).immediate = address.offset;
      });
  if (async) emitLanded(decoder, space, count * sizeOf(type));
}

void decodeCreatePolicy(Decoder& decoder) {
  decodeIgnored(decoder);
  decoder.emitCopy(decoder.out(0, Type::B64), decoder.constant(0, Type::B64));
}

}  // namespace

[[gnu::noinline]] void moveByLane(Warp& warp, const Instruction& instruction, Mask lanes, U32 size, Use use,
                                  U8* packed) {
  forEachLane(lanes, [&](unsigned lane) {
    const U64 address = addressInLane(warp, instruction, lane);
    U8* bytes = reach(warp, instruction, lane, spaceOf(instruction), address, size, size, use,
                      use == Use::Write ? packed + lane * size : nullptr);
    if (use == Use::Write) noteIfOnHost(warp, address, bytes, {packed + lane * size, size});
    if (use == Use::Read) {
      std::memcpy(packed + lane * size, bytes, size);
    } else if (warp.grid.asyncWork.delays(instruction.ordering.agent) && isInShared(spaceOf(instruction), address)) {
      warp.grid.asyncWork.issue({warp, lane, instruction.ordering.agent},
                                [bytes, value = Bytes(packed + lane * size, packed + (lane + 1) * size)] {
                                  std::ranges::copy(value, bytes);
                                });
    } else {
      std::memcpy(bytes, packed + lane * size, size);
    }
  });
}

void loadAnyWords(Warp& warp, const Instruction& instruction, Mask lanes) {
  widest<load<U32, 1>>()(warp, instruction, lanes);
}

void storeAnyWords(Warp& warp, const Instruction& instruction, Mask lanes) { store<U32, 1>(warp, instruction, lanes); }

void addMemoryInstructions(InstructionTable& table) {
  table.add("ld", decodeAccess<Use::Read>);
  table.add("ldu", decodeAccess<Use::Read>);
  table.add("st", decodeAccess<Use::Write>);
  // Caches are not modelled.
  for (const char* hint : {"prefetch", "prefetchu", "applypriority", "discard"}) table.add(hint, decodeIgnored);
  table.add("createpolicy", decodeCreatePolicy);
}

}  // namespace rewarp::cpu
