// The shadows of what goes between registers and memory, or from memory to memory.
#include "replayer/simulator/instructions/matrix_moves.h"
#include "replayer/simulator/values/warp_tracker.h"

namespace rewarp::cpu {
namespace {

constexpr U32 kChunkBytes = 16;

}  // namespace

void WarpTracker::load(Mask lanes) {
  if (frame_->isTainted) use(operands_[0], lanes, BadAccess::Use::Address);
  if (rule_->space == Space::Param) return defineOutputs(lanes);
  const unsigned count = operandCount() - 1;
  const unsigned size = rule_->size;
  const Accesses all = accessesOf(0, rule_->space, instruction_->immediate, size * count, lanes);
  const Mask suspect = suspectReads(all);
  if (suspect == 0) return defineOutputs(lanes);
  Row<Piece> pieces;
  forEachLane(suspect, [&](unsigned lane) { pieces[lane] = readPiece(all.of(lane), false); });
  for (unsigned element = 0; element < count; ++element) {
    RowShadow result;
    forEachLane(suspect, [&](unsigned lane) {
      unpack(pieces[lane], element * size, size, result, lane, 0);
      if (rule_->isSigned && (result.bits[lane] >> (8 * size - 1) & 1) != 0) result.bits[lane] |= ~lowBits(8 * size);
    });
    write(1 + element, lanes, result);
  }
}

void WarpTracker::store(Mask lanes) {
  const unsigned count = operandCount() - 1;
  const unsigned size = rule_->size;
  const Accesses all = accessesOf(0, rule_->space, instruction_->immediate, size * count, lanes);
  if (all.tags != nullptr) forEachLane(outsideLanes(all), [&](unsigned lane) { checkWrite(all.of(lane)); });
  const Mask undefined = frame_->isTainted ? undefinedInputs() & lanes : 0;
  define(all, lanes & ~undefined);
  if (undefined == 0) return;
  use(operands_[0], lanes, BadAccess::Use::Address);
  Row<Piece> pieces;
  for (unsigned element = 0; element < count; ++element) {
    const RowShadow value = read(1 + element, lanes);
    forEachLane(undefined, [&](unsigned lane) { pack(pieces[lane], element * size, size, value, lane, 0); });
  }
  forEachLane(undefined, [&](unsigned lane) { writePiece(all.of(lane), pieces[lane]); });
}

// Operands: the old value, the address, a value, and what a compare-and-swap stores.
void WarpTracker::update(Mask lanes) {
  const Accesses all = accessesOf(1, rule_->space, instruction_->immediate, rule_->size, lanes);
  if (suspectReads(all) == 0 && (undefinedInputs() & lanes) == 0) return defineOutputs(lanes);
  use(operands_[1], lanes, BadAccess::Use::Address);
  const RowShadow value = read(2, lanes);
  const RowShadow swapped = read(3, lanes);
  RowShadow result;
  forEachLane(lanes, [&](unsigned lane) { updateLane(all.of(lane), value, swapped, result); });
  write(0, lanes, result);
}

void WarpTracker::updateLane(const Access& access, const RowShadow& value, const RowShadow& swapped,
                             RowShadow& result) {
  const unsigned lane = access.lane;
  const U64 whole = lowBits(8 * access.size);
  // Atomics on a byte or a half are made of those on the word around it, which they leave as it is.
  if (insideOf(access).empty()) checkWrite(access);
  RowShadow old;
  unpack(readPiece(access, true), 0, access.size, old, lane, 0);
  const U64 undefined = old.bits[lane];
  const U64 given = access.size == sizeof(U64) ? warp_.read<U64>((*instruction_)[2])[lane]
                                               : warp_.read<U32>((*instruction_)[2])[lane];
  const bool swapsPart = rule_->variant == Variant::Swap && undefined != whole && (value.bits[lane] & whole) != whole;
  RowShadow stored;
  if (swapsPart) {
    // So the loop around it ends whatever the rest of the word holds.
    swappedPart_ |= value.lanes & kLaneBit[lane];
    add(stored, lane, swapped.bits[lane], swapped.origins[lane]);
  } else if (rule_->variant == Variant::And || rule_->variant == Variant::Or || rule_->variant == Variant::Exchange) {
    const U64 kept = rule_->variant == Variant::And ? given : rule_->variant == Variant::Or ? ~given : 0;
    add(stored, lane, undefined & kept,
        old.origins[lane] | (rule_->variant == Variant::Or && given == 0 ? 0 : kComputed));
    add(stored, lane, value.bits[lane], value.origins[lane]);
  } else {
    const bool isPair = rule_->inputType == Type::F16x2 || rule_->inputType == Type::Bf16x2;
    for (const RowShadow* input : std::array<const RowShadow*, 3>{&old, &value, &swapped}) {
      const U64 bits = input->bits[lane] & whole;
      const U64 halves = ((bits & 0xffff) != 0 ? 0xffff : 0) | (bits >> 16 != 0 ? 0xffff0000 : 0);
      add(stored, lane, isPair ? halves : bits != 0 ? whole : 0, input->origins[lane] | kComputed);
    }
  }
  if (!swapsPart) add(result, lane, undefined, old.origins[lane]);
  Piece piece;
  pack(piece, 0, access.size, stored, lane, 0);
  writePiece(access, piece);
}

void WarpTracker::copy(const Instruction& /*instruction*/, unsigned lane, const Copy& piece) {
  const auto tagOf = [&](unsigned operand) {
    const Tags* tags = tagsOf(operand, constantTags_);
    return tags != nullptr ? (*tags)[lane] : kNoPointer;
  };
  Access to{lane, piece.toSpace, piece.to, piece.size};
  Access from{lane, piece.fromSpace, piece.from, piece.given};
  if (rule_->kind == Kind::CopiesTensor) {
    (piece.toSpace == Space::Shared ? to : from).tag = tagOf(rule_->address);
  } else {
    to.tag = tagOf(0);
    from.tag = tagOf(1);
    for (unsigned index = 0; frame_->isTainted && index < operandCount(); ++index) {
      if (index != 1 || piece.given != 0) use(operands_[index], kLaneBit[lane], BadAccess::Use::Address);
    }
  }
  if (insideOf(to).size() != to.size) checkWrite(to);
  const bool isPlain = !launch_.trail && insideOf(from).size() == from.size &&
                       isDefined(from.space, Range::sized(from.address, from.size), lane);
  if (isPlain && piece.reducedBytes == 0) return define(to.space, Range::sized(to.address, to.size), lane);
  if (isPlain && isDefined(to.space, Range::sized(to.address, to.size), lane)) return;
  // A chunk never crosses a page.
  for (U32 at = 0, size = 0; at < piece.size; at += size) {
    size = std::min<U64>(
        {kChunkBytes - (piece.to + at) % kChunkBytes, kChunkBytes - (piece.from + at) % kChunkBytes, piece.size - at});
    copyChunk({lane, from.space, piece.from + at, std::min(size, piece.given - std::min(at, piece.given)), from.tag},
              {lane, to.space, piece.to + (at ^ piece.flip), size}, piece.reducedBytes);
  }
}

void WarpTracker::copyChunk(const Access& from, const Access& to, U32 reducedBytes) {
  Piece piece = from.size != 0 ? readPiece(from, true) : Piece();
  const Piece old = reducedBytes != 0 ? readPiece(to, true) : Piece();
  for (U32 at = 0; reducedBytes != 0 && at + reducedBytes <= to.size; at += reducedBytes) {
    RowShadow sum;
    unpack(piece, at, reducedBytes, sum, 0, 0);
    unpack(old, at, reducedBytes, sum, 0, 0);
    sum.bits[0] = sum.lanes != 0 ? UINT64_MAX : 0;
    sum.origins[0] |= kComputed;
    pack(piece, at, reducedBytes, sum, 0, 0);
  }
  writePiece(to, piece);
}

// Each lane names a line of 16 bytes, and each eight lines are a register.
void WarpTracker::moveTiles(Mask lanes) {
  const auto move = std::bit_cast<MatrixMove>(instruction_->immediate);
  const unsigned count = operandCount() - kMatrixRegisters;
  const Mask naming = lanes & kAllLanes >> (kLanes - kTileLines * count);
  if (naming == 0) return defineOutputs(lanes);
  use(operands_[kMatrixBase], naming, BadAccess::Use::Address);
  const Accesses all =
      accessesOf(kMatrixBase, move.space, warp_.read<U64>((*instruction_)[kMatrixOffset])[firstLane(lanes)],
                 kTileLineBytes, naming);
  const bool reads = move.use == Use::Read;
  // The forms for bytes, of sm_100, are not followed.
  const bool isFollowed = move.tileShape == TileShape::M8n8;
  const Mask suspect = !isFollowed ? 0 : reads ? suspectReads(all) : (undefinedInputs() & lanes) != 0 ? naming : 0;
  if (!reads && all.tags != nullptr) forEachLane(outsideLanes(all), [&](unsigned lane) { checkWrite(all.of(lane)); });
  if (suspect == 0) return reads ? defineOutputs(lanes) : define(all, naming);
  for (unsigned index = 0; index < count; ++index) {
    RowShadow tile = reads ? RowShadow() : read(kMatrixRegisters + index, lanes);
    if (!reads && move.crosswise) tile = transposed(tile);
    forEachLane(suspect & Mask{UINT8_MAX} << kTileLines * index, [&](unsigned lane) {
      Piece piece = reads ? readPiece(all.of(lane), true) : Piece();
      for (unsigned word = 0; word < kTileLineBytes / sizeof(U32); ++word) {
        if (reads) {
          unpack(piece, word * sizeof(U32), sizeof(U32), tile, lane % kTileLines * 4 + word, 0);
        } else {
          pack(piece, word * sizeof(U32), sizeof(U32), tile, lane % kTileLines * 4 + word, 0);
        }
      }
      if (!reads) writePiece(all.of(lane), piece);
    });
    if (reads) write(kMatrixRegisters + index, lanes, move.crosswise ? transposed(tile) : tile);
  }
  if (refilled_ != 0) refilled_ = lanes;
}

void WarpTracker::moveFragment(Mask lanes) {
  const auto move = std::bit_cast<MatrixMove>(instruction_->immediate);
  const Fragment fragment(extentsOf(move.shape), move.role, move.type);
  const unsigned size = fragment.bytesOfElement;
  const bool reads = move.use == Use::Read;
  for (const unsigned index : {kMatrixBase, kMatrixStride}) use(operands_[index], lanes, BadAccess::Use::Address);
  const Tags* tags = tagsOf(kMatrixBase, constantTags_);
  std::vector<RowShadow> rows(fragment.registers());
  for (unsigned index = 0; !reads && index < rows.size(); ++index) rows[index] = read(kMatrixRegisters + index, lanes);
  fragment.forEachElement([&](unsigned index, unsigned shift, unsigned lane, unsigned line, unsigned position) {
    if ((lanes & kLaneBit[lane]) == 0) return;
    const U64 stride = warp_.read<U32>((*instruction_)[kMatrixStride])[lane] / fragment.packed;
    const U64 element = move.crosswise ? position * stride + line : line * stride + position;
    const Access access{lane, move.space, matrixAddress(warp_, *instruction_, lane) + element * size, size,
                        tags != nullptr ? (*tags)[lane] : kNoPointer};
    if (reads) return unpack(readPiece(access, false), 0, size, rows[index], lane, shift);
    if (insideOf(access).size() != size) checkWrite(access);
    Piece piece;
    pack(piece, 0, size, rows[index], lane, shift);
    writePiece(access, piece);
  });
  for (unsigned index = kMatrixRegisters; reads && index < operandCount(); ++index)
    write(index, lanes, rows[(index - kMatrixRegisters) % rows.size()]);
}

}  // namespace rewarp::cpu
