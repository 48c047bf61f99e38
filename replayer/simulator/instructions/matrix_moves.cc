// Matrices between memory and the registers of a warp.
#include "replayer/simulator/instructions/access.h"
#include "replayer/simulator/instructions/families.h"
#include "replayer/simulator/instructions/fragment.h"

namespace rewarp::cpu {
namespace {

// An instruction's `immediate`.
struct alignas(8) MatrixMove {
  Space space;
  Use use;
  bool crosswise;  // transposed, or with each position, not each line, contiguous in memory
  WmmaShape shape{};
  MatrixRole role{};
  Element type{};
  U16 unused = 0;
};

// The operands of loads and stores, after the mask.
enum MatrixOperand : U8 { kMatrixBase = 1, kMatrixOffset, kMatrixStride, kMatrixRegisters };

U64 matrixAddress(Warp& warp, const Instruction& instruction, unsigned lane) {
  return warp.read<U64>(instruction[kMatrixBase])[lane] + warp.read<U64>(instruction[kMatrixOffset])[lane];
}

// Of 8 by 8 halves, with four lanes to a row.
Row<U32> transposedTile(const Row<U32>& tile) {
  Row<U32> result;
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    const auto half = [&](unsigned row) { return fieldOf(tile[row * 4 + lane / 8], lane / 4 % 2 * 16, 16, false); };
    result[lane] = half(lane % 4 * 2) | half(lane % 4 * 2 + 1) << 16;
  }
  return result;
}

void transposeTile(Warp& warp, const Instruction& instruction, Mask lanes) {
  warp.write(instruction[1], lanes, transposedTile(warp.read<U32>(instruction[2])));
}

// ldmatrix and stmatrix: each lane names a row of 16 bytes, and each 8 of those are one register of the warp.
void moveTiles(Warp& warp, const Instruction& instruction, Mask lanes) {
  const auto move = std::bit_cast<MatrixMove>(instruction.immediate);
  const unsigned count = instruction.operandCount - kMatrixRegisters;
  const auto oriented = [&](const Row<U32>& tile) { return move.crosswise ? transposedTile(tile) : tile; };
  std::array<Row<U32>, 4> tiles{};
  for (unsigned index = 0; move.use == Use::Write && index < count; ++index) {
    tiles[index] = oriented(warp.read<U32>(instruction[kMatrixRegisters + index]));
  }
  forEachLane(lanes & kAllLanes >> (kLanes - 8 * count), [&](unsigned lane) {
    U8* const bytes =
        reach(warp, instruction, lane, move.space, matrixAddress(warp, instruction, lane), 16, 16, move.use);
    U32* const words = &tiles[lane / 8][lane % 8 * 4];
    if (move.use == Use::Write) {
      std::memcpy(bytes, words, 16);
    } else {
      std::memcpy(words, bytes, 16);
    }
  });
  for (unsigned index = 0; move.use == Use::Read && index < count; ++index) {
    warp.write(instruction[kMatrixRegisters + index], lanes, oriented(tiles[index]));
  }
}

// wmma.load and wmma.store.
template <class Word>
void moveFragment(Warp& warp, const Instruction& instruction, Mask lanes) {
  const auto move = std::bit_cast<MatrixMove>(instruction.immediate);
  const Fragment fragment(extentsOf(move.shape), move.role, move.type);
  const unsigned size = fragment.bytesOfElement;
  std::array<Row<Word>, 8> rows{};
  fragment.forEachElement([&](unsigned index, unsigned shift, unsigned lane, unsigned line, unsigned position) {
    if ((lanes & kLaneBit[lane]) == 0) return;
    const U64 stride = warp.read<U32>(instruction[kMatrixStride])[lane] / fragment.packed;
    const U64 element = move.crosswise ? position * stride + line : line * stride + position;
    U8* const bytes = reach(warp, instruction, lane, move.space,
                            matrixAddress(warp, instruction, lane) + element * size, size, size, move.use);
    Word bits = move.use == Use::Write ? warp.read<Word>(instruction[kMatrixRegisters + index])[lane] >> shift : 0;
    if (move.use == Use::Write) {
      std::memcpy(bytes, &bits, size);
    } else {
      std::memcpy(&bits, bytes, size);
    }
    rows[index][lane] |= bits << shift;
  });
  for (unsigned index = kMatrixRegisters; move.use == Use::Read && index < instruction.operandCount; ++index) {
    warp.write(instruction[index], lanes, rows[(index - kMatrixRegisters) % fragment.registers()]);
  }
}

// A load names its registers first, and a store its address.
std::size_t registersIndex(Use use) { return use == Use::Write ? 1 : 0; }

void emitMatrixMove(Decoder& decoder, Handler run, MatrixMove move, std::span<const Term> registers, Operand stride) {
  const AddressOperand address = bindAddress(decoder, decoder.term(1 - registersIndex(move.use)), move.space);
  move.space = address.space;
  std::vector operands = {decoder.constant(kAllLanes, Type::B32), address.base,
                          decoder.constant(address.offset, Type::U64), stride};
  const Type word = wordOf(move.type);
  for (const Term& term : registers) {
    operands.push_back(move.use == Use::Read ? decoder.out(term, word) : decoder.in(term, word));
  }
  decoder.emitCollective(run, operands).immediate = std::bit_cast<U64>(move);
}

void takeTileModifiers(Decoder& decoder) {
  for (const char* modifier : {"sync", "aligned", "m8n8", "b16"}) {
    if (!decoder.take(modifier) || decoder.count() != 2) decoder.unsupported();
  }
}

template <Use Kind>
void decodeTileMove(Decoder& decoder) {
  takeTileModifiers(decoder);
  const auto doublings = decoder.takeOne({"x1", "x2", "x4"});
  if (!doublings) decoder.unsupported();
  emitMatrixMove(decoder, moveTiles, {takeSpace(decoder), Kind, decoder.take("trans")},
                 decoder.vector(registersIndex(Kind), 1U << *doublings), decoder.constant(0, Type::U32));
}

void decodeMovmatrix(Decoder& decoder) {
  takeTileModifiers(decoder);
  if (!decoder.take("trans")) decoder.unsupported();
  decoder.emitCollective(transposeTile,
                         {decoder.constant(kAllLanes, Type::B32), decoder.out(0, Type::B32), decoder.in(1, Type::B32)});
}

void decodeWmma(Decoder& decoder) {
  if (decoder.take("mma")) return decodeWmmaProduct(decoder);
  const Use use = decoder.take("store") ? Use::Write : Use::Read;
  const auto matrix = decoder.takeOne({"a", "b", "c", "d"});
  const auto layout = decoder.takeOne({"col", "row"});
  if (!matrix || !layout || (use == Use::Read ? !decoder.take("load") : matrix != 3U) || decoder.count() > 3) {
    decoder.unsupported();
  }
  const auto role = static_cast<MatrixRole>(std::min(*matrix, bitsOf(MatrixRole::Sum)));
  const WmmaShape shape = takeWmmaShape(decoder);
  const Element type = takeElement(decoder);
  checkWmmaType(decoder, extentsOf(shape), role, type);
  const Fragment fragment(extentsOf(shape), role, type);
  const MatrixMove move{takeSpace(decoder), use, fragment.linesAreRows != (layout == 1U), shape, role, type};
  if (move.crosswise && fragment.packed != 1) decoder.unsupported();
  const unsigned tightStride = move.crosswise ? fragment.lines : fragment.length * fragment.packed;
  const Operand stride = decoder.count() == 3 ? decoder.in(2, Type::U32) : decoder.constant(tightStride, Type::U32);
  emitMatrixMove(decoder, type == Element::F64 ? moveFragment<U64> : moveFragment<U32>, move,
                 fragmentTerms(decoder, registersIndex(use), role, type, fragment.registers()), stride);
}

}  // namespace

void addMatrixMoveInstructions(InstructionTable& table) {
  table.add("ldmatrix", decodeTileMove<Use::Read>);
  table.add("stmatrix", decodeTileMove<Use::Write>);
  table.add("movmatrix", decodeMovmatrix);
  table.add("wmma", decodeWmma);
}

}  // namespace rewarp::cpu
