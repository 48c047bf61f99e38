// cp.async and the bulk copies that need no tensor map, and the groups in which all copies are waited for.
#include "replayer/simulator/instructions/async.h"

#include "replayer/simulator/checks/race_detector.h"
#include "replayer/simulator/instructions/atomics.h"
#include "replayer/simulator/instructions/bulk_copy.h"
#include "replayer/simulator/instructions/families.h"
#include "replayer/simulator/instructions/lanewise.h"
#include "replayer/simulator/instructions/mbarrier.h"
#include "replayer/simulator/instructions/tensor_copies.h"

namespace rewarp::cpu {
namespace {

constexpr U32 kBulkAlignment = 16;
constexpr U32 kLargestCluster = 16;

// Operands: to, from, the size, and how much of it is read; the rest is zeros. The mode has both spaces and the
// alignment, and `immediate` the code of a reduction, if it is one.
void copyAsync(Warp& warp, const Instruction& instruction, Mask lanes) {
  const auto spaceAt = [&](unsigned shift) { return static_cast<Space>(instruction.mode >> shift & 0xff); };
  const CopyForm form{spaceAt(0), spaceAt(8), instruction.mode >> 16, static_cast<U32>(instruction.immediate)};
  forEachLane(lanes, [&](unsigned lane) {
    const U32 size = warp.read<U32>(instruction[2])[lane];
    const CopyPiece piece{warp.read<U64>(instruction[0])[lane], warp.read<U64>(instruction[1])[lane], size,
                          std::min(size, warp.read<U32>(instruction[3])[lane])};
    if (size != 0) issueCopy(warp, instruction, lane, form, {&piece, 1});
  });
  warp.noteStore();
}

Instruction& emitCopy(Decoder& decoder, const AddressOperand& to, const AddressOperand& from, Operand size,
                      Operand given, U32 alignment) {
  return decoder.emit(copyAsync, {to.base, from.base, size, given},
                      bitsOf(to.space) | bitsOf(from.space) << 8 | alignment << 16);
}

// Both spaces stand in the statement, the destination's first.
std::array<Space, 2> takeSpaces(Decoder& decoder) {
  std::array<Space, 2> spaces{};
  for (Space& space : spaces) {
    const auto found = decoder.takeOne({"global", "shared", "shared::cta", "shared::cluster"});
    if (!found) decoder.unsupported();
    space = found == 0U ? Space::Global : Space::Shared;
  }
  return spaces;
}

// One copy for each rank, which for a rank outside the mask has no bytes and stays in the thread's own block.
void emitMulticast(Decoder& decoder, const AddressOperand& to, const AddressOperand& from, Operand size) {
  const AddressOperand barrier = bindWholeAddress(decoder, 3, Space::Shared);
  const Operand ranks = decoder.in(4, Type::U16);
  for (U32 rank = 0; rank < kLargestCluster; ++rank) {
    const auto inRank = [&](AddressOperand address) {
      const auto map = [](U64 own, U16 mask, Mode at) {
        return (own & kSharedOffsetMask) | (mask >> bitsOf(at) & 1) * (bitsOf(at) + 1) << kRankShift;
      };
      const Operand mapped = decoder.temporary(Type::U64);
      decoder.emit(lanewise(map), {mapped, address.base, ranks}, rank);
      return AddressOperand{reading(mapped), 0, Space::Shared};
    };
    const Operand bytes = decoder.temporary(Type::U32);
    decoder.emit(lanewise([](U32 all, U16 mask, Mode at) { return (mask >> bitsOf(at) & 1) * all; }),
                 {bytes, size, ranks}, rank);
    emitCopy(decoder, inRank(to), from, reading(bytes), reading(bytes), kBulkAlignment);
    emitCompleteBytes(decoder, inRank(barrier), reading(bytes));
  }
}

// Operands: to, from, the size, and a bit for each byte of sixteen that says whether it is copied.
void copyMasked(Warp& warp, const Instruction& instruction, Mask lanes) {
  forEachLane(lanes, [&](unsigned lane) {
    const U64 to = warp.read<U64>(instruction[0])[lane];
    const U64 from = warp.read<U64>(instruction[1])[lane];
    const U32 size = warp.read<U32>(instruction[2])[lane];
    const U32 mask = warp.read<U32>(instruction[3])[lane];
    if (size == 0) return;
    if (to % kBulkAlignment != 0) Warp::fault(Fault::Kind::MisalignedAddress, lane, "misaligned bulk copy", to);
    reach(warp, instruction, lane, Space::Shared, from, size, kBulkAlignment, Use::Read);
    std::vector<CopyPiece> pieces;
    for (U32 at = 0; at < size; ++at) {
      if ((mask >> at % kBulkAlignment & 1) != 0) pieces.push_back({to + at, from + at, 1, 1});
    }
    issueCopy(warp, instruction, lane, {Space::Global, Space::Shared}, pieces);
  });
}

void decodeBulkCopy(Decoder& decoder) {
  const bool reduces = decoder.take("reduce");
  const U32 reduction = reduces ? AtomicForm(decoder).code : 0;
  if (reduces && sizeOfAtomic(reduction) > 8) decoder.unsupported();
  const auto [toSpace, fromSpace] = takeSpaces(decoder);
  const AddressOperand to = bindWholeAddress(decoder, 0, toSpace);
  const AddressOperand from = bindWholeAddress(decoder, 1, fromSpace);
  const Operand size = decoder.in(2, Type::U32);
  const bool signals = !decoder.takeStarting("mbarrier::").empty();
  if (!signals && !decoder.take("bulk_group")) decoder.unsupported();
  orderAsBulkCopy(decoder, signals, reduces);
  if (signals && !reduces && decoder.take("multicast::cluster")) return emitMulticast(decoder, to, from, size);
  if (!signals && !reduces && decoder.take("cp_mask")) {
    decoder.emit(copyMasked, {to.base, from.base, size, decoder.in(decoder.count() - 1, Type::U16)});
    return;
  }
  emitCopy(decoder, to, from, size, size, kBulkAlignment).immediate = reduction;
  if (signals) emitCompleteBytes(decoder, bindAddress(decoder, decoder.term(3), Space::Shared), size);
}

void decodeSmallCopy(Decoder& decoder, bool hasPolicy) {
  const auto [toSpace, fromSpace] = takeSpaces(decoder);
  const U64 bytes = decoder.term(2).value;
  if (bytes != 4 && bytes != 8 && bytes != 16) decoder.unsupported();
  const Operand size = decoder.constant(bytes, Type::U32);
  Operand given = size;
  if (decoder.count() > (hasPolicy ? 4 : 3)) {
    if (decoder.isPredicate(decoder.term(3))) {
      given = decoder.temporary(Type::U32);
      decoder.emit(lanewise([](bool ignored, U32 all) { return ignored ? 0 : all; }),
                   {given, decoder.in(3, Type::Pred), size});
    } else {
      given = decoder.in(3, Type::U32);
    }
  }
  emitCopy(decoder, bindWholeAddress(decoder, 0, toSpace), bindWholeAddress(decoder, 1, fromSpace), size,
           reading(given), bytes);
}

void commitGroup(Warp& warp, const Instruction& instruction, Mask lanes) {
  if (!isWatched(warp)) return;
  const Agent agent = instruction.ordering.agent;
  raceDetectorOf(warp).causality.commitCopies(warp, lanes, agent);
  if (warp.grid.asyncWork.delays(agent))
    forEachLane(lanes, [&](unsigned lane) { warp.grid.asyncWork.commit({warp, lane, agent}); });
}

// The mode says how many may be left, and `immediate` whether only their reads are waited for.
void awaitGroups(Warp& warp, const Instruction& instruction, Mask lanes) {
  if (!isWatched(warp)) return;
  const Agent agent = instruction.ordering.agent;
  const bool onlyReads = instruction.immediate != 0;
  raceDetectorOf(warp).causality.awaitCopies(warp, lanes, agent, instruction.mode, onlyReads);
  if (warp.grid.asyncWork.delays(agent))
    forEachLane(lanes,
                [&](unsigned lane) { warp.grid.asyncWork.await({warp, lane, agent}, instruction.mode, onlyReads); });
}

void decodeCopy(Decoder& decoder) {
  if (!decoder.take("async")) decoder.unsupported();
  const bool bulk = decoder.take("bulk");
  decoder.ordering.agent = bulk ? Agent::GroupCopy : Agent::SmallCopy;
  if (decoder.take("prefetch")) return decodeIgnored(decoder);
  if (bulk && decoder.take("tensor")) return decodeTensorCopy(decoder);
  if (const auto kind = decoder.takeOne({"commit_group", "wait_all", "wait_group"})) {
    if (decoder.isWatched() && *kind < 2) decoder.emit(commitGroup, {});
    if (decoder.isWatched() && *kind > 0)
      decoder.emit(awaitGroups, {}, *kind == 2 ? decoder.term(0).value : 0).immediate = decoder.take("read") ? 1 : 0;
    return decodeIgnored(decoder);
  }
  const bool hasPolicy = decoder.take("L2::cache_hint");
  takeOrderAndHints(decoder);
  if (bulk) return decodeBulkCopy(decoder);
  if (!decoder.take("mbarrier")) return decodeSmallCopy(decoder, hasPolicy);
  // Without .noinc the arrival is added to those expected first, and changes no count.
  if (const bool counts = decoder.take("noinc"); counts || decoder.isWatched()) {
    emitArrivals(decoder, bindAddress(decoder, decoder.term(0), takeSpace(decoder)), counts ? 1 : 0);
  }
  decodeIgnored(decoder);
}

}  // namespace

bool takeAsync(Decoder& decoder) {
  if (!decoder.take("async")) return false;
  if (decoder.takeStarting("mbarrier::").empty()) {
    // With a release in place of a barrier, it differs from the plain access only in that the thread need not wait.
    if (!decoder.ordering.releases) decoder.unsupported();
    return false;
  }
  decoder.ordering.agent = Agent::BarrierCopy;
  return true;
}

void emitLanded(Decoder& decoder, Space space, U32 bytes) {
  emitCompleteBytes(decoder, bindAddress(decoder, decoder.term(2), space), decoder.constant(bytes, Type::U32));
}

void addAsyncInstructions(InstructionTable& table) { table.add("cp", decodeCopy); }

}  // namespace rewarp::cpu
