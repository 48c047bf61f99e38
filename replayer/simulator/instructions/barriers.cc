// Barriers of warps, blocks and clusters.
#include <fmt/core.h>

#include "format/base/words.h"
#include "replayer/simulator/checks/race_detector.h"
#include "replayer/simulator/instructions/families.h"
#include "replayer/simulator/instructions/lanewise.h"

namespace rewarp::cpu {
namespace {

// A barrier's votes hold the threads that said yes in their low half, and those that said no in the high one.
constexpr unsigned kNoShift = 16;
// In `immediate`: all threads must come to this very instruction.
constexpr U64 kAligned = 1;

[[noreturn, gnu::noinline]] void refuseBarrier(Mask lanes, U32 barrier, U32 threads) {
  Warp::fault(Fault::Kind::IllegalInstruction, firstLane(lanes),
              fmt::format("the impossible barrier {} for {}", barrier, counted(threads, "thread")));
}

// Operands: all lanes, the barrier, the number of threads, the vote. The mode says whether the warp waits.
REWARP_VECTOR void arriveAtBarrier(Warp& warp, const Instruction& instruction, Mask lanes) {
  const U32 barrier = warp.read<U32>(instruction[1])[firstLane(lanes)];
  const U32 threads = warp.read<U32>(instruction[2])[firstLane(lanes)];
  if (barrier >= Block::kBarriers || threads % kLanes != 0) {
    refuseBarrier(lanes, barrier, threads);
  }
  const Mask votes = warp.test(instruction[3]);
  if (isWatched(warp) && threads == 0) {
    const Instruction& own = warp.gathered != nullptr ? *warp.gathered : instruction;
    if (instruction.immediate == kAligned) raceDetectorOf(warp).compareBarrierSites(warp, barrier, own);
    if (instruction.mode != 0) {
      raceDetectorOf(warp).waitAtBarrier(warp, own);
      raceDetectorOf(warp).passBarrier(warp, Landmark::Kind::BlockBarrier, own);
    }
  }
  warp.block.arrive(warp, barrier, threads, instruction.mode != 0,
                    std::popcount(lanes & votes) | std::popcount(lanes & ~votes) << kNoShift);
  if (instruction.mode != 0) warp.endTurn();
}

// Lanes that come together need no gathering, and the wait orders more than their coming together does.
REWARP_VECTOR void waitAtBarrier(Warp& warp, const Instruction& instruction, Mask lanes) {
  if (lanes == warp.alive) {
    arriveAtBarrier(warp, instruction, lanes);
  } else {
    Warp::gather(warp, instruction, lanes);
  }
}

enum BarrierResult : U8 { kCount, kAllSaidYes, kAnySaidYes };

void readBarrierResult(Warp& warp, const Instruction& instruction, Mask lanes) {
  const U32 yes = warp.barrierResult % (1U << kNoShift);
  if (instruction.mode == kCount) return warp.broadcast(instruction[0], lanes, yes);
  const bool result = instruction.mode == kAllSaidYes ? warp.barrierResult == yes : yes != 0;
  warp.set(instruction[0], lanes, result ? kAllLanes : 0);
}

// The mode says whether it is relaxed.
void arriveInCluster(Warp& warp, const Instruction& instruction, Mask lanes) {
  if (isWatched(warp)) raceDetectorOf(warp).causality.arriveInCluster(warp, lanes, instruction.mode == 0);
  warp.block.cluster.arrivedThreads += std::popcount(lanes & ~warp.atClusterBarrier);
  warp.atClusterBarrier |= lanes;
  warp.grid.machine.noteMove();
  warp.noteStore();
  warp.block.cluster.releaseIfFull();
}

void waitInCluster(Warp& warp, const Instruction& instruction, Mask lanes) {
  if ((lanes & warp.atClusterBarrier) != 0) return warp.retry(instruction, lanes);
  if (!isWatched(warp)) return;
  raceDetectorOf(warp).causality.waitInCluster(warp, lanes);
  raceDetectorOf(warp).passBarrier(warp, Landmark::Kind::BlockBarrier, instruction);
}

void meet(Warp& warp, const Instruction& instruction, Mask lanes) {
  if (!isWatched(warp)) return;
  forEachGroup(warp, instruction, lanes, [&](Mask group, Mask) {
    raceDetectorOf(warp).causality.meet(warp, group);
    if (group != warp.alive) return;
    raceDetectorOf(warp).passBarrier(warp, Landmark::Kind::WarpBarrier,
                                     warp.gathered != nullptr ? *warp.gathered : instruction);
  });
}

template <bool AlwaysAligned>
void decodeBarrier(Decoder& decoder) {
  decoder.take("cta");
  const bool aligned = decoder.take("aligned") || AlwaysAligned;
  if (decoder.take("cluster")) {
    const bool isRelaxed = decoder.takeOne({"relaxed", "release", "acquire"}) == 0U;
    const auto waits = decoder.takeOne({"arrive", "wait"});
    if (!waits) decoder.unsupported();
    decoder.emit(*waits != 0 ? waitInCluster : arriveInCluster, {}, isRelaxed ? 1 : 0);
    return;
  }
  const auto kind = decoder.takeOne({"arrive", "sync", "red"});
  if (!kind) decoder.unsupported();
  if (decoder.take("warp")) {
    decoder.emitCollective(meet, {decoder.in(0, Type::B32)});
    return;
  }
  const std::size_t reduces = kind == 2U ? 1 : 0;
  const bool counted = decoder.count() > 1 + 2 * reduces;
  Instruction& arrival = decoder.emitCollective(
      arriveAtBarrier,
      {decoder.constant(kAllLanes, Type::B32), decoder.in(reduces, Type::U32),
       counted ? decoder.in(reduces + 1, Type::U32) : decoder.constant(0, Type::U32),
       reduces != 0 ? decoder.in(decoder.count() - 1, Type::Pred) : decoder.constant(0, Type::Pred)},
      kind != 0U);
  arrival.immediate = aligned ? kAligned : 0;
  if (kind != 0U) arrival.run = waitAtBarrier;
  if (reduces == 0) return;
  const auto result = decoder.takeOne({"popc", "and", "or"});
  const Type type = decoder.takeType();
  if (!result || type != (result == kCount ? Type::U32 : Type::Pred)) decoder.unsupported();
  decoder.emit(readBarrierResult, {decoder.out(0, type)}, *result);
}

}  // namespace

void addBarrierInstructions(InstructionTable& table) {
  table.add("bar", decodeBarrier<true>);
  table.add("barrier", decodeBarrier<false>);
}

}  // namespace rewarp::cpu
