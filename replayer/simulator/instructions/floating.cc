// Floating-point arithmetic that has one right answer.
#include "replayer/simulator/instructions/approximate.h"
#include "replayer/simulator/instructions/families.h"
#include "replayer/simulator/instructions/float_modes.h"

namespace rewarp::cpu {
namespace {

// The form without modifiers has a handler of its own.
template <class Lambda>
void emitFloats(Decoder& decoder, Lambda perLane, U32 mode) {
  if (mode == 0) return emitLanewise(decoder, perLane);
  emitRounded(decoder, Flagged<Lambda>(), mode);
}

// A lambda over floats, on both halves of 64 bits.
template <class Lambda, class = decltype(&Lambda::operator())>
struct InFloatPairs;

template <class Lambda, class... Inputs>
struct InFloatPairs<Lambda, float (Lambda::*)(Inputs...) const> {
  template <class>
  using Pair = U64;

  U64 operator()(Pair<Inputs>... pairs, Mode mode) const {
    const auto half = [&](unsigned at) -> U64 {
      return toStored(Flagged<Lambda>()(std::bit_cast<float>(static_cast<U32>(pairs >> at))..., mode));
    };
    return half(0) | half(32) << 32;
  }
};

// A lambda over floats, of whose operands all but the last come as f16 or bf16.
template <class Lambda, class = decltype(&Lambda::operator())>
struct InMixedPrecision;

template <class Lambda>
struct InMixedPrecision<Lambda, float (Lambda::*)(float, float) const> {
  float operator()(U32 a, float c, Mode mode) const { return Flagged<Lambda>()(fromSmall(a, mode), c, mode); }
};

template <class Lambda>
struct InMixedPrecision<Lambda, float (Lambda::*)(float, float, float) const> {
  float operator()(U32 a, U32 b, float c, Mode mode) const {
    return Flagged<Lambda>()(fromSmall(a, mode), fromSmall(b, mode), c, mode);
  }
};

// `native` makes the lambda for a float or for a double. `small` is the one for f16 and bf16.
template <class Native, class Small>
void decodeArithmetic(Decoder& decoder, Native native, Small small) {
  using Single = decltype(native(float{}));
  const Type type = decoder.takeType();
  const U32 mode = takeRounding(decoder) | takeFloatFlags(decoder, kFlush | kSaturate);
  if constexpr (!std::is_invocable_v<Single, float>) {
    if (type == Type::F32x2) return emitRounded(decoder, InFloatPairs<Single>(), mode);
    if (const auto half = type == Type::F32 ? decoder.takeOne({"f16", "bf16"}) : std::nullopt)
      return emitRounded(decoder, InMixedPrecision<Single>(), mode | modeFor(*half == 0 ? Type::F16 : Type::Bf16));
  }
  if (type == Type::F32) return emitFloats(decoder, Single(), mode);
  if (type == Type::F64) return emitFloats(decoder, native(double{}), mode);
  emitSmallFloats(decoder, type, small, mode | takeFloatFlags(decoder, kRelu));
}

template <class Operation>
void decodeFloatBinary(Decoder& decoder) {
  decodeArithmetic(
      decoder, []<class T>(T) { return [](T a, T b) { return withGpuNan(Operation()(a, b), b, a); }; },
      [](Mode, double a, double b) { return Operation()(a, b); });
}

// The product of the NaN with which a tensor copy fills what lies outside gives 0, whatever is added.
U32 fmaUnlessOutside(U32 a, U32 b, U32 c, Mode mode) {
  constexpr U32 kOutsideNan = 0x7ff7;
  if ((a & INT16_MAX) == kOutsideNan || (b & INT16_MAX) == kOutsideNan) return 0;
  return toSmall(addToOdd(fromSmall(a, mode) * fromSmall(b, mode), fromSmall(c, mode)), mode);
}

void emitFmaUnlessOutside(Decoder& decoder) {
  const Type type = decoder.takeType();
  const U32 mode = modeFor(type) | takeRounding(decoder) | takeFloatFlags(decoder, kRelu);
  if (!isHalfSized(type) && !isHalfPair(type)) decoder.unsupported();
  const auto perLane = [](U32 a, U32 b, U32 c, Mode how) {
    return inHalves([how](auto... halves) { return fmaUnlessOutside(halves..., how); }, a, b, c);
  };
  emitLanewise(decoder, perLane, mode);
}

void decodeFma(Decoder& decoder) {
  if (decoder.take("oob")) return emitFmaUnlessOutside(decoder);
  decodeArithmetic(
      decoder, []<class T>(T) { return [](T a, T b, T c) { return withGpuNan(std::fma(a, b, c), b, c, a); }; },
      [](Mode, double a, double b, double c) { return addToOdd(a * b, c); });
}

void decodeDivisionOrRoot(Decoder& decoder) {
  if (emitIfApproximate(decoder)) return;
  const U32 mode = takeRounding(decoder) | takeFloatFlags(decoder, kFlush);
  withType<float, double>(decoder, decoder.takeType(), [&]<class T>(T) {
    if (decoder.opcode() == "div") return emitFloats(decoder, [](T a, T b) { return withGpuNan(a / b, a, b); }, mode);
    if (decoder.opcode() == "rcp") return emitFloats(decoder, [](T a) { return withGpuNan(1 / a, a); }, mode);
    emitFloats(decoder, [](T a) { return withGpuNan(std::sqrt(a), a); }, mode);
  });
}

template <bool Negates>
void decodeFloatSign(Decoder& decoder) {
  decodeArithmetic(
      decoder, []<class T>(T) { return [](T a) { return withGpuNan(Negates ? -a : std::abs(a), a); }; },
      [](Mode, double a) { return Negates ? -a : std::abs(a); });
}

template <bool Largest, class T>
T extremeUnder(Mode mode, T a, T b) {
  if (has(mode, kKeepNan) && std::isunordered(a, b)) return NAN;
  if (!has(mode, kXorSign)) return extremeFloat<Largest>(a, b);
  const T magnitude = extremeFloat<Largest>(std::abs(a), std::abs(b));
  return std::signbit(a) != std::signbit(b) ? -magnitude : magnitude;
}

template <bool Largest>
void emitExtremeOfThree(Decoder& decoder) {
  const auto perLane = [](float a, float b, float c, Mode mode) {
    const auto each = [mode](float value) { return flushed(has(mode, kMagnitudes) ? std::abs(value) : value, mode); };
    return withGpuNan(extremeUnder<Largest>(mode, extremeUnder<Largest>(mode, each(a), each(b)), each(c)));
  };
  emitLanewise(decoder, perLane, takeFloatFlags(decoder, kFlush | kKeepNan | kMagnitudes));
}

template <bool Largest>
void decodeFloatExtreme(Decoder& decoder) {
  const Type type = decoder.takeType();
  if (type == Type::F32 && decoder.count() == 4) return emitExtremeOfThree<Largest>(decoder);
  if (type == Type::F64) {
    return emitLanewise(decoder, [](double a, double b) {
      const double result = extremeFloat<Largest>(a, b);
      return std::isnan(result) ? quieted(b) : result;
    });
  }
  const U32 flags = takeFloatFlags(decoder, kFlush | kKeepNan | kXorSign);
  if ((flags & kXorSign) != 0 && !decoder.take("abs")) decoder.unsupported();
  if (type != Type::F32) {
    emitSmallFloats(
        decoder, type, [](Mode mode, double a, double b) { return extremeUnder<Largest>(mode, a, b); }, flags);
  } else if (flags == 0) {
    emitLanewise(decoder, [](float a, float b) { return withGpuNan(extremeFloat<Largest>(a, b)); });
  } else {
    const auto flagged = [](float a, float b, Mode mode) {
      return withGpuNan(extremeUnder<Largest>(mode, flushed(a, mode), flushed(b, mode)));
    };
    emitLanewise(decoder, flagged, flags);
  }
}

void decodeCopysign(Decoder& decoder) {
  withType<float, double>(decoder, decoder.takeType(), [&]<class T>(T) {
    emitLanewise(decoder, [](T sign, T magnitude) { return std::copysign(magnitude, sign); });
  });
}

}  // namespace

void addFloatInstructions(InstructionTable& table) {
  const auto add = [&](std::string_view opcode, InstructionTable::Decode decode) {
    table.add(opcode, decode, InstructionTable::For::Floats);
  };
  add("add", decodeFloatBinary<std::plus<>>);
  add("sub", decodeFloatBinary<std::minus<>>);
  add("mul", decodeFloatBinary<std::multiplies<>>);
  add("fma", decodeFma);
  add("mad", decodeFma);
  for (const char* opcode : {"div", "rcp", "sqrt"}) add(opcode, decodeDivisionOrRoot);
  add("abs", decodeFloatSign<false>);
  add("neg", decodeFloatSign<true>);
  add("min", decodeFloatExtreme<false>);
  add("max", decodeFloatExtreme<true>);
  add("copysign", decodeCopysign);
}

}  // namespace rewarp::cpu
