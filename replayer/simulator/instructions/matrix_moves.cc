// Matrices between memory and the registers of a warp.
#include "replayer/simulator/instructions/matrix_moves.h"

#include "replayer/simulator/instructions/access.h"
#include "replayer/simulator/instructions/families.h"

namespace rewarp::cpu {
namespace {

constexpr unsigned kMostMovedTiles = 4;

// Of 8 by 8 halves, with four lanes to a row.
Row<U32> transposedTile(const Row<U32>& tile) {
  Row<U32> result;
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    const auto half = [&](unsigned row) { return fieldOf(tile[row * 4 + lane / 8], lane / 4 % 2 * 16, 16, false); };
    result[lane] = half(lane % 4 * 2) | half(lane % 4 * 2 + 1) << 16;
  }
  return result;
}

using TileBytes = std::array<U8, sizeof(Tile)>;

// A register of stmatrix.m16n8, as 8 rows. A lane has two neighbouring rows of two columns that are 8 apart.
Tile rowsOfByteTile(const Tile& tile) {
  TileBytes rows;
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    for (unsigned byte = 0; byte < 4; ++byte)
      rows[(lane % 4 * 2 + byte % 2) * kTileLineBytes + lane / 4 + byte / 2 * 8] = tile[lane] >> 8 * byte;
  }
  return std::bit_cast<Tile>(rows);
}

// A register of ldmatrix.m16n16, from its 16 rows. A lane has four neighbouring rows of one column.
Tile columnsOfByteTiles(const Tile* rows, unsigned firstColumn) {
  const auto* const bytes = reinterpret_cast<const U8*>(rows);
  TileBytes tile;
  for (unsigned at = 0; at < tile.size(); ++at) tile[at] = bytes[at % 16 * kTileLineBytes + firstColumn + at / 16];
  return std::bit_cast<Tile>(tile);
}

// Each row starts with 16 packed elements, and the rest is padding.
Tile spreadOverBytes(const Tile& tile, unsigned bits) {
  const auto packed = std::bit_cast<TileBytes>(tile);
  TileBytes spread;
  for (unsigned at = 0; at < spread.size(); ++at) {
    const unsigned bit = at % kTileLineBytes * bits;
    const auto word = loadUnaligned<U32>(&packed[at - at % kTileLineBytes + bit / 8]);
    spread[at] = fieldOf(word, bit % 8, bits, false);
  }
  return std::bit_cast<Tile>(spread);
}

void transposeTile(Warp& warp, const Instruction& instruction, Mask lanes) {
  warp.write(instruction[1], lanes, transposedTile(warp.read<U32>(instruction[2])));
}

// ldmatrix and stmatrix: each lane names a row of 16 bytes, and each 8 of those are one register of the warp.
void moveTiles(Warp& warp, const Instruction& instruction, Mask lanes) {
  const auto move = std::bit_cast<MatrixMove>(instruction.immediate);
  const unsigned count = instruction.operandCount - kMatrixRegisters;
  const auto oriented = [&](const Row<U32>& tile) { return move.crosswise ? transposedTile(tile) : tile; };
  std::array<Tile, kMostMovedTiles> tiles{};
  for (unsigned index = 0; move.use == Use::Write && index < count; ++index) {
    const Tile& tile = warp.read<U32>(instruction[kMatrixRegisters + index]);
    tiles[index] = move.tileShape == TileShape::M16n8 ? rowsOfByteTile(tile) : oriented(tile);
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
  for (unsigned index = 0; move.packedBits != 0 && index < count; ++index)
    tiles[index] = spreadOverBytes(tiles[index], move.packedBits);
  for (unsigned index = 0; move.use == Use::Read && index < count; ++index) {
    warp.write(instruction[kMatrixRegisters + index], lanes,
               move.tileShape == TileShape::M16n16 ? columnsOfByteTiles(&tiles[index & 2], index % 2 * 8)
                                                   : oriented(tiles[index]));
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

TileShape takeTileShape(Decoder& decoder) {
  const auto shape = decoder.takeOne({"m8n8", "m16n16", "m16n8", "m8n16"});
  if (!shape || !decoder.take("sync") || !decoder.take("aligned") || decoder.count() != 2) decoder.unsupported();
  return static_cast<TileShape>(*shape);
}

// Takes the type, and says whether the shape can have it and the rest of the move.
bool takeTileType(Decoder& decoder, MatrixMove& move) {
  if (move.tileShape == TileShape::M8n8) return decoder.take("b16");
  if (move.tileShape == TileShape::M16n8) return move.use == Use::Write && move.crosswise && decoder.take("b8");
  if (move.use != Use::Read || move.crosswise != (move.tileShape == TileShape::M16n16)) return false;
  const auto packing = decoder.takeOne({"b4x16_p64", "b6x16_p32"});
  if (!packing) return move.crosswise && decoder.take("b8");
  move.packedBits = packing == 0U ? 4 : 6;
  return decoder.take("b8x16");
}

template <Use Kind>
void decodeTileMove(Decoder& decoder) {
  MatrixMove move{takeSpace(decoder), Kind, decoder.take("trans")};
  move.tileShape = takeTileShape(decoder);
  const auto doublings = decoder.takeOne({"x1", "x2", "x4"});
  if (!doublings || !takeTileType(decoder, move)) decoder.unsupported();
  const unsigned count = (move.tileShape == TileShape::M16n16 ? 2U : 1U) << *doublings;
  if (count > kMostMovedTiles) decoder.unsupported();
  emitMatrixMove(decoder, moveTiles, move, decoder.vector(registersIndex(Kind), count), decoder.constant(0, Type::U32));
}

void decodeMovmatrix(Decoder& decoder) {
  if (takeTileShape(decoder) != TileShape::M8n8 || !decoder.take("trans") || !decoder.take("b16"))
    decoder.unsupported();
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
