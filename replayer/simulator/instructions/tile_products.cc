// A vector holds the 8 sums of one row of a tile. Each term is an element of A times a row of B, so a sparse product
// differs from a dense one only in which row that is.
#include "replayer/simulator/instructions/tile_products.h"

#include "replayer/simulator/instructions/small_floats.h"
#include "replayer/simulator/machine/octets.h"

namespace rewarp::cpu {
namespace {

using Ints [[gnu::vector_size(32)]] = std::int32_t;
using Longs [[gnu::vector_size(32)]] = std::uint64_t;

constexpr unsigned kWordsOfTileLine = kTileLineBytes / 4;
constexpr unsigned kMostRowTiles = 4;
constexpr unsigned kMostTerms = 64;  // of s4; a sparse product has twice as many rows of B

// Bits of each term that are kept below the largest exponent.
constexpr int kKeptBits = 25;
constexpr int kKeptBitsOfFp8 = 13;
constexpr int kLeastExponent = -133;
constexpr int kExponentOfZero = -1000;

// Positions along the lines.
struct ProductTerm {
  std::uint8_t inA;
  std::uint8_t inB;
};

// The terms of the sums of each row, in the order in which they are added.
class TermOrder {
 public:
  TermOrder(const ProductForm& form, const Tile* metadata)
      : count_(form.depth * kTileLineBytes * 8 / bitsOfElement(form.a)), isSparse_(form.has(ProductForm::kSparse)) {
    for (unsigned row = 0; row < (isSparse_ ? 2 * kTileLines : 1); ++row) {
      for (unsigned term = 0; term < count_; ++term) {
        // The low halves of all registers come first, and then the high ones.
        const unsigned inHalf = term % (count_ / 2);
        const unsigned inA =
            form.has(ProductForm::kInHalves) ? inHalf / 2 * 4 + inHalf % 2 + term / (count_ / 2) * 2 : term;
        terms_[row][term].inA = inA;
        terms_[row][term].inB = isSparse_ ? densePosition(form, *metadata, row, inA) : inA;
      }
    }
  }

  std::span<const ProductTerm> ofRow(unsigned row) const { return {terms_[isSparse_ ? row : 0].data(), count_}; }

 private:
  // Of each four units of a row, A holds two, and two bits name each. A unit is 16 bits of the wider types, and else 8.
  static unsigned densePosition(const ProductForm& form, const Tile& metadata, unsigned row, unsigned position) {
    const unsigned bits = bitsOfElement(form.a);
    const unsigned unitBits = bits >= 16 ? 16 : 8;
    const unsigned unitsOfLine = kTileLineBytes * 8 / unitBits;
    const unsigned unit = position * bits / unitBits;
    const unsigned tile = form.indexInA(row / kTileLines, unit / unitsOfLine);
    // The selected lanes of the row's four hold the bits of one tile after the other.
    const unsigned at = ((form.selector * form.registersOfA() + tile) * unitsOfLine + unit % unitsOfLine) * 2;
    const unsigned named = metadata[row % kTileLines * kWordsOfTileLine + at / 32] >> at % 32 & 3;
    return ((unit / 2 * 4 + named) * unitBits + position * bits % unitBits) / bits;
  }

  unsigned count_;
  bool isSparse_;
  std::array<std::array<ProductTerm, kMostTerms>, 2 * kTileLines> terms_;
};

// One word of each line.
REWARP_VECTOR_PART Octet wordOfLines(const Tile& tile, unsigned word) {
  const std::uint32_t* const at = &tile[word];
  return Octet{at[0], at[4], at[8], at[12], at[16], at[20], at[24], at[28]};
}

REWARP_VECTOR_PART __m128i fourLanes(const Tile& tile, unsigned row) {
  return _mm_loadu_si128(reinterpret_cast<const __m128i*>(&tile[row * kWordsOfTileLine]));
}

REWARP_VECTOR_PART void storeFourLanes(Tile& tile, unsigned row, __m128i lanes) {
  _mm_storeu_si128(reinterpret_cast<__m128i*>(&tile[row * kWordsOfTileLine]), lanes);
}

REWARP_VECTOR_PART __m128i lowFour(Octet octet) { return _mm256_castsi256_si128(__m256i(octet)); }
REWARP_VECTOR_PART __m128i highFour(Octet octet) { return _mm256_extracti128_si256(__m256i(octet), 1); }
REWARP_VECTOR_PART __m128i packedHalves(Octet halves) { return _mm_packus_epi32(lowFour(halves), highFour(halves)); }

// The bits of the sums of one row, in the order of their columns.
REWARP_VECTOR_PART Octet loadSums(Element type, const Tile* tile, unsigned row) {
  const __m128i first = fourLanes(tile[0], row);
  if (type == Element::F16) return Octet(_mm256_cvtepu16_epi32(first));
  const __m128i second = fourLanes(tile[1], row);
  return Octet(_mm256_setr_m128i(_mm_unpacklo_epi32(first, second), _mm_unpackhi_epi32(first, second)));
}

REWARP_VECTOR_PART void storeSums(Element type, Tile* tile, unsigned row, Octet sums) {
  if (type == Element::F16) return storeFourLanes(tile[0], row, packedHalves(sums));
  const Octet parted = __builtin_shufflevector(sums, sums, 0, 2, 4, 6, 1, 3, 5, 7);
  storeFourLanes(tile[0], row, lowFour(parted));
  storeFourLanes(tile[1], row, highFour(parted));
}

REWARP_VECTOR_PART Ints larger(Ints a, Ints b) { return a > b ? a : b; }

// `bits` has nothing above the element.
REWARP_VECTOR_PART __m256 widened(Element type, Octet bits) {
  switch (type) {
    case Element::F16:
      return _mm256_cvtph_ps(packedHalves(bits));
    case Element::Bf16:
      return __m256(bits << 16);
    case Element::Tf32:
      return __m256(bits & UINT32_MAX << (kSingle.fractionBits - kTf32.fractionBits));
    case Element::E5m2:
      return _mm256_cvtph_ps(packedHalves(bits << 8));
    case Element::E4m3: {
      const Octet magnitude = bits & kE4m3.nan();
      const Octet half = magnitude == kE4m3.nan() ? kHalf.nan() : (bits & kE4m3.signBit()) << 8 | magnitude << 7;
      return _mm256_cvtph_ps(packedHalves(half)) * static_cast<float>(1 << (kHalf.bias() - kE4m3.bias()));
    }
    default:
      return __m256(bits);
  }
}

// A subnormal number is not normalised, and so counts with this exponent.
constexpr int leastExponentOf(Element type) {
  if (type == Element::E4m3) return 1 - kE4m3.bias();
  return 1 - (type == Element::F16 || type == Element::E5m2 ? kHalf : kSingle).bias();
}

// Eight numbers. A double holds any product of two, and the sum of all terms once they are cut off.
struct Floats {
  __m256d values[2];
  Ints exponents;
};

REWARP_VECTOR_PART Floats floatsOf(__m256 singles, int leastExponent) {
  const Ints magnitudes = Ints(singles) & INT32_MAX;
  const Ints exponents = larger((magnitudes >> kSingle.fractionBits) - kSingle.bias(), Ints{} + leastExponent);
  return {{_mm256_cvtps_pd(_mm256_castps256_ps128(singles)), _mm256_cvtps_pd(_mm256_extractf128_ps(singles, 1))},
          magnitudes == 0 ? kExponentOfZero : exponents};
}

REWARP_VECTOR_PART __m256d powersOfTwo(Ints exponents, unsigned half) {
  const auto biased = Octet(exponents + 1023);
  return __m256d(Longs(_mm256_cvtepu32_epi64(half == 0 ? lowFour(biased) : highFour(biased))) << 52);
}

REWARP_VECTOR_PART __m256d whole(__m256d values) {
  return _mm256_round_pd(values, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC);
}

// A sum of f32 is cut off, yet it overflows to infinity. For one of f16 an inexact result gets an odd last bit, so that
// it can be rounded again.
REWARP_VECTOR_PART __m128 narrowed(Element type, __m256d sums) {
  constexpr std::uint64_t kDropped = (1ULL << (52 - kSingle.fractionBits)) - 1;
  const auto bits = Longs(sums);
  if (type == Element::F16) return _mm256_cvtpd_ps(__m256d((bits | ((bits & kDropped) + kDropped)) & ~kDropped));
  const auto isSubnormal = __m256d(bits & INT64_MAX) < 0x1p-126;
  return _mm256_cvtpd_ps(isSubnormal ? whole(sums * 0x1p149) * 0x1p-149 : __m256d(bits & ~kDropped));
}

// To the nearest, with a GPU's NaN.
REWARP_VECTOR_PART Octet encoded(Element type, __m256 singles) {
  const auto isNan = (Ints(singles) & INT32_MAX) > static_cast<int>(kSingle.largest() + 1);
  if (type != Element::F16) return isNan ? kSingle.nan() : Octet(singles);
  return isNan ? kHalf.nan() : Octet(_mm256_cvtepu16_epi32(_mm256_cvtps_ph(singles, _MM_FROUND_TO_NEAREST_INT)));
}

// Both kinds of arithmetic have `Lines`, which are 8 unpacked lines of a factor, and add the terms of one row.
struct FloatArithmetic {
  using Lines = std::array<Floats, kMostTerms>;

  REWARP_VECTOR_PART static void unpack(const ProductForm& form, Element type, bool negates, const Tile& tile,
                                        unsigned along, Lines& lines) {
    const unsigned bits = bitsOfElement(type);
    const int leastExponent = leastExponentOf(form.has(ProductForm::kInHalves) ? Element::F16 : type);
    Floats* next = &lines[along * kTileLineBytes * 8 / bits];
    for (unsigned word = 0; word < kWordsOfTileLine; ++word) {
      const Octet words = wordOfLines(tile, word);
      for (unsigned shift = 0; shift < 32; shift += bits) {
        const __m256 singles = widened(type, words >> shift & UINT32_MAX >> (32 - bits));
        *next++ = floatsOf(negates ? -singles : singles, leastExponent);
      }
    }
  }

  // Products are exact. All terms and the addend are cut off at the same place, and their sum is then exact too.
  REWARP_VECTOR_PART static Octet addAtOnce(const ProductForm& form, const Lines& a, unsigned row, const Lines& b,
                                            std::span<const ProductTerm> terms, Octet addendBits) {
    const bool isNarrow = isFp8(form.a) && !form.has(ProductForm::kInHalves);
    const int kept = isNarrow ? kKeptBitsOfFp8 : kKeptBits;
    const Floats addend = floatsOf(widened(form.sum, addendBits), leastExponentOf(form.sum));
    Ints top = larger(addend.exponents, Ints{} + kLeastExponent);
    for (const auto [inA, inB] : terms) top = larger(top, b[inB].exponents + a[inA].exponents[row]);

    const __m256d scales[] = {powersOfTwo(kept - top, 0), powersOfTwo(kept - top, 1)};
    __m256d low = whole(addend.values[0] * scales[0]);
    __m256d high = whole(addend.values[1] * scales[1]);
    for (const auto [inA, inB] : terms) {
      const __m256d factor = _mm256_broadcast_sd(reinterpret_cast<const double*>(a[inA].values) + row);
      low += whole(b[inB].values[0] * factor * scales[0]);
      high += whole(b[inB].values[1] * factor * scales[1]);
    }
    Octet sums = encoded(form.sum, _mm256_setr_m128(narrowed(form.sum, low * powersOfTwo(top - kept, 0)),
                                                    narrowed(form.sum, high * powersOfTwo(top - kept, 1))));
    if (isNarrow && form.sum == Element::F32)
      sums = sums == kSingle.nan() ? sums : sums & UINT32_MAX << (kSingle.fractionBits - kKeptBitsOfFp8);
    return sums == (form.sum == Element::F16 ? kHalf : kSingle).signBit() ? 0 : sums;  // no sum is -0
  }

  REWARP_VECTOR_PART static Octet add(const ProductForm& form, const Lines& a, unsigned row, const Lines& b,
                                      std::span<const ProductTerm> terms, Octet addend) {
    const bool inHalves = form.has(ProductForm::kInHalves);
    const std::size_t atOnce = inHalves || form.has(ProductForm::kByTile) ? terms.size() / 2 : terms.size();
    Octet sums = inHalves ? Octet{} : addend;
    for (; !terms.empty(); terms = terms.subspan(atOnce)) sums = addAtOnce(form, a, row, b, terms.first(atOnce), sums);
    return inHalves ? encoded(form.sum, widened(form.sum, sums) + widened(form.sum, addend)) : sums;
  }
};

struct IntegerArithmetic {
  struct Lines {
    Ints at[2 * kMostTerms];
  };

  REWARP_VECTOR_PART static void unpack(const ProductForm& /*form*/, Element type, bool /*negates*/, const Tile& tile,
                                        unsigned along, Lines& lines) {
    const unsigned bits = bitsOfElement(type);
    const bool hasSign = type == Element::S8 || type == Element::S4;
    Ints* next = &lines.at[along * kTileLineBytes * 8 / bits];
    for (unsigned word = 0; word < kWordsOfTileLine; ++word) {
      const Octet words = wordOfLines(tile, word);
      for (unsigned end = bits; end <= 32; end += bits) {
        const Octet atTop = words << (32 - end);
        *next++ = hasSign ? Ints(atTop) >> (32 - bits) : Ints(atTop >> (32 - bits));
      }
    }
  }

  REWARP_VECTOR_PART static Octet add(const ProductForm& form, const Lines& a, unsigned row, const Lines& b,
                                      std::span<const ProductTerm> terms, Octet addend) {
    Ints products{};
    for (const auto [inA, inB] : terms) products += b.at[inB] * a.at[inA][row];
    const Octet sums = addend + Octet(products);
    if (!form.has(ProductForm::kSaturates)) return sums;
    const auto overflows = Ints((sums ^ addend) & (sums ^ Octet(products))) < 0;
    return overflows ? (addend >> 31) + INT32_MAX : sums;
  }
};

template <class Arithmetic>
REWARP_VECTOR_APART void addTiles(const ProductForm form, const Factors& factors, std::span<Tile> sums) {
  const TermOrder order(form, factors.metadata);
  std::array<typename Arithmetic::Lines, kMostRowTiles> a;
  for (unsigned rowTile = 0; rowTile < form.rowTiles; ++rowTile) {
    for (unsigned along = 0; along < form.depth; ++along) {
      Arithmetic::unpack(form, form.a, form.has(ProductForm::kNegates), factors.a[form.indexInA(rowTile, along)], along,
                         a[rowTile]);
    }
  }
  typename Arithmetic::Lines b;
  for (unsigned columnTile = 0; columnTile < form.columnTiles; ++columnTile) {
    for (unsigned along = 0; along < form.depthOfB(); ++along)
      Arithmetic::unpack(form, form.b, false, factors.b[form.indexInB(columnTile, along)], along, b);
    for (unsigned rowTile = 0; rowTile < form.rowTiles; ++rowTile) {
      Tile* const tile = &sums[form.indexInSums(rowTile, columnTile)];
      for (unsigned row = 0; row < kTileLines; ++row) {
        const auto terms = order.ofRow(rowTile * kTileLines + row);
        storeSums(form.sum, tile, row, Arithmetic::add(form, a[rowTile], row, b, terms, loadSums(form.sum, tile, row)));
      }
    }
  }
}

REWARP_VECTOR_APART void addCountsOfBits(const ProductForm form, const Factors& factors, std::span<Tile> sums) {
  for (unsigned columnTile = 0; columnTile < form.columnTiles; ++columnTile) {
    for (unsigned row = 0; row < form.rowTiles * kTileLines; ++row) {
      Tile* const tile = &sums[form.indexInSums(row / kTileLines, columnTile)];
      Octet counts = loadSums(form.sum, tile, row % kTileLines);
      for (unsigned word = 0; word < form.depth * kWordsOfTileLine; ++word) {
        const Tile& ofA = factors.a[form.indexInA(row / kTileLines, word / kWordsOfTileLine)];
        const std::uint32_t a = ofA[row % kTileLines * kWordsOfTileLine + word % kWordsOfTileLine];
        const Octet b =
            wordOfLines(factors.b[form.indexInB(columnTile, word / kWordsOfTileLine)], word % kWordsOfTileLine);
        const Octet combined = form.has(ProductForm::kXors) ? b ^ a : b & a;
        for (unsigned column = 0; column < kTileLines; ++column) counts[column] += std::popcount(combined[column]);
      }
      storeSums(form.sum, tile, row % kTileLines, counts);
    }
  }
}

}  // namespace

void addProduct(const ProductForm& form, const Factors& factors, std::span<Tile> sums) {
  if (form.a == Element::B1) return addCountsOfBits(form, factors, sums);
  if (isInteger(form.a)) return addTiles<IntegerArithmetic>(form, factors, sums);
  addTiles<FloatArithmetic>(form, factors, sums);
}

}  // namespace rewarp::cpu
