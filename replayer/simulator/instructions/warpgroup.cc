// Instructions of a warpgroup. Each of its four warps works out its own rows of a product. But it is one product, which
// has ended only when all four have: CUTLASS lets a single thread wait, and then gives the tiles away.
#include "replayer/simulator/checks/race_detector.h"
#include "replayer/simulator/decode/function_builder.h"
#include "replayer/simulator/instructions/access.h"
#include "replayer/simulator/instructions/families.h"
#include "replayer/simulator/instructions/lanewise.h"
#include "replayer/simulator/instructions/warp_product_operands.h"
#include "replayer/simulator/machine/grid.h"

namespace rewarp::cpu {
namespace {

void multiplyNow(Warp& warp, const Instruction& instruction, Mask lanes, const WarpProduct& product) {
  std::array<Tile, kMostAccumulators> rows;
  const std::span sums = std::span(rows).first(product.form.registersOfSums());
  std::ranges::transform(sumsRead(instruction), sums.begin(), [&](Operand sum) { return warp.read<U32>(sum); });
  product.run(warp.block.shared, sums);
  const auto written = sumsWritten(instruction);
  for (std::size_t index = 0; index < sums.size(); ++index) warp.write(written[index], lanes, sums[index]);
}

void multiplyInGroup(Warp& warp, const Instruction& instruction, Mask lanes) {
  const WarpProduct product = issuedProduct(warp, instruction, lanes);
  if (isWatched(warp) || warp.grid.machine.observesLoads) {
    product.forEachSharedRange([&](Range range) {
      reach(warp, instruction, firstLane(lanes), Space::Shared, range.begin, range.size(), 1, Use::Read);
    });
  }
  // Registers do not outlast a call, so ptxas too waits for a product within its function.
  if (!warp.hasWatchedProducts || warp.isInCall()) return multiplyNow(warp, instruction, lanes, product);

  const Instruction& own = warp.gathered != nullptr ? *warp.gathered : instruction;
  RaceDetector& detector = raceDetectorOf(warp);
  const PastAccess write = detector.accessBy(warp, firstLane(lanes), own, true, own.ordering);
  if (!warp.grid.asyncWork.delays(Agent::Product)) {
    detector.accumulators.noteProduct(warp, write, sumsWritten(own));
    return multiplyNow(warp, instruction, lanes, product);
  }
  const auto multiply = [product, &shared = warp.block.shared](std::span<Tile> sums) { product.run(shared, sums); };
  warp.grid.asyncWork.issue({warp, 0, Agent::Product},
                            detector.accumulators.delayProduct(warp, write, sumsRead(own), sumsWritten(own), multiply));
  // Lanes that were gathered get their outputs from rows that are new.
  const auto read = sumsRead(instruction);
  for (std::size_t index = 0; warp.gathered != nullptr && index < read.size(); ++index)
    warp.write(sumsWritten(instruction)[index], lanes, warp.read<U32>(read[index]));
}

void meetBeforeProducts(Warp& warp, const Instruction& /*instruction*/, Mask lanes) {
  if (isWatched(warp)) raceDetectorOf(warp).causality.meet(warp, lanes);
}

void commitProducts(Warp& warp, const Instruction& /*instruction*/, Mask /*lanes*/) {
  ++warp.productGroups;
  warp.grid.machine.noteMove();
  if (isWatched(warp)) raceDetectorOf(warp).causality.commitProducts(warp);
  if (warp.grid.asyncWork.delays(Agent::Product)) warp.grid.asyncWork.commit({warp, 0, Agent::Product});
}

// The mode says how many groups may be left.
void awaitProducts(Warp& warp, const Instruction& instruction, Mask lanes) {
  if (warp.productGroups <= instruction.mode) return;
  const U64 groups = warp.productGroups - instruction.mode;
  const std::span rest = std::span(warp.block.warps).subspan(roundDown(warp.index, kWarpsOfGroup));
  const std::span warpgroup = rest.first(std::min<std::size_t>(rest.size(), kWarpsOfGroup));
  if (std::ranges::any_of(warpgroup, [&](const Warp& one) { return one.alive != 0 && one.productGroups < groups; }))
    return warp.retry(instruction, lanes);
  if (!isWatched(warp)) return;
  for (const Warp& member : warpgroup)
    warp.grid.asyncWork.await({member, 0, Agent::Product},
                              member.productGroups - std::min(groups, member.productGroups), false);
  raceDetectorOf(warp).causality.awaitProducts(warp, lanes, warpgroup, groups);
  raceDetectorOf(warp).accumulators.await(warp, lanes, groups);
}

void decodeWgmma(Decoder& decoder) {
  if (decoder.take("mma_async")) {
    decoder.ordering.agent = Agent::Product;
    decoder.ordering.proxy = Proxy::Async;
    decoder.function().linker.kernel.hasProducts = true;
    emitWarpProduct(decoder, multiplyInGroup);
    return;
  }
  const auto kind = decoder.takeOne({"fence", "commit_group", "wait_group"});
  if (!kind || !decoder.take("sync")) decoder.unsupported();
  decoder.take("aligned");
  if (kind == 2U) {
    decoder.emit(awaitProducts, {}, decoder.term(0).value);
  } else {
    decoder.emitCollective(kind == 0U ? meetBeforeProducts : commitProducts, {decoder.constant(kAllLanes, Type::B32)});
  }
}

// Registers are not scarce here.
void decodeSetmaxnreg(Decoder& decoder) {
  if (!decoder.takeOne({"inc", "dec"})) decoder.unsupported();
  decodeIgnored(decoder);
}

}  // namespace

void addWarpgroupInstructions(InstructionTable& table) {
  table.add("wgmma", decodeWgmma);
  table.add("setmaxnreg", decodeSetmaxnreg);
}

}  // namespace rewarp::cpu
