// cvt. A rare pair of types goes by way of a double: one instruction widens the source, and a second narrows it.
#include <limits>

#include "replayer/simulator/instructions/families.h"
#include "replayer/simulator/instructions/float_modes.h"
#include "replayer/simulator/instructions/narrow_floats.h"

namespace rewarp::cpu {
namespace {

struct Conversion {
  Type to;
  Type from;
  U32 mode;
  bool toWhole;  // rounds to a whole number
};

template <class Visit>
void withAnyInteger(Decoder& decoder, Type type, Visit visit) {
  withType<U8, S8, U16, S16, U32, S32, U64, S64>(decoder, type, visit);
}

void convertIntegers(Decoder& decoder, const Conversion& cvt) {
  withAnyInteger(decoder, cvt.from, [&]<class From>(From) {
    withAnyInteger(decoder, cvt.to,
                   [&]<class To>(To) { emitLanewise(decoder, [](From a) { return static_cast<To>(a); }); });
  });
}

// Clamps to the values that both types have.
void saturateInteger(Decoder& decoder, const Conversion& cvt) {
  S64 least = 0;
  U64 most = 0;
  withAnyInteger(decoder, cvt.to, [&]<class To>(To) {
    least = std::numeric_limits<To>::min();  // NOLINT(bugprone-signed-char-misuse): a number
    most = std::numeric_limits<To>::max();
  });
  withAnyInteger(decoder, cvt.from, [&]<class From>(From) {
    using Limits = std::numeric_limits<From>;
    const Handler run = sizeOf(cvt.to) == 8
                            ? lanewise([](From a, From low, From high) -> U64 { return std::clamp(a, low, high); })
                            : lanewise([](From a, From low, From high) -> U32 { return std::clamp(a, low, high); });
    decoder.emit(run, {decoder.out(0, cvt.to), decoder.in(1, cvt.from),
                       decoder.constant(std::max<S64>(least, Limits::min()), cvt.from),
                       decoder.constant(std::min<U64>(most, Limits::max()), cvt.from)});
  });
}

template <class T>
T roundedToWhole(T value, Round round) {
  const T directed = round == Round::Down ? std::floor(value) : std::ceil(value);
  const T other = round == Round::Zero ? std::trunc(value) : directed;
  return round == Round::Nearest ? std::nearbyint(value) : other;
}

template <class To, class From>
To floatToInteger(From value, To forNan, Round round) {
  using Limits = std::numeric_limits<To>;
  constexpr From kPastLargest = static_cast<From>((Limits::max() >> 1) + 1) * 2;
  const From whole = roundedToWhole(value, round);
  const From low = whole > static_cast<From>(Limits::min()) ? whole : static_cast<From>(Limits::min());
  const To fitting = static_cast<To>(low < kPastLargest ? low : 0);
  const To number = low < kPastLargest ? fitting : Limits::max();
  return std::isnan(value) ? forNan : number;
}

// An inexact result gets an odd last bit, as in addToOdd.
template <class T>
double integerToDouble(T value) {
  if constexpr (sizeof(T) < 8) {
    return value;
  } else {
    return addToOdd(static_cast<double>(value >> 32) * 0x1p32, static_cast<U32>(value));
  }
}

// A GPU does this with integer instructions, which take a NaN for an infinity.
U32 tf32AwayFromZero(U32 bits, bool finite) {
  constexpr U32 kStep = 1 << (kSingle.fractionBits - kTf32.fractionBits);
  const auto isNumber = [](U32 word) { return (word & kSingle.nan()) <= kSingle.largest(); };
  const U32 rounded = (bits + (isNumber(bits) ? kStep / 2 : 0)) & -kStep;
  return finite && !isNumber(rounded) ? rounded - kStep : rounded;
}

// From a double, a NaN keeps its sign and the high bits of its fraction.
U32 narrowDouble(double value, Mode mode) {
  const FloatFormat format = formatOf(mode);
  if (!std::isnan(value) || has(mode, kSaturate)) return toSmall(value, mode);
  return (toStored(quieted(value)) >> (52 - format.fractionBits) & format.nan()) |
         std::signbit(value) * format.signBit();
}

// The forms that ordinary code is full of, and those that a double cannot carry.
bool emitDirectConversion(Decoder& decoder, const Conversion& cvt) {
  const auto is = [&](Type to, Type from) { return cvt.to == to && cvt.from == from; };
  const bool plain = (cvt.mode & ~U32{kFlush}) == 0 && !cvt.toWhole;
  if (is(Type::F32, Type::S32) && plain) {
    emitLanewise(decoder, [](S32 a) { return static_cast<float>(a); });
  } else if (is(Type::F32, Type::U32) && plain) {
    emitLanewise(decoder, [](U32 a) { return static_cast<float>(a); });
  } else if (is(Type::S32, Type::F32)) {
    emitLanewise(
        decoder, [](float a, Mode mode) { return floatToInteger(flushed(a, mode), 0, roundOf(mode)); }, cvt.mode);
  } else if (is(Type::F32, Type::F32) && cvt.toWhole) {
    const auto whole = [](float a, Mode mode) {
      return clamped(withGpuNan(roundedToWhole(flushed(a, mode), roundOf(mode))), mode);
    };
    emitLanewise(decoder, whole, cvt.mode);
  } else if (is(Type::F32, Type::F32) && cvt.mode == 0) {
    emitLanewise(decoder, [](U32 a) { return a; });
  } else if (is(Type::F32, Type::F32)) {
    emitLanewise(decoder, [](float a, Mode mode) { return clamped(withGpuNan(flushed(a, mode)), mode); }, cvt.mode);
  } else if (is(Type::F32, Type::F64)) {
    emitRounded(
        decoder, [](double a, Mode mode) { return clamped(flushed(static_cast<float>(a), mode), mode); }, cvt.mode);
  } else if (is(Type::F32, Type::Bf16) && cvt.mode == 0) {
    emitLanewise(decoder, [](U32 a) { return a << 16; });
  } else if (is(Type::F64, Type::F32)) {
    const auto widen = [](float a, Mode mode) {
      return clamped<double>(has(mode, kFlush) ? withGpuNan(flushed(a, mode)) : a, mode);
    };
    emitLanewise(decoder, widen, cvt.mode);
  } else if (is(Type::Tf32, Type::F32) && roundOf(Mode{cvt.mode}) == Round::Away) {
    emitLanewise(decoder, [](U32 a, Mode mode) { return tf32AwayFromZero(a, has(mode, kFinite)); }, cvt.mode);
  } else if (is(Type::F64, Type::S64) || is(Type::F64, Type::U64)) {
    withType<S64, U64>(decoder, cvt.from, [&]<class T>(T) {
      emitRounded(decoder, [](T a, Mode mode) { return clamped(static_cast<double>(a), mode); }, cvt.mode);
    });
  } else {
    return false;
  }
  return true;
}

Operand widenToDouble(Decoder& decoder, const Conversion& cvt) {
  const Operand source = decoder.in(1, cvt.from);
  if (cvt.from == Type::F64) return source;
  const Operand wide = decoder.temporary(Type::F64);
  if (cvt.from == Type::F32) {
    decoder.emit(lanewise([](float a, Mode mode) -> double { return flushed(a, mode); }), {wide, source}, cvt.mode);
  } else if (isHalfSized(cvt.from)) {
    decoder.emit(lanewise([](U32 a, Mode mode) { return fromSmall(a, mode); }), {wide, source}, modeFor(cvt.from));
  } else {
    withAnyInteger(decoder, cvt.from,
                   [&]<class T>(T) { decoder.emit(lanewise([](T a) { return integerToDouble(a); }), {wide, source}); });
  }
  return reading(wide);
}

void convertThroughDouble(Decoder& decoder, const Conversion& cvt) {
  Operand value = widenToDouble(decoder, cvt);
  const Operand result = decoder.out(0, cvt.to);
  if (!isFloating(cvt.to)) {
    return withAnyInteger(decoder, cvt.to, [&]<class T>(T) {
      const bool topBitForNan = cvt.from == Type::F64 || sizeof(T) == 8;
      const Operand forNan = decoder.constant(U64{topBitForNan} << (kBitsIn<T> - 1), cvt.to);
      decoder.emit(lanewise([](double a, T nan, Mode mode) { return floatToInteger(a, nan, roundOf(mode)); }),
                   {result, value, forNan}, cvt.mode);
    });
  }
  if (cvt.toWhole) {
    const Operand whole = decoder.temporary(Type::F64);
    decoder.emit(lanewise([](double a, Mode mode) { return withGpuNan(roundedToWhole(a, roundOf(mode)), a); }),
                 {whole, value}, cvt.mode);
    value = reading(whole);
  }
  // Only single precision is flushed.
  const U32 mode = modeFor(cvt.to) | (cvt.to == Type::F32 ? cvt.mode : cvt.mode & ~U32{kFlush});
  if (cvt.to == Type::F64) {
    const Handler run = cvt.from == Type::F64
                            ? lanewise([](double a, Mode how) { return clamped(a, how); })
                            : lanewise([](double a, Mode how) { return clamped(withGpuNan(a, a), how); });
    decoder.emit(run, {result, value}, mode);
  } else if (cvt.from == Type::F64) {
    decoder.emit(lanewise([](double a, Mode how) { return narrowDouble(a, how); }), {result, value}, mode);
  } else if (cvt.to == Type::Tf32) {
    decoder.emit(lanewise([](double a, Mode how) { return toSmall(a, how) << 13; }), {result, value}, mode);
  } else {
    decoder.emit(lanewise([](double a, Mode how) { return toSmall(a, how); }), {result, value}, mode);
  }
}

bool isBytePair(Type type) { return type == Type::E4m3x2 || type == Type::E5m2x2; }

U32 toSmallPair(double high, double low, Mode mode) {
  return toSmall(high, mode) * 2 * formatOf(mode).signBit() | toSmall(low, mode);
}

void convertPairs(Decoder& decoder, const Conversion& cvt) {
  if (cvt.from == Type::F32) {
    emitLanewise(
        decoder, [](float a, float b, Mode mode) { return toSmallPair(a, b, mode); }, modeFor(cvt.to) | cvt.mode);
  } else if (cvt.from == Type::F16x2 && isBytePair(cvt.to)) {
    emitLanewise(
        decoder, [](U32 a, Mode mode) { return toSmallPair(kHalf.decode(a >> 16), kHalf.decode(a), mode); },
        modeFor(cvt.to) | cvt.mode);
  } else if (cvt.to == Type::F16x2 && isBytePair(cvt.from)) {
    const auto widen = [](U32 a, Mode mode) {
      const Mode toHalves{modeFor(Type::F16x2) | (bitsOf(mode) & kRelu)};
      return toSmallPair(fromSmall(a >> 8, mode), fromSmall(a, mode), toHalves);
    };
    emitLanewise(decoder, widen, modeFor(cvt.from) | cvt.mode);
  } else {
    decoder.unsupported();
  }
}

// The mode is twice the size of a field, plus 1 if it is signed.
U32 packSaturated(S32 high, S32 low, Mode mode) {
  const U32 size = bitsOf(mode) / 2;
  const S32 least = has(mode, 1) ? -(1 << (size - 1)) : 0;
  const auto field = [&](S32 value) {
    return fieldOf(std::clamp(value, least, least + (1 << size) - 1), 0, size, false);
  };
  return field(high) << size | field(low);
}

void decodeCvtPack(Decoder& decoder) {
  const auto field = decoder.takeOne({"u2", "s2", "u4", "s4", "u8", "s8", "u16", "s16"});
  if (!field || !decoder.take("sat") || !decoder.take("s32")) decoder.unsupported();
  const U32 mode = 4 << *field / 2 | *field % 2;
  if (mode >= 32) return emitLanewise(decoder, [](S32 a, S32 b, Mode how) { return packSaturated(a, b, how); }, mode);
  decoder.take("b32");
  emitLanewise(
      decoder, [](S32 a, S32 b, U32 rest, Mode how) { return rest << (bitsOf(how) & ~1U) | packSaturated(a, b, how); },
      mode);
}

void decodeCvt(Decoder& decoder) {
  if (decoder.take("pack")) return decodeCvtPack(decoder);
  if (emitIfNarrowConversion(decoder)) return;
  Conversion cvt{decoder.takeType(), decoder.takeType(), 0, false};
  const bool toPair = isHalfPair(cvt.to) || isBytePair(cvt.to);
  if (!toPair && decoder.count() != 2) decoder.unsupported();
  if (!isFloating(cvt.to) && !isFloating(cvt.from)) {
    if (decoder.take("sat")) return saturateInteger(decoder, cvt);
    return convertIntegers(decoder, cvt);
  }

  const auto whole = decoder.takeOne({"rni", "rmi", "rpi", "rzi"});
  cvt.toWhole = whole.has_value();
  cvt.mode = whole ? *whole : decoder.take("rna") ? bitsOf(Round::Away) : takeRounding(decoder);
  cvt.mode |= takeFloatFlags(decoder, kFlush | kSaturate | kRelu | kFinite);
  if (cvt.to == Type::F16) cvt.mode &= ~U32{kFlush};  // a GPU ignores it there, whatever PTX says
  if (toPair) return convertPairs(decoder, cvt);
  if (!emitDirectConversion(decoder, cvt)) convertThroughDouble(decoder, cvt);
}

}  // namespace

void addConvertInstructions(InstructionTable& table) { table.add("cvt", decodeCvt); }

}  // namespace rewarp::cpu
