// mma and wmma.mma of f64: a chain of fused multiply-adds, in the order of k. A lane has one element of each tile.
#include "replayer/simulator/instructions/fragment.h"

namespace rewarp::cpu {
namespace {

constexpr unsigned kDoublesOfLine = 4;

REWARP_VECTOR void multiplyDoubles(Warp& warp, const Instruction& instruction, Mask lanes) {
  const auto form = std::bit_cast<ProductForm>(instruction.immediate);
  const Operand* const ofA = instruction.operands + 1 + form.registersOfSums();
  const Operand* const ofB = ofA + form.registersOfA();
  const Operand* const ofC = ofB + form.registersOfB();
  const auto element = [&](Operand tile, unsigned lane) { return fromStored<double>(warp.read<U64>(tile)[lane]); };
  std::array<Row<U64>, 4> sums;
  for (unsigned index = 0; index < form.registersOfSums(); ++index) {
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      const unsigned row = lane / 4;
      const unsigned column = lane % 4 * 2 + index % 2;
      double sum = element(ofC[index], lane);
      for (unsigned k = 0; k < form.depth * kDoublesOfLine; ++k) {
        const unsigned along = k / kDoublesOfLine;
        const double a = element(ofA[form.indexInA(index / 2, along)], row * kDoublesOfLine + k % kDoublesOfLine);
        const double b = element(ofB[along], column * kDoublesOfLine + k % kDoublesOfLine);
        sum = withGpuNan(std::fma(a, b, sum), b, sum, a);
      }
      sums[index][lane] = toStored(sum);
    }
  }
  for (unsigned index = 0; index < form.registersOfSums(); ++index)
    warp.write(instruction[1 + index], lanes, sums[index]);
}

}  // namespace

void emitDoubleProduct(Decoder& decoder, const ProductForm& form, const std::vector<Operand>& operands) {
  decoder.emitCollective(withRounding<multiplyDoubles>, operands, takeRounding(decoder)).immediate =
      std::bit_cast<U64>(form);
}

}  // namespace rewarp::cpu
