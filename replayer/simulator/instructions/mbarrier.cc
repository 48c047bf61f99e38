// Barriers that live in shared memory. Their 64 bits are opaque to programs, so the layout is the engine's own.
#include "replayer/simulator/instructions/mbarrier.h"

#include <fmt/format.h>
#include "format/base/words.h"
#include "replayer/simulator/instructions/families.h"
#include "replayer/simulator/instructions/lanewise.h"
#include "replayer/simulator/instructions/windows.h"

namespace rewarp::cpu {
namespace {

struct MemoryBarrier {
  U64 pending : 20;
  U64 expected : 20;
  U64 bytes : 23;  // still to land; they may land before they are expected
  U64 phase : 1;
};

// In the mode, beside the space.
enum BarrierFlag : U16 {
  kInitialise = 1 << 8,
  kDrop = 1 << 9,
  kBytesLanded = 1 << 10,
  kByParity = 1 << 11,
  kRelaxed = 1 << 12,
  kClusterScope = 1 << 13,
};

struct ReachedBarrier {
  U8* bytes;
  U64 place;  // see watchedPlace
};

struct BarrierChange {
  U32 arrivals = 0;
  U32 bytes = 0;  // more that are expected, or the negative of those that have landed
  bool drops = false;
};

// Accesses to the barrier itself never race with each other, whatever their scope: CUTLASS arrives at other blocks'
// barriers with that of its own.
Ordering orderingOfBarrier(Agent agent, bool updates) {
  return Ordering{.strong = true, .updates = updates, .ofBarrier = true, .agent = agent};
}

// What the statement says of other accesses.
Ordering semanticsOf(Mode mode) {
  return Ordering{.acquires = !has(mode, kRelaxed),
                  .releases = !has(mode, kRelaxed),
                  .scope = has(mode, kClusterScope) ? Scope::Cluster : Scope::Block};
}

Space spaceOfBarrier(const Instruction& instruction) { return static_cast<Space>(instruction.mode & 0xff); }

U64 addressOfBarrier(const Warp& warp, const Instruction& instruction, unsigned lane) {
  return warp.read<U64>(instruction[1])[lane] + instruction.immediate;
}

ReachedBarrier barrierOf(Warp& warp, const Instruction& instruction, unsigned lane, Use use) {
  const U64 address = addressOfBarrier(warp, instruction, lane);
  U8* bytes = reach(warp, instruction, lane, spaceOfBarrier(instruction), address, 8, 8, use);
  return {bytes, watchedPlace(warp, spaceOfBarrier(instruction), address)};
}

void applyChange(Warp& warp, ReachedBarrier reached, BarrierChange change) {
  auto barrier = loadUnaligned<MemoryBarrier>(reached.bytes);
  barrier.bytes += change.bytes;
  barrier.expected -= change.drops ? change.arrivals : 0;
  barrier.pending -= change.arrivals;
  if (barrier.pending == 0 && barrier.bytes == 0) {
    barrier = {barrier.expected, barrier.expected, 0, !barrier.phase};
    if (reached.place != 0) raceDetectorOf(warp).causality.endPhase(reached.place);
  }
  std::memcpy(reached.bytes, &barrier, sizeof barrier);
}

// The change follows the lane's copies.
void signalAfterCopies(Warp& warp, const Instruction& instruction, unsigned lane, Space space, U64 address,
                       BarrierChange change) {
  const Agent agent = instruction.ordering.agent;
  const ReachedBarrier barrier{
      reachAs(orderingOfBarrier(agent, true), warp, instruction, lane, space, address, 8, 8, Use::Write),
      watchedPlace(warp, space, address)};
  if (barrier.place == 0) return applyChange(warp, barrier, change);
  Causality& causality = raceDetectorOf(warp).causality;
  const bool isLate = warp.grid.asyncWork.delays(agent);
  // An arrival that counts for nothing still keeps the phase from ending.
  if (isLate && agent == Agent::SmallCopy && change.arrivals == 0) {
    applyChange(warp, barrier, {-1U});
    change.arrivals = 1;
  }
  auto signal = [&warp, &causality, barrier, change,
                 copies = causality.directCopies(warp, lane, agent, barrier.place)] {
    causality.completeCopies(barrier.place, copies);
    applyChange(warp, barrier, change);
  };
  if (!isLate) return signal();
  warp.grid.asyncWork.signalBarrier({warp, lane, agent}, barrier.bytes, std::move(signal));
}

// Operands: the state before, the address, arrivals, bytes.
void changeBarrier(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Mode mode{instruction.mode};
  Row<U64> states{};
  forEachLane(lanes, [&](unsigned lane) {
    const U32 bytes = warp.read<U32>(instruction[3])[lane];
    const BarrierChange change{warp.read<U32>(instruction[2])[lane], has(mode, kBytesLanded) ? -bytes : bytes,
                               has(mode, kDrop)};
    if (instruction.ordering.agent != Agent::Thread) {
      // A multicast has one of these for each rank, with no bytes for those outside its mask.
      if (has(mode, kBytesLanded) && bytes == 0) return;
      return signalAfterCopies(warp, instruction, lane, spaceOfBarrier(instruction),
                               addressOfBarrier(warp, instruction, lane), change);
    }
    const ReachedBarrier barrier = barrierOf(warp, instruction, lane, Use::Write);
    states[lane] = loadUnaligned<U64>(barrier.bytes);
    if (has(mode, kInitialise)) {
      const MemoryBarrier fresh{change.arrivals, change.arrivals, 0, 0};
      std::memcpy(barrier.bytes, &fresh, sizeof fresh);
      if (barrier.place != 0) raceDetectorOf(warp).causality.initBarrier(barrier.place);
      return;
    }
    if (barrier.place != 0) {
      const bool isRemote = barrier.place - RaceDetector::placeInShared(warp.block, 0) >= warp.block.shared.size();
      raceDetectorOf(warp).causality.arriveAtBarrier(warp, lane, barrier.place, isRemote, semanticsOf(mode));
    }
    applyChange(warp, barrier, change);
  });
  warp.noteStore();
  warp.write(instruction[0], lanes, states);
}

// Operands: the answer, the address, a state or a parity.
void testBarrier(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Mode mode{instruction.mode};
  Mask passed = 0;
  Row<U64> places{};
  forEachLane(lanes, [&](unsigned lane) {
    const U64 phase = has(mode, kByParity) ? warp.read<U32>(instruction[2])[lane] & 1
                                           : std::bit_cast<MemoryBarrier>(warp.read<U64>(instruction[2])[lane]).phase;
    const auto [stored, place] = barrierOf(warp, instruction, lane, Use::Read);
    places[lane] = place;
    if (loadUnaligned<MemoryBarrier>(stored).phase != phase) {
      passed |= kLaneBit[lane];
    } else if (!warp.grid.asyncWork.empty()) {
      warp.grid.asyncWork.noteAwaited(warp, stored);
    }
  });
  for (Mask left = isWatched(warp) ? passed : 0, same = 0; left != 0; left &= ~same) {
    const U64 place = places[firstLane(left)];
    same = 0;
    forEachLane(left, [&](unsigned lane) { same |= places[lane] == place ? kLaneBit[lane] : 0; });
    if (place != 0) raceDetectorOf(warp).causality.passBarrier(warp, same, place, semanticsOf(mode));
  }
  warp.set(instruction[0], lanes, passed);
  if (passed != lanes) warp.notePoll(instruction, 0, 0);
}

void emitChange(Decoder& decoder, Operand state, const AddressOperand& address, Operand arrivals, Operand bytes,
                U32 flags) {
  Instruction& change =
      decoder.emit(changeBarrier, {state, address.base, arrivals, bytes}, bitsOf(address.space) | flags);
  change.immediate = address.offset;
  change.ordering = orderingOfBarrier(decoder.ordering.agent, true);
  change.ordering.strong = flags != kInitialise;
}

void decodeMemoryBarrier(Decoder& decoder) {
  const Space space = takeSpace(decoder);
  const U32 semantics = (decoder.take("relaxed") ? kRelaxed : 0) | (decoder.take("cluster") ? kClusterScope : 0);
  takeOrderAndHints(decoder);
  decoder.ordering = orderingOfBarrier(Agent::Thread, false);
  decoder.takeType();
  const Operand none = decoder.constant(0, Type::U32);
  const Operand one = decoder.constant(1, Type::U32);
  const auto addressAt = [&](std::size_t index) { return bindAddress(decoder, decoder.term(index), space); };
  const auto numberAt = [&](std::size_t index) { return decoder.in(index, Type::U32); };
  if (const auto drops = decoder.takeOne({"arrive", "arrive_drop"})) {
    decoder.take("noComplete");
    const bool expects = decoder.take("expect_tx");
    emitChange(decoder, decoder.out(0, Type::B64), addressAt(1), expects || decoder.count() < 3 ? one : numberAt(2),
               expects ? numberAt(2) : none, semantics | (*drops != 0 ? kDrop : 0));
  } else if (decoder.takeOne({"test_wait", "try_wait"})) {
    const bool byParity = decoder.take("parity");
    const AddressOperand address = addressAt(1);
    decoder
        .emit(testBarrier, {decoder.out(0, Type::Pred), address.base, decoder.in(2, byParity ? Type::U32 : Type::B64)},
              bitsOf(address.space) | semantics | (byParity ? kByParity : 0))
        .immediate = address.offset;
  } else if (decoder.take("init")) {
    emitChange(decoder, decoder.temporary(Type::B64), addressAt(0), numberAt(1), none, kInitialise);
  } else if (const auto landed = decoder.takeOne({"expect_tx", "complete_tx"})) {
    emitChange(decoder, decoder.temporary(Type::B64), addressAt(0), none, numberAt(1),
               kRelaxed | (*landed != 0 ? kBytesLanded : 0));
  } else if (decoder.take("pending_count")) {
    emitLanewise(decoder, [](U64 state) -> U32 { return std::bit_cast<MemoryBarrier>(state).pending; });
  } else if (!decoder.take("inval")) {
    decoder.unsupported();
  }
}

}  // namespace

std::string describeMemoryBarrier(U64 bits) {
  const auto barrier = std::bit_cast<MemoryBarrier>(bits);
  return fmt::format("a phase of parity {} that lacks {} of {}{}", U64{barrier.phase}, U64{barrier.pending},
                     counted(U64{barrier.expected}, "arrival"),
                     barrier.bytes == 0 ? "" : fmt::format(" and {}", counted(U64{barrier.bytes}, "byte")));
}

void completeBytes(Warp& warp, const Instruction& instruction, unsigned lane, Space space, U64 address, U32 bytes) {
  signalAfterCopies(warp, instruction, lane, space, address, {0, -bytes});
}

void emitCompleteBytes(Decoder& decoder, const AddressOperand& barrier, Operand bytes) {
  emitChange(decoder, decoder.temporary(Type::B64), barrier, decoder.constant(0, Type::U32), bytes, kBytesLanded);
}

void emitArrivals(Decoder& decoder, const AddressOperand& barrier, U32 count) {
  emitChange(decoder, decoder.temporary(Type::B64), barrier, decoder.constant(count, Type::U32),
             decoder.constant(0, Type::U32), 0);
}

void addMemoryBarrierInstructions(InstructionTable& table) { table.add("mbarrier", decodeMemoryBarrier); }

}  // namespace rewarp::cpu
