// The modifiers of floating-point instructions: their coding as a Mode, and what they do to operands and results.
#pragma once

#include <xmmintrin.h>

#include <atomic>

#include "replayer/simulator/instructions/lanewise.h"
#include "replayer/simulator/instructions/small_floats.h"

namespace rewarp::cpu {

// The low three bits are a Round. The high byte is a Type, for handlers that serve several formats.
enum FloatFlag : U16 {
  kFlush = 8,
  kSaturate = 16,
  kRelu = 32,
  kFinite = 64,
  kKeepNan = 128,
  kXorSign = 256,
  kMagnitudes = 512
};

// Those among the `allowed` flags that the statement has.
U32 takeFloatFlags(Decoder& decoder, U32 allowed);
// To the nearest if the statement names no rounding.
U32 takeRounding(Decoder& decoder);

constexpr Round roundOf(Mode mode) { return static_cast<Round>(bitsOf(mode) & 7); }
constexpr U32 modeFor(Type type) { return bitsOf(type) << 24; }

constexpr bool isHalfPair(Type type) { return type == Type::F16x2 || type == Type::Bf16x2; }
constexpr bool isHalfSized(Type type) { return type == Type::F16 || type == Type::Bf16; }

constexpr FloatFormat formatOf(Mode mode) {
  switch (static_cast<Type>(bitsOf(mode) >> 24)) {
    case Type::F16:
    case Type::F16x2:
      return kHalf;
    case Type::Bf16:
    case Type::Bf16x2:
      return kBfloat;
    case Type::Tf32:
      return kTf32;
    case Type::E4m3x2:
      return kE4m3;
    case Type::E5m2x2:
      return kE5m2;
    default:
      return kSingle;
  }
}

// Single precision has one NaN as a result. Double precision passes on that of an operand: the first listed here.
template <class... Operands>
float withGpuNan(float result, Operands... /*operands*/) {
  return std::isnan(result) ? std::bit_cast<float>(kSingle.nan()) : result;
}

inline double quieted(double nan) { return std::bit_cast<double>(toStored(nan) | 1ULL << 51); }

inline double withGpuNan(double result) { return std::isnan(result) ? std::bit_cast<double>(0xfff8ULL << 48) : result; }

template <class... Rest>
double withGpuNan(double result, double first, Rest... rest) {
  const double otherwise = withGpuNan(result, rest...);
  return std::isnan(first) ? quieted(first) : otherwise;
}

inline double flushed(double value, Mode /*mode*/) { return value; }

inline float flushed(float value, Mode mode) {
  const U32 keptIfTiny = has(mode, kFlush) ? kSingle.signBit() : UINT32_MAX;
  return std::bit_cast<float>(toStored(value) & (kSingle.isSubnormal(toStored(value)) ? keptIfTiny : UINT32_MAX));
}

template <class T>
T clamped(T value, Mode mode) {
  const T inUnit = value > 0 ? std::min(value, T{1}) : 0;
  return has(mode, kSaturate) ? inUnit : value;
}

// An operand and a result in the mode's format.
inline double fromSmall(U32 bits, Mode mode) {
  const FloatFormat format = formatOf(mode);
  return format.decode(has(mode, kFlush) && format.isSubnormal(bits) ? bits & format.signBit() : bits);
}

inline U32 toSmall(double value, Mode mode) {
  const FloatFormat format = formatOf(mode);
  if (has(mode, kRelu) && value <= 0) return 0;
  const U32 bits = format.encode(clamped(value, mode), roundOf(mode), has(mode, kFinite));
  return has(mode, kFlush) && format.underflows(value, roundOf(mode)) ? bits & format.signBit() : bits;
}

// Runs a handler with the processor rounding and flushing as the mode says. It tells underflow just as a GPU does.
template <Handler Run>
void withRounding(Warp& warp, const Instruction& instruction, Mask lanes) {
  const U32 control =
      bitsOf(roundOf(Mode{instruction.mode})) % 4 << 13 | (has(Mode{instruction.mode}, kFlush) ? _MM_FLUSH_ZERO_ON : 0);
  if (control == 0) return Run(warp, instruction, lanes);
  const U32 usual = _mm_getcsr();
  _mm_setcsr(usual | control);
  std::atomic_signal_fence(std::memory_order_seq_cst);  // the compiler does not know that arithmetic depends on it
  Run(warp, instruction, lanes);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  _mm_setcsr(usual);
}

template <class Lambda>
void emitRounded(Decoder& decoder, Lambda /*perLane*/, U32 mode) {
  constexpr Handler kRun = Lanewise<Lambda>::run;
  Lanewise<Lambda>::emit(decoder, usesAvx512() ? withRounding<withAvx512<kRun>> : withRounding<kRun>, mode);
}

// A lambda over float or double, with the flags of a Mode around it.
template <class Lambda, class = decltype(&Lambda::operator())>
struct Flagged;

template <class Lambda, class T, class... Inputs>
struct Flagged<Lambda, T (Lambda::*)(Inputs...) const> {
  T operator()(Inputs... inputs, Mode mode) const {
    return clamped(flushed(Lambda{}(flushed(inputs, mode)...), mode), mode);
  }
};

// For f16 and bf16, single or packed. `Lambda` is over doubles, with a Mode first.
template <class Lambda, class = decltype(&Lambda::operator())>
struct InSmallFloats;

template <class Lambda, class... Inputs>
struct InSmallFloats<Lambda, double (Lambda::*)(Mode, Inputs...) const> {
  template <class>
  using Word = U32;

  U32 operator()(Word<Inputs>... words, Mode mode) const {
    const auto each = [mode](auto... bits) { return toSmall(Lambda{}(mode, fromSmall(bits, mode)...), mode); };
    return isHalfPair(static_cast<Type>(bitsOf(mode) >> 24)) ? inHalves(each, words...) : each(words...);
  }
};

template <class Lambda>
void emitSmallFloats(Decoder& decoder, Type type, Lambda /*perValue*/, U32 flags) {
  if (!isHalfSized(type) && !isHalfPair(type)) decoder.unsupported();
  emitLanewise(decoder, InSmallFloats<Lambda>(), modeFor(type) | flags);
}

}  // namespace rewarp::cpu
