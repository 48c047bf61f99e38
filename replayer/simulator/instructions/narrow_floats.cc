#include "replayer/simulator/instructions/narrow_floats.h"

#include "replayer/simulator/instructions/float_modes.h"

namespace rewarp::cpu {
namespace {

struct PackedFormat {
  FloatFormat fields;
  bool hasNan = true;  // otherwise every code is a number
  unsigned stride = 0;

  U32 largest() const { return hasNan ? fields.largest() : fields.nan(); }
};

// The high byte of a mode is a place in this list.
constexpr PackedFormat kPackedFormats[] = {{{2, 1}, false, 4}, {{2, 3}, false, 8}, {{3, 2}, false, 8}, {kE4m3, true, 8},
                                           {kE5m2, true, 8},   {kHalf, true, 16},  {kBfloat, true, 16}};
constexpr U32 kPackedE2m1 = 0;
constexpr U32 kPackedHalf = 5;

const PackedFormat& packedFormatOf(Mode mode) { return kPackedFormats[bitsOf(mode) >> 24]; }

// `toWhole` rounds the magnitude, which it gets in units of the result's last place.
template <class ToWhole>
U32 encodePacked(float value, Mode mode, ToWhole toWhole) {
  const PackedFormat& format = packedFormatOf(mode);
  const FloatFormat& fields = format.fields;
  if (std::isnan(value)) return fields.nan();  // which is the largest number, where there is no NaN
  if (has(mode, kRelu) && value <= 0) return 0;
  const double magnitude = std::min<double>(std::abs(value), 0x1p128);
  const int exponent = std::ilogb(std::max(magnitude, std::ldexp(1.0, 1 - fields.bias())));
  const auto whole = static_cast<U32>(toWhole(std::ldexp(magnitude, fields.fractionBits - exponent)));
  const U32 code = ((exponent + fields.bias() - 1) << fields.fractionBits) + whole;
  return std::min(code, format.largest() + (has(mode, kFinite) ? 0 : 1)) | (std::signbit(value) ? fields.signBit() : 0);
}

U32 toNearestPair(float high, float low, Mode mode) {
  const auto each = [&](float value) { return encodePacked(value, mode, [](double x) { return std::nearbyint(x); }); };
  return each(high) << packedFormatOf(mode).stride | each(low);
}

U32 pairAsHalves(U32 pair, Mode mode) {
  const PackedFormat& format = packedFormatOf(mode);
  const auto each = [&](U32 bits) -> U32 {
    const FloatFormat& fields = format.fields;
    const bool isNegative = (bits & fields.signBit()) != 0;
    if (isNegative && has(mode, kRelu)) return 0;
    const int exponent = static_cast<int>((bits & fields.nan()) >> fields.fractionBits);
    const U32 significand = bits % (1U << fields.fractionBits) + (exponent != 0 ? 1U << fields.fractionBits : 0);
    const double magnitude = std::ldexp(significand, std::max(exponent, 1) - fields.bias() - fields.fractionBits);
    return kHalf.encode(isNegative ? -magnitude : magnitude);
  };
  return each(pair >> format.stride) << 16 | each(pair);
}

// The random bits are added to the highest of the bits that are dropped, and a carry rounds away from zero.
U32 toRandomlyRounded(float value, U32 random, int randomBits, Mode mode) {
  const double share = std::ldexp(random % (1U << randomBits), -randomBits);
  return encodePacked(value, mode, [&](double x) { return std::floor(x + share); });
}

U32 toRandomPair(float high, float low, U32 random, Mode mode) {
  const int bits = bitsOf(mode) >> 24 == kPackedHalf ? kSingle.fractionBits - kHalf.fractionBits : 16;
  return toRandomlyRounded(high, random >> 16, bits, mode) << 16 | toRandomlyRounded(low, random, bits, mode);
}

// Each two values share 16 random bits. PTX does not say how: here the first takes them in reverse.
U32 toRandomQuad(float a, float b, float e, float f, U32 random, Mode mode) {
  const unsigned stride = packedFormatOf(mode).stride;
  const auto pair = [&](float high, float low, U32 shared) {
    U32 reversed = 0;
    for (unsigned bit = 0; bit < 16; ++bit) reversed |= (shared >> bit & 1) << (15 - bit);
    return toRandomlyRounded(high, reversed, 16, mode) << stride | toRandomlyRounded(low, shared, 16, mode);
  };
  if (bitsOf(mode) >> 24 == kPackedE2m1)  // its pairs take a byte of each half
    random = (random & 0xff0000ff) | (random & 0xff00) << 8 | (random >> 8 & 0xff00);
  return pair(a, b, random >> 16) << 2 * stride | pair(e, f, random);
}

// A scale is a power of two with no sign: the exponent of a float, from 2^-127 on. 0xff is its NaN.
U32 toScale(U32 bits, Mode mode) {
  constexpr U32 kNan = 0xff;
  constexpr U32 kLeast = 1U << (kSingle.fractionBits - 1);
  const U32 magnitude = bits & kSingle.nan();
  if (magnitude > kSingle.largest() + 1) return kNan;
  const bool goesUp = roundOf(mode) == Round::Up && magnitude % (2 * kLeast) != 0 && magnitude > kLeast;
  return std::min((magnitude >> kSingle.fractionBits) + (goesUp ? 1 : 0), has(mode, kFinite) ? kNan - 1 : kNan);
}

U32 scaleAsBfloat(U32 scale) {
  if (scale == 0xff) return kBfloat.nan();
  return scale == 0 ? 1U << (kBfloat.fractionBits - 1) : scale << kBfloat.fractionBits;
}

void emitScales(Decoder& decoder) {
  const U32 mode = takeRounding(decoder) | takeFloatFlags(decoder, kFinite);
  const Type other = decoder.takeType();
  const Round round = roundOf(Mode{mode});
  if (other == Type::Bf16x2 && round == Round::Nearest) {
    emitLanewise(decoder, [](U32 a) { return scaleAsBfloat(a >> 8 & 0xff) << 16 | scaleAsBfloat(a & 0xff); });
  } else if (other == Type::Bf16x2 && round != Round::Down) {
    emitLanewise(
        decoder, [](U32 a, Mode how) { return toScale(a & ~0xffffU, how) << 8 | toScale(a << 16, how); }, mode);
  } else if (other == Type::F32 && (round == Round::Up || round == Round::Zero)) {
    const auto pair = [](float a, float b, Mode how) {
      return toScale(toStored(a), how) << 8 | toScale(toStored(b), how);
    };
    emitLanewise(decoder, pair, mode);
  } else {
    decoder.unsupported();
  }
}

void emitStochastic(Decoder& decoder) {
  const auto format = decoder.takeOne({"e2m1x4", "e2m3x4", "e3m2x4", "e4m3x4", "e5m2x4", "f16x2", "bf16x2"});
  if (!format || !decoder.take("f32")) decoder.unsupported();
  const U32 mode = *format << 24 | takeFloatFlags(decoder, kRelu | kFinite);
  if (*format >= kPackedHalf)
    return emitLanewise(
        decoder, [](float a, float b, U32 random, Mode how) { return toRandomPair(a, b, random, how); }, mode);
  if (!has(Mode{mode}, kFinite)) decoder.unsupported();
  std::vector operands = {decoder.out(0, Type::B32)};
  for (const Term& value : decoder.vector(1, 4)) operands.push_back(decoder.in(value, Type::F32));
  operands.push_back(decoder.in(2, Type::B32));
  const auto quad = [](float a, float b, float e, float f, U32 random, Mode how) {
    return toRandomQuad(a, b, e, f, random, how);
  };
  decoder.emit(lanewise(quad), operands, mode);
  decoder.markInexact();
}

void emitNarrowPair(Decoder& decoder, U32 format) {
  const U32 mode = format << 24 | takeFloatFlags(decoder, kRelu | kFinite);
  const Type other = decoder.takeType();
  const bool narrows = has(Mode{mode}, kFinite);  // which it must name
  if (!decoder.take("rn") || other != (narrows ? Type::F32 : Type::F16x2)) decoder.unsupported();
  if (narrows) return emitLanewise(decoder, [](float a, float b, Mode how) { return toNearestPair(a, b, how); }, mode);
  emitLanewise(decoder, [](U32 a, Mode how) { return pairAsHalves(a, how); }, mode);
}

}  // namespace

bool emitIfNarrowConversion(Decoder& decoder) {
  if (decoder.take("rs")) {
    emitStochastic(decoder);
  } else if (decoder.take("ue8m0x2")) {
    emitScales(decoder);
  } else if (const auto format = decoder.takeOne({"e2m1x2", "e2m3x2", "e3m2x2"})) {
    emitNarrowPair(decoder, *format);
  } else {
    return false;
  }
  return true;
}

}  // namespace rewarp::cpu
