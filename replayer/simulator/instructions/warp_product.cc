#include "replayer/simulator/instructions/warp_product.h"

#include <cstring>

namespace rewarp::cpu {
namespace {

// All addresses of a descriptor count in units of a tile's line, and have 14 bits.
constexpr unsigned kAddressedLines = 1U << 14;
constexpr unsigned kMostTilesOfB = 32 * 4;

// Where the tiles of a factor lie. Memory is cut into atoms: 8 rows of 16, 32, 64 or 128 bytes. With a swizzle, the
// place of a line within its row is mixed with the address's bits from 128 bytes on. A row runs along K, or, if the
// factor is transposed, along M or N.
class SharedLayout {
 public:
  explicit SharedLayout(const WarpProduct::SharedFactor& factor)
      : start_(factor.descriptor % kAddressedLines),
        leading_((factor.descriptor >> 16) % kAddressedLines),
        stride_((factor.descriptor >> 32) % kAddressedLines),
        baseOffset_(factor.descriptor >> 49 & 7),
        widthLog_(-(factor.descriptor >> 62) & 3),
        isTransposed_(factor.isTransposed) {}

  // Of the tile that is the `across`th along M or N, and the `along`th along K.
  unsigned firstLineOf(unsigned across, unsigned along) const {
    if (widthLog_ == 0) return start_ + across * stride_ + along * leading_;
    const unsigned inRow = isTransposed_ ? across : along;
    const unsigned down = isTransposed_ ? along : across;
    return start_ + down * stride_ + (inRow >> widthLog_) * leading_ + (inRow & widthMask());
  }

  unsigned lineOf(unsigned firstLine, unsigned row) const {
    const unsigned plain = firstLine + (row << widthLog_);
    return (plain ^ ((plain / 8 - baseOffset_) & widthMask())) % kAddressedLines;
  }

 private:
  unsigned widthMask() const { return (1U << widthLog_) - 1; }

  unsigned start_;
  unsigned leading_;
  unsigned stride_;
  unsigned baseOffset_;
  unsigned widthLog_;  // of the lines in a row
  bool isTransposed_;
};

// These two call `visit(tile, row, line)` for each line of shared memory that holds the factor.
template <class Visit>
void forEachLineOfA(const WarpProduct& product, Visit visit) {
  if (product.isAInRegisters) return;
  const ProductForm& form = product.form;
  const SharedLayout layout(product.a);
  for (unsigned across = 0; across < form.rowTiles; ++across) {
    for (unsigned along = 0; along < form.depth; ++along) {
      const unsigned first = layout.firstLineOf(product.warpInGroup * form.rowTiles + across, along);
      for (unsigned row = 0; row < kTileLines; ++row)
        visit(form.indexInA(across, along), row, layout.lineOf(first, row));
    }
  }
}

template <class Visit>
void forEachLineOfB(const WarpProduct& product, Visit visit) {
  const ProductForm& form = product.form;
  const SharedLayout layout(product.b);
  for (unsigned across = 0; across < form.columnTiles; ++across) {
    for (unsigned along = 0; along < form.depthOfB(); ++along) {
      const unsigned first = layout.firstLineOf(across, along);
      for (unsigned row = 0; row < kTileLines; ++row)
        visit(form.indexInB(across, along), row, layout.lineOf(first, row));
    }
  }
}

// A set of lines, which forgets them as it hands them out.
class LineSet {
 public:
  void add(unsigned line) { words_[line / 64] |= 1ULL << line % 64; }

  void takeRanges(const std::function<void(Range)>& visit) {
    Range open;
    for (unsigned index = 0; index < words_.size(); ++index) {
      for (std::uint64_t& word = words_[index]; word != 0;) {
        const unsigned first = std::countr_zero(word);
        const auto run =
            Range::sized((index * 64 + first) * kTileLineBytes, std::countr_one(word >> first) * kTileLineBytes);
        word &= word + (1ULL << first);
        if (run.begin != open.end) {
          if (!open.empty()) visit(open);
          open.begin = run.begin;
        }
        open.end = run.end;
      }
    }
    if (!open.empty()) visit(open);
  }

 private:
  std::array<std::uint64_t, kAddressedLines / 64> words_{};
};

// Only factors of 16 bits can be transposed.
void transposeHalves(std::span<Tile> tiles) {
  using Halves = std::array<std::array<std::uint16_t, kTileLines>, kTileLines>;
  for (Tile& tile : tiles) {
    const auto before = std::bit_cast<Halves>(tile);
    Halves after;
    for (unsigned row = 0; row < kTileLines; ++row) {
      for (unsigned column = 0; column < kTileLines; ++column) after[row][column] = before[column][row];
    }
    tile = std::bit_cast<Tile>(after);
  }
}

}  // namespace

void WarpProduct::forEachSharedRange(const std::function<void(Range)>& visit) const {
  LineSet lines;
  const auto add = [&](unsigned /*tile*/, unsigned /*row*/, unsigned line) { lines.add(line); };
  forEachLineOfA(*this, add);
  lines.takeRanges(visit);
  forEachLineOfB(*this, add);
  lines.takeRanges(visit);
}

void WarpProduct::forEachSharedLine(const std::function<void(bool, unsigned, unsigned, std::uint32_t)>& visit) const {
  forEachLineOfA(*this,
                 [&](unsigned tile, unsigned row, unsigned line) { visit(false, tile, row, line * kTileLineBytes); });
  forEachLineOfB(*this,
                 [&](unsigned tile, unsigned row, unsigned line) { visit(true, tile, row, line * kTileLineBytes); });
}

std::uint32_t WarpProduct::sharedEnd() const {
  unsigned last = 0;
  const auto include = [&](unsigned /*tile*/, unsigned /*row*/, unsigned line) { last = std::max(last, line); };
  forEachLineOfA(*this, include);
  forEachLineOfB(*this, include);
  return (last + 1) * kTileLineBytes;
}

void WarpProduct::run(ByteView shared, std::span<Tile> sums) const {
  const auto copyInto = [shared](std::span<Tile> tiles) {
    return [shared, tiles](unsigned tile, unsigned row, unsigned line) {
      std::memcpy(&tiles[tile][row * kTileLineBytes / 4], &shared[line * kTileLineBytes], kTileLineBytes);
    };
  };
  std::array tilesOfA = registersOfA;
  std::array<Tile, kMostTilesOfB> tilesOfB;
  forEachLineOfA(*this, copyInto(tilesOfA));
  forEachLineOfB(*this, copyInto(tilesOfB));
  if (a.isTransposed) transposeHalves(tilesOfA);
  if (b.isTransposed) transposeHalves(std::span(tilesOfB).first(form.registersOfB()));
  if (!accumulates) std::ranges::fill(sums, Tile{});
  addProduct(form, {tilesOfA.data(), tilesOfB.data(), &metadata}, sums);
}

}  // namespace rewarp::cpu
