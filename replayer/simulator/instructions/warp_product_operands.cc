#include "replayer/simulator/instructions/warp_product_operands.h"

#include "replayer/simulator/instructions/access.h"
#include "replayer/simulator/instructions/lanewise.h"
#include "replayer/simulator/instructions/product_forms.h"
#include "replayer/simulator/machine/grid.h"

namespace rewarp::cpu {
namespace {

// The instruction's `immediate` is its ProductForm, and its mode has these.
enum WarpProductFlag : U8 { kAInRegisters = 1, kTransposedA = 2, kTransposedB = 4 };
// The operands after the mask. The sums come as outputs and then as inputs, and last is A's descriptor or registers.
enum WarpProductOperand : U8 { kDescriptorOfB = 1, kScaleOfSums, kSparseMetadata, kFirstSum };

ProductForm takeFormOfWarp(Decoder& decoder) {
  ProductForm form;
  if (decoder.take("sp")) form.flags = ProductForm::kSparse;
  const MatrixShape shape = takeMatrixShape(decoder);
  form.sum = takeElement(decoder);
  form.a = takeElement(decoder);
  form.b = takeElement(decoder);
  takeProductForm(decoder, {shape.m / kWarpsOfGroup, shape.n, shape.k}, form);
  if (shape.m != 64 || form.depth != 2 || form.a == Element::F64 || bitsOfElement(form.a) == 4 ||
      form.has(ProductForm::kXors)) {
    decoder.unsupported();
  }
  return form;
}

// Whether an operand that must be one of two numbers is the second.
bool isSecond(Decoder& decoder, std::size_t index, S64 first, S64 second) {
  const Term& term = decoder.term(index);
  const auto value = static_cast<S64>(term.value);
  if (term.kind != Term::Kind::Integer || (value != first && value != second)) decoder.unsupported();
  return value == second;
}

}  // namespace

Instruction& emitWarpProduct(Decoder& decoder, Handler run) {
  ProductForm form = takeFormOfWarp(decoder);
  U32 mode = decoder.term(1).elements.size() > 1 ? kAInRegisters : 0;
  const bool isSparse = form.has(ProductForm::kSparse);
  std::size_t next = isSparse ? 5 : 3;
  std::vector operands = {decoder.constant(kAllLanes, Type::B32), decoder.in(2, Type::B64),
                          decoder.in(next++, Type::Pred),
                          isSparse ? bindMetadata(decoder, 3, form) : decoder.constant(0, Type::B32)};
  const auto sums = decoder.vector(0, form.registersOfSums());
  for (const Term& term : sums) operands.push_back(decoder.out(term, wordOf(form.sum)));
  for (const Term& term : sums) operands.push_back(decoder.in(term, wordOf(form.sum)));
  for (const Term& term : decoder.vector(1, mode == kAInRegisters ? form.registersOfA() : 1))
    operands.push_back(decoder.in(term, mode == kAInRegisters ? Type::B32 : Type::B64));

  if (!isInteger(form.a)) {
    if (isSecond(decoder, next, 1, -1) != isSecond(decoder, next + 1, 1, -1)) form.flags |= ProductForm::kNegates;
    next += 2;
  }
  if (bitsOfElement(form.a) == 16) {
    if (mode != kAInRegisters && isSecond(decoder, next++, 0, 1)) mode |= kTransposedA;
    if (isSecond(decoder, next++, 0, 1)) mode |= kTransposedB;
  }
  if (next != decoder.count()) decoder.unsupported();
  Instruction& instruction = decoder.emitCollective(run, operands, mode);
  instruction.immediate = std::bit_cast<U64>(form);
  return instruction;
}

// Descriptors and scale-d must be the same in all threads, and a GPU takes those of one lane.
WarpProduct issuedProduct(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Mode mode{instruction.mode};
  const unsigned lane = firstLane(lanes);
  WarpProduct product;
  product.form = std::bit_cast<ProductForm>(instruction.immediate);
  product.b = {warp.read<U64>(instruction[kDescriptorOfB])[lane], has(mode, kTransposedB)};
  product.isAInRegisters = has(mode, kAInRegisters);
  product.accumulates = (warp.test(instruction[kScaleOfSums]) & kLaneBit[lane]) != 0;
  product.warpInGroup = warp.index % kWarpsOfGroup;
  product.metadata = warp.read<U32>(instruction[kSparseMetadata]);
  const Operand* ofA = instruction.operands + kFirstSum + 2 * product.form.registersOfSums();
  if (product.isAInRegisters) {
    for (Tile& tile : product.registersOfA) tile = warp.read<U32>(*ofA++);
  } else {
    product.a = {warp.read<U64>(*ofA)[lane], has(mode, kTransposedA)};
  }
  // This faults, in the words of any other access.
  if (const U32 end = product.sharedEnd(); end > warp.block.shared.size())
    reach(warp, instruction, lane, Space::Shared, end - kTileLineBytes, kTileLineBytes, kTileLineBytes, Use::Read);
  return product;
}

std::span<const Operand> sumsWritten(const Instruction& instruction) {
  return {instruction.operands + kFirstSum, std::bit_cast<ProductForm>(instruction.immediate).registersOfSums()};
}

std::span<const Operand> sumsRead(const Instruction& instruction) {
  const auto written = sumsWritten(instruction);
  return {written.data() + written.size(), written.size()};
}

}  // namespace rewarp::cpu
