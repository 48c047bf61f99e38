// Instructions of a warpgroup. A product lands as it is issued, which is one of the times that PTX allows.
#include "replayer/simulator/instructions/families.h"
#include "replayer/simulator/instructions/lanewise.h"
#include "replayer/simulator/instructions/warp_product_operands.h"
#include "replayer/simulator/machine/grid.h"

namespace rewarp::cpu {
namespace {

void multiplyInGroup(Warp& warp, const Instruction& instruction, Mask lanes) {
  const WarpProduct product = issuedProduct(warp, instruction, lanes);
  std::array<Tile, kMostAccumulators> rows;
  const std::span sums = std::span(rows).first(product.form.registersOfSums());
  std::ranges::transform(sumsRead(instruction), sums.begin(), [&](Operand sum) { return warp.read<U32>(sum); });
  product.run(warp.block.shared, sums);
  const auto written = sumsWritten(instruction);
  for (std::size_t index = 0; index < sums.size(); ++index) warp.write(written[index], lanes, sums[index]);
}

void decodeWgmma(Decoder& decoder) {
  if (decoder.take("mma_async")) {
    emitWarpProduct(decoder, multiplyInGroup);
    return;
  }
  if (!decoder.takeOne({"fence", "commit_group", "wait_group"}) || !decoder.take("sync")) decoder.unsupported();
  decoder.take("aligned");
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
