// mma.m8n8k4 of f16: four products at once, each among lanes 4n to 4n + 3 and the four that are 16 higher.
// GPUs from sm_80 on have no tensor cores for it; this sums in single precision, in the order of ptxas for sm_90.
#include "replayer/simulator/instructions/fragment.h"

namespace rewarp::cpu {
namespace {

enum QuadFlag : U8 { kColumnsOfA = 1, kRowsOfB = 2, kHalfResult = 4, kHalfAddend = 8 };

constexpr unsigned kQuadDepth = 4;
constexpr unsigned kSumsOfLane = 8;

float quadElement(Warp& warp, const Operand* registers, bool halves, unsigned lane, unsigned index) {
  if (!halves) return fromStored<float>(warp.read<U32>(registers[index])[lane]);
  return kHalf.decode(warp.read<U32>(registers[index / 2])[lane] >> index % 2 * 16);
}

// `line` is a row of A or a column of B. A lane holds one whole line, or crosswise one position of four lines.
std::array<float, kQuadDepth> quadLine(Warp& warp, const Operand* registers, bool crosswise, unsigned lane,
                                       unsigned line) {
  const unsigned first = (lane & 12) + line / 4 * 16;
  std::array<float, kQuadDepth> values{};
  for (unsigned k = 0; k < kQuadDepth; ++k) {
    values[k] = quadElement(warp, registers, true, first + (crosswise ? k : line % 4), crosswise ? line % 4 : k);
  }
  return values;
}

// Operands: the mask, then the registers of D, A, B and C.
void multiplyInQuads(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Mode mode{instruction.mode};
  const bool halves = has(mode, kHalfResult);
  const unsigned results = halves ? kSumsOfLane / 2 : kSumsOfLane;
  const Operand* const inputs = instruction.operands + 1 + results;
  std::array<Row<U32>, kSumsOfLane> rows{};
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    for (unsigned index = 0; index < kSumsOfLane; ++index) {
      const unsigned row = lane / 16 * 4 + (halves ? lane % 4 : (lane & 1) + (index & 2));
      const unsigned column = halves ? index : (index & 5) + (lane & 2);
      const auto a = quadLine(warp, inputs, has(mode, kColumnsOfA), lane, row);
      const auto b = quadLine(warp, inputs + 2, has(mode, kRowsOfB), lane, column);
      const float c = has(mode, kHalfAddend) ? quadElement(warp, inputs + 4, true, (lane & 28) + row % 4, column)
                                             : quadElement(warp, inputs + 4, false, lane, index);
      if (halves) {
        rows[index / 2][lane] |= kHalf.encode(c + (a[0] * b[0] + a[1] * b[1]) + (a[2] * b[2] + a[3] * b[3]))
                                 << index % 2 * 16;
      } else {
        rows[index][lane] = toStored(withGpuNan(c + (0.F + a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3])));
      }
    }
  }
  for (unsigned index = 0; index < results; ++index) warp.write(instruction[1 + index], lanes, rows[index]);
}

}  // namespace

void decodeQuadProducts(Decoder& decoder) {
  const auto columnsOfA = decoder.takeOne({"row", "col"});
  const auto rowsOfB = decoder.takeOne({"col", "row"});
  const auto halfResult = decoder.takeOne({"f32", "f16"});
  const bool ofHalves = decoder.takeType() == Type::F16 && decoder.takeType() == Type::F16;
  const auto halfAddend = decoder.takeOne({"f32", "f16"});
  if (!columnsOfA || !rowsOfB || !halfResult || !ofHalves || !halfAddend) decoder.unsupported();

  std::vector operands = {decoder.constant(kAllLanes, Type::B32)};
  const std::array counts = {kSumsOfLane >> *halfResult, kQuadDepth / 2, kQuadDepth / 2, kSumsOfLane >> *halfAddend};
  for (std::size_t index = 0; index < counts.size(); ++index) {
    const Type word = counts[index] == kSumsOfLane ? Type::F32 : Type::B32;
    for (const Term& term : decoder.vector(index, counts[index])) {
      operands.push_back(index == 0 ? decoder.out(term, word) : decoder.in(term, word));
    }
  }
  decoder.markInexact();
  decoder.emitCollective(
      multiplyInQuads, operands,
      *columnsOfA * kColumnsOfA | *rowsOfB * kRowsOfB | *halfResult * kHalfResult | *halfAddend * kHalfAddend);
}

}  // namespace rewarp::cpu
