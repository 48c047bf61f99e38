// The shadows of matrix products. An element of the result depends on its addend, a row of A and a column of B.
#include "replayer/simulator/decode/traits.h"
#include "replayer/simulator/instructions/warp_product_operands.h"
#include "replayer/simulator/values/warp_tracker.h"

namespace rewarp::cpu {
namespace {

constexpr unsigned kLanesOfLine = 4;

// The lowest lane of the four in which a quad's product has that row or column, or those four lines.
unsigned firstOfQuadLine(unsigned lane, unsigned line) { return (lane & 12) + line / 4 * 16; }

}  // namespace

// The operand is a tile, whose lines begin with that one.
void WarpTracker::addLines(Lines& lines, unsigned first, unsigned operand) {
  forEachLane(undefinedIn(operand), [&](unsigned lane) {
    Origin& line = lines[first + lane / kLanesOfLine];
    line = launch_.join(line, frame_->rows[operands_[operand].row].origins[lane]);
  });
}

// `operands` are those of the result and of the addend. Either has two elements to a register if there are half as
// many.
void WarpTracker::writeSums(const ProductForm& form, const Lines& rows, const Lines& columns,
                            std::array<Range, 2> operands, Mask lanes) {
  const auto [result, addend] = operands;
  const unsigned elements = form.rowTiles * form.columnTiles * 2;
  const auto bitsOf = [&](Range registers, unsigned element) {
    return registers.size() == elements ? UINT64_MAX : U64{UINT16_MAX} << element % 2 * 16;
  };
  std::vector<RowShadow> sums(result.size());
  for (unsigned element = 0; element < elements; ++element) {
    const RowShadow before =
        addend.empty() ? RowShadow() : read(addend.begin + element * addend.size() / elements, lanes);
    const Origin* const ofRows = &rows[element / 2 % form.rowTiles * kTileLines];
    const Origin* const ofColumns = &columns[element / 2 / form.rowTiles * kTileLines + element % 2];
    RowShadow factor;
    RowShadow sum;
    Values bits;
    for (unsigned lane = 0; lane < kLanes; ++lane)
      bits[lane] = (before.bits[lane] & bitsOf(addend, element)) != 0 ? bitsOf(result, element) : 0;
    merge(sum, bits, before);
    bits.fill(bitsOf(result, element));
    for (unsigned lane = 0; lane < kLanes; ++lane) factor.origins[lane] = ofRows[lane / kLanesOfLine];
    merge(sum, bits, factor);
    for (unsigned lane = 0; lane < kLanes; ++lane) factor.origins[lane] = ofColumns[lane % kLanesOfLine * 2];
    merge(sum, bits, factor);
    merge(sums[element * result.size() / elements], sum.bits, sum);
  }
  for (unsigned index = 0; index < sums.size(); ++index) writeResult(result.begin + index, lanes, sums[index]);
}

// Operands: the mask, the registers of D, A, B and C, and any metadata.
void WarpTracker::multiplyMatrices(Mask lanes) {
  const auto form = std::bit_cast<ProductForm>(instruction_->immediate);
  unsigned firstOfA = 1;
  while (isOutput(firstOfA)) ++firstOfA;
  const unsigned firstOfB = firstOfA + form.registersOfA();
  const Range addend{firstOfB + form.registersOfB(), operandCount() - (form.has(ProductForm::kSparse) ? 1 : 0)};
  Lines rows(form.rowTiles * kTileLines, kNoOrigin);
  Lines columns(form.columnTiles * kTileLines, kNoOrigin);
  for (unsigned tile = 0; tile < form.rowTiles; ++tile) {
    for (unsigned along = 0; along < form.depth; ++along)
      addLines(rows, tile * kTileLines, firstOfA + form.indexInA(tile, along));
  }
  for (unsigned tile = 0; tile < form.columnTiles; ++tile) {
    for (unsigned along = 0; along < form.depthOfB(); ++along)
      addLines(columns, tile * kTileLines, firstOfB + form.indexInB(tile, along));
  }
  writeSums(form, rows, columns, {Range{1, firstOfA}, addend}, lanes);
}

void WarpTracker::addSharedLines(const WarpProduct& product, unsigned lane, Lines& rows, Lines& columns) {
  const ProductForm& form = product.form;
  product.forEachSharedLine([&](bool isOfB, unsigned tile, unsigned row, U32 address) {
    if (areZero(&shared_.bits[address], kTileLineBytes)) return;
    const Piece piece = readPiece({lane, Space::Shared, address, kTileLineBytes}, true);
    Origin* const lines =
        isOfB ? &columns[tile / form.depthOfB() * kTileLines] : &rows[tile % form.rowTiles * kTileLines];
    const bool isTransposed = (isOfB ? product.b : product.a).isTransposed;
    for (unsigned at = 0; at < kTileLineBytes; ++at) {
      Origin& line = lines[isTransposed ? at / 2 : row];
      if (piece.bits[at] != 0) line = launch_.join(line, piece.origins[at]);
    }
  });
}

void WarpTracker::multiplyInGroup(Mask lanes) {
  const WarpProduct product = issuedProduct(warp_, *instruction_, lanes);
  const ProductForm& form = product.form;
  const Range result = Range::sized(sumsWritten(*instruction_).data() - instruction_->operands, form.registersOfSums());
  const Range addend = Range::sized(result.end, result.size());
  bool isDefined = true;
  product.forEachSharedRange(
      [&](Range range) { isDefined = isDefined && areZero(&shared_.bits[range.begin], range.size()); });
  // The first product of a chain leaves out what its registers hold.
  Mask undefined = 0;
  for (unsigned index = product.accumulates ? addend.begin : addend.end; index < operandCount(); ++index)
    undefined |= undefinedIn(index);
  use(operands_[1], lanes, BadAccess::Use::Address);
  if (!product.isAInRegisters) use(operands_[addend.end], lanes, BadAccess::Use::Address);
  if (isDefined && undefined == 0) return defineOutputs(lanes);
  Lines rows(form.rowTiles * kTileLines, kNoOrigin);
  Lines columns(form.columnTiles * kTileLines, kNoOrigin);
  for (unsigned tile = 0; product.isAInRegisters && tile < form.registersOfA(); ++tile)
    addLines(rows, tile % form.rowTiles * kTileLines, addend.end + tile);
  if (!isDefined) addSharedLines(product, firstLane(lanes), rows, columns);
  refilled_ = 0;
  writeSums(form, rows, columns, {result, product.accumulates ? addend : Range()}, lanes);
}

// See instructions/quad_products.cc for where the elements lie.
void WarpTracker::multiplyQuads(Mask lanes) {
  constexpr unsigned kSums = 8;
  constexpr unsigned kDepth = 4;
  const std::string_view opcode = opcodeOf(launch_.rules.listing.steps[own_ - code_].draft);
  const std::array isCrosswise = {opcode.find(".col.") < opcode.find(".row.") || !hasWord(opcode, "row"),
                                  opcode.find(".row.f") != std::string_view::npos};
  const unsigned firstOfA = isOutput(kSums) ? 1 + kSums : 1 + kSums / 2;
  const bool hasHalves = firstOfA == 1 + kSums / 2;
  const bool addsHalves = operandCount() == firstOfA + kDepth + kSums / 2;
  std::vector<RowShadow> inputs;
  for (unsigned index = firstOfA; index < operandCount(); ++index) inputs.push_back(read(index, lanes));
  std::array<RowShadow, kSums> sums;
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    for (unsigned index = 0; index < kSums; ++index) {
      const auto addFrom = [&](unsigned input, unsigned from, U64 bits) {
        if ((inputs[input].bits[from] & bits) == 0) return;
        add(sums[hasHalves ? index / 2 : index], lane, hasHalves ? U64{UINT16_MAX} << index % 2 * 16 : UINT32_MAX,
            inputs[input].origins[from]);
      };
      const auto addHalf = [&](unsigned first, unsigned from, unsigned half) {
        addFrom(first + half / 2, from, U64{UINT16_MAX} << half % 2 * 16);
      };
      const std::array lines = {lane / 16 * 4 + (hasHalves ? lane % 4 : (lane & 1) + (index & 2)),
                                hasHalves ? index : (index & 5) + (lane & 2)};
      for (unsigned factor = 0; factor < 2; ++factor) {
        const unsigned line = lines[factor];
        for (unsigned k = 0; k < kDepth; ++k)
          addHalf(2 * factor, firstOfQuadLine(lane, line) + (isCrosswise[factor] ? k : line % 4),
                  isCrosswise[factor] ? line % 4 : k);
      }
      if (addsHalves) {
        addHalf(kDepth, (lane & 28) + lines[0] % 4, lines[1]);
      } else {
        addFrom(kDepth + index, lane, UINT32_MAX);
      }
    }
  }
  for (unsigned index = 1; index < firstOfA; ++index) writeResult(index, lanes, sums[index - 1]);
}

}  // namespace rewarp::cpu
