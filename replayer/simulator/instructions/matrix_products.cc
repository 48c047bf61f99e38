// mma and wmma.mma, whose matrices are all in the registers of one warp.
#include "replayer/simulator/instructions/families.h"
#include "replayer/simulator/instructions/fragment.h"

namespace rewarp::cpu {
namespace {

// In the mode. Where only one of C and D is of f16, the sum is made in f32.
enum MixedSum : U8 { kAddendOfHalves = 1, kResultOfHalves = 2 };

constexpr unsigned kMostRegisters = 8;  // of one matrix
using Tiles = std::array<Tile, kMostRegisters>;

void widenSums(Tiles& tiles, unsigned count) {
  for (unsigned index = count; index-- > 0;) {
    for (unsigned lane = 0; lane < kLanes; ++lane)
      tiles[index][lane] = kSingle.encode(kHalf.decode(tiles[index / 2][lane] >> index % 2 * 16));
  }
}

void narrowSums(Tiles& tiles, unsigned count) {
  for (unsigned index = 0; index < count; ++index) {
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      const auto half = [&](unsigned of) { return kHalf.encode(kSingle.decode(tiles[of][lane])); };
      tiles[index][lane] = half(2 * index) | half(2 * index + 1) << 16;
    }
  }
}

// `immediate` is the ProductForm. The operands are the mask, the registers of D, A, B and C, and any metadata.
REWARP_VECTOR void multiplyMatrices(Warp& warp, const Instruction& instruction, Mask lanes) {
  const auto form = std::bit_cast<ProductForm>(instruction.immediate);
  const Mode mode{instruction.mode};
  const unsigned summed = form.registersOfSums();
  const unsigned results = has(mode, kResultOfHalves) ? summed / 2 : summed;
  const Operand* next = instruction.operands + 1 + results;
  const auto readTiles = [&](unsigned count) {
    Tiles tiles;
    for (unsigned index = 0; index < count; ++index) tiles[index] = warp.read<U32>(*next++);
    return tiles;
  };
  const Tiles a = readTiles(form.registersOfA());
  const Tiles b = readTiles(form.registersOfB());
  Tiles sums = readTiles(has(mode, kAddendOfHalves) ? summed / 2 : summed);
  if (has(mode, kAddendOfHalves)) widenSums(sums, summed);
  addProduct(form, {a.data(), b.data(), form.has(ProductForm::kSparse) ? &warp.read<U32>(*next) : nullptr}, sums);
  if (has(mode, kResultOfHalves)) narrowSums(sums, results);
  for (unsigned index = 0; index < results; ++index) warp.write(instruction[1 + index], lanes, sums[index]);
}

// `form` has the types of A and B, and that of D as its sum's.
void emitProduct(Decoder& decoder, MatrixShape shape, ProductForm form, Element addend) {
  const Element result = form.sum;
  U32 mode = 0;
  if (addend != result) {
    if (std::min(addend, result) != Element::F16 || std::max(addend, result) != Element::F32 || form.a != Element::F16)
      decoder.unsupported();
    mode = addend == Element::F16 ? kAddendOfHalves : kResultOfHalves;
    form.sum = Element::F32;
  }
  const bool swapped = isSwapped(shape);
  takeProductForm(decoder, swapped ? MatrixShape{shape.n, shape.m, shape.k} : shape, form);
  if (decoder.count() != (form.has(ProductForm::kSparse) ? 6 : 4)) decoder.unsupported();

  std::vector operands = {decoder.constant(kAllLanes, Type::B32)};
  const auto bind = [&](std::size_t index, MatrixRole role, Element type, unsigned count) {
    for (const Term& term : fragmentTerms(decoder, index, role, type, count).first(count)) {
      operands.push_back(index == 0 ? decoder.out(term, type == Element::F64 ? Type::F64 : Type::B32)
                                    : decoder.in(term, wordOf(type)));
    }
  };
  bind(0, MatrixRole::Sum, result, form.registersOfSums() / (mode == kResultOfHalves ? 2 : 1));
  bind(swapped ? 2 : 1, MatrixRole::A, form.a, form.registersOfA());
  bind(swapped ? 1 : 2, MatrixRole::B, form.b, form.registersOfB());
  bind(3, MatrixRole::Sum, addend, form.registersOfSums() / (mode == kAddendOfHalves ? 2 : 1));
  if (form.has(ProductForm::kSparse)) operands.push_back(bindMetadata(decoder, 4, form));
  if (form.a == Element::F64) return emitDoubleProduct(decoder, form, operands);
  decoder.emitCollective(multiplyMatrices, operands, mode).immediate = std::bit_cast<U64>(form);
}

void decodeMma(Decoder& decoder) {
  ProductForm form;
  if (decoder.takeOne({"sp", "sp::ordered_metadata"})) form.flags = ProductForm::kSparse;
  const MatrixShape shape = takeMatrixShape(decoder);
  const bool isDouble = decoder.take("f64");
  if (shape == MatrixShape{8, 8, 4} && !isDouble && form.flags == 0) return decodeQuadProducts(decoder);
  if ((shape.m != 8 && shape.m != 16) || shape.n != 8 || decoder.takeOne({"row", "col"}) != 0U || !decoder.take("col"))
    decoder.unsupported();
  form.sum = isDouble ? Element::F64 : takeElement(decoder);
  form.a = takeElement(decoder);
  form.b = takeElement(decoder);
  if (isFp8(form.a)) form.flags |= ProductForm::kInHalves;
  emitProduct(decoder, shape, form, takeElement(decoder));
}

[[noreturn]] void refuseTensorMemory(Decoder& /*decoder*/) {
  throw BadPtx("it has tcgen05 instructions, whose results and races cannot be checked without a GPU that has them");
}

}  // namespace

void decodeWmmaProduct(Decoder& decoder) {
  const MatrixShape shape = extentsOf(takeWmmaShape(decoder));
  // The layouts say only how the factors lay in memory.
  decoder.takeOne({"row", "col"});
  decoder.takeOne({"row", "col"});
  ProductForm form{.a = Element::F16, .b = Element::F16, .sum = takeElement(decoder)};
  Element addend = takeElement(decoder);
  if (addend != Element::F16 && addend != Element::F32) {  // factors of f16 are not named
    form.a = addend;
    form.b = takeElement(decoder);
    addend = takeElement(decoder);
  }
  checkWmmaType(decoder, shape, MatrixRole::A, form.a);
  if (form.a != form.b) decoder.unsupported();
  if (form.a == Element::Tf32) form.flags = ProductForm::kByTile;
  emitProduct(decoder, shape, form, addend);
}

void addMatrixProductInstructions(InstructionTable& table) {
  table.add("mma", decodeMma);
  table.add("tcgen05", refuseTensorMemory);
}

}  // namespace rewarp::cpu
