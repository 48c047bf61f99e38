#include "replayer/simulator/instructions/access.h"

#include <fmt/core.h>

#include "format/base/words.h"
#include "replayer/simulator/decode/function_builder.h"
#include "replayer/simulator/instructions/lanewise.h"
#include "replayer/simulator/instructions/table.h"
#include "replayer/simulator/instructions/windows.h"
#include "replayer/simulator/machine/device_stack.h"

namespace rewarp::cpu {
namespace {

// Decoding keeps no names, so this decodes the kernel once more.
std::string describeLastArray(const Kernel& kernel) {
  Listing listing;
  Linker(*kernel.module, instructionSet(), &listing).link(kernel.symbol);
  return listing.shared.empty() ? "" : ", which ends with the array " + nameOfArray(listing.shared.back().name);
}

std::string describePlace(Warp& warp, Space space, U64 address) {
  if (space == Space::Generic && (space = spaceOfGeneric(address)) != Space::Global) address %= kAreaBytes;
  switch (space) {
    case Space::Shared:
      if (const Block* block = ownerOfShared(warp.block, address)) {
        return fmt::format("at byte {} of {} of shared memory{}",
                           static_cast<S64>(address & kSharedOffsetMask) - kReservedSharedBytes,
                           block->shared.size() - kReservedSharedBytes, describeLastArray(*warp.grid.launch.kernel));
      }
      return fmt::format("at {:#x} in shared memory, which is that of no running block", address);
    case Space::Local:
      return fmt::format("at byte {} of {} of local memory", static_cast<S64>(address), warp.stackTop());
    case Space::Param:
      return fmt::format("at byte {} of {} of the parameters", address, warp.grid.launch.parameters.size());
    default:
      return fmt::format("at {:#x}, {}", address, warp.grid.machine.memory.describeNearest(address));
  }
}

void notifyObservers(Warp& warp, Space space, AccessObserver::Access access) {
  U64& address = access.word.address;
  if (space == Space::Generic && (space = spaceOfGeneric(address)) != Space::Global) address %= kAreaBytes;
  if (space == Space::Shared) {
    access.word = {(address & kSharedOffsetMask) - kReservedSharedBytes, access.word.size, true, warp.grid.launch.work,
                   ownerOfShared(warp.block, address)->number};
  } else if (space != Space::Global) {
    return;
  }
  if (warp.gathered != nullptr) access.instruction = warp.gathered;
  for (AccessObserver* observer : warp.grid.machine.accessObservers) observer->access(warp, access);
}

}  // namespace

Space takeSpace(Decoder& decoder) {
  if (!decoder.takeStarting("shared").empty()) return Space::Shared;
  if (decoder.takeOne({"global", "const"})) return Space::Global;
  if (decoder.take("param::entry")) return Space::Param;
  if (decoder.takeOne({"local", "param::func"})) return Space::Local;
  if (decoder.take("param")) return decoder.function().isKernel() ? Space::Param : Space::Local;
  return Space::Generic;
}

bool takeOrderAndHints(Decoder& decoder) {
  Ordering& ordering = decoder.ordering;
  ordering.sequential = decoder.take("sc");
  const bool both = ordering.sequential || decoder.take("acq_rel");
  ordering.acquires = both || decoder.take("acquire");
  ordering.releases = both || decoder.take("release");
  ordering.isVolatile = decoder.take("volatile");
  const bool mayWait = ordering.acquires || ordering.isVolatile || decoder.takeOne({"relaxed", "cv"});
  if (decoder.take("nc") || decoder.opcode() == "ldu") ordering.proxy = Proxy::NonCoherent;
  ordering.strong = mayWait || ordering.releases;
  if (const auto scope = decoder.takeOne({"cta", "cluster"})) ordering.scope = static_cast<Scope>(*scope);
  ordering.ofSystem = decoder.take("sys");
  while (decoder.takeOne({"weak", "mmio", "gpu", "ca", "cg", "cs", "lu", "wb", "wt"}) ||
         !decoder.takeStarting("L1::").empty() || !decoder.takeStarting("L2::").empty()) {
  }
  return mayWait;
}

AddressOperand bindAddressAsWritten(Decoder& decoder, const Term& term, Space space) {
  using Kind = FunctionBuilder::Meaning::Kind;
  if (term.kind != Term::Kind::Address || !term.elements.empty()) decoder.unsupported();
  if (term.name.empty()) return {decoder.constant(0, Type::U64), term.value, space};
  const auto meaning = decoder.function().find(term.name);
  if (!meaning) throw BadPtx(fmt::format("it uses {}, which it does not declare", term.name));
  if (meaning->kind == Kind::Stack) space = Space::Local;
  if (meaning->kind == Kind::Shared) space = Space::Shared;
  if (meaning->kind == Kind::KernelParameter) space = Space::Param;
  const bool narrow = meaning->kind == Kind::Register ? meaning->size <= 4 : meaning->kind != Kind::Symbol;
  return {decoder.in({.name = term.name, .elements = {}}, narrow ? Type::U32 : Type::U64), term.value, space};
}

AddressOperand bindAddress(Decoder& decoder, const Term& term, Space space) {
  const AddressOperand address = bindAddressAsWritten(decoder, term, space);
  if (address.base.width == Width::Wide) return address;
  const Operand wide = decoder.temporary(Type::U64);
  decoder.emit(lanewise([](U32 base, Mode offset) -> U64 { return base + bitsOf(offset); }), {wide, address.base},
               address.offset);
  decoder.function().onlyHelps(RoutineDraft::Helper::Offsets);
  return {reading(wide), 0, address.space};
}

AddressOperand bindWholeAddress(Decoder& decoder, std::size_t index, Space space) {
  const AddressOperand address = bindAddress(decoder, decoder.term(index), space);
  if (address.offset == 0) return address;
  const Operand sum = decoder.temporary(Type::U64);
  decoder.emit(lanewise([](U64 a, U64 b) { return a + b; }),
               {sum, address.base, decoder.constant(address.offset, Type::U64)});
  decoder.function().onlyHelps(RoutineDraft::Helper::Offsets);
  return {reading(sum), 0, address.space};
}

std::array<Operand, 2> halvesOf(Decoder& decoder, const Term& term, bool output) {
  FunctionBuilder& function = decoder.function();
  const auto meaning = function.find(term.name);
  if (!meaning || meaning->kind != FunctionBuilder::Meaning::Kind::Register || meaning->size != 16)
    decoder.unsupported();
  std::array halves = {function.registerAt(meaning->at), function.registerAt(meaning->at + 1)};
  halves[0].output = halves[1].output = output;
  return halves;
}

U8* reach(Warp& warp, const Instruction& instruction, unsigned lane, Space space, U64 address, U64 size, U64 alignment,
          Use use, const U8* stored) {
  return reachAs(instruction.ordering, warp, instruction, lane, space, address, size, alignment, use, stored);
}

U8* reachAs(Ordering ordering, Warp& warp, const Instruction& instruction, unsigned lane, Space space, U64 address,
            U64 size, U64 alignment, Use use, const U8* stored) {
  const LaneWindow window = windowAt(warp, space, address, use, address >> 12);
  const bool inside = window.holds(address, size);
  if (inside && (address & (alignment - 1)) == 0) {
    U8* bytes = window.at(address) + std::size_t{lane} * window.laneStride;
    U8* instead = nullptr;
    if (const U64 place = watchedPlace(warp, space, address)) {
      instead = raceDetectorOf(warp).access(warp, lane, warp.gathered != nullptr ? *warp.gathered : instruction,
                                            {place, size, use == Use::Write, bytes, stored, ordering});
    }
    if (warp.values != nullptr && use == Use::Write)
      warp.values->noteWrite(instruction, lane, space, Range::sized(address, size));
    if (!warp.grid.machine.accessObservers.empty())
      notifyObservers(warp, space, {&instruction, lane, {address, static_cast<U32>(size)}, bytes, use == Use::Write});
    return instead != nullptr ? instead : bytes;
  }
  Warp::fault(inside ? Fault::Kind::MisalignedAddress : Fault::Kind::IllegalAddress, lane,
              fmt::format("{} {} of {} {}", inside ? "misaligned" : "illegal", use == Use::Read ? "read" : "write",
                          counted(size, "byte"), describePlace(warp, space, address)),
              address);
}

void noteIfOnHost(Warp& warp, U64 address, const U8* bytes, ByteView value) {
  HostStores* stores = warp.grid.machine.hostStores;
  if (stores != nullptr) stores->addIfOnHost(address, bytes, value);
}

}  // namespace rewarp::cpu
