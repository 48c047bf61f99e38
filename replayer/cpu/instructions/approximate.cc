// What a GPU looks up in tables that are not published. The engine gives the true value, rounded.
#include "replayer/cpu/instructions/approximate.h"

#include "replayer/cpu/instructions/families.h"
#include "replayer/cpu/instructions/float_modes.h"

namespace rewarp::cpu {
namespace {

struct Reciprocal {
  double operator()(double x) const { return 1 / x; }
};

struct ReciprocalRoot {
  double operator()(double x) const { return 1 / std::sqrt(x); }
};

// Reads and writes only the high word of a double.
template <class Function>
U64 inHighWord(U64 operand) {
  const auto flush = [](U64 bits) { return bits & ((bits >> 52 & 0x7ff) == 0 ? 1ULL << 63 : UINT64_MAX << 32); };
  const double result = Function()(std::bit_cast<double>(flush(operand)));
  return std::isnan(result) ? U64{kSingle.nan()} << 32 : flush(toStored(result));
}

template <class Function>
void emitApproximation(Decoder& decoder, Function /*function*/) {
  decoder.markInexact();
  const Type type = decoder.takeType();
  const U32 flags = takeFloatFlags(decoder, kFlush);
  if (type == Type::F32) {
    const auto single = [](float a) { return withGpuNan(static_cast<float>(Function()(a))); };
    return emitLanewise(decoder, Flagged<std::remove_const_t<decltype(single)>>(), flags);
  }
  if constexpr (std::is_same_v<Function, Reciprocal> || std::is_same_v<Function, ReciprocalRoot>) {
    if (type != Type::F64) decoder.unsupported();
    if (flags == 0) return emitLanewise(decoder, [](double a) { return withGpuNan(Function()(a), a); });
    emitLanewise(decoder, [](double a) { return inHighWord<Function>(toStored(a)); });
  } else {
    emitSmallFloats(decoder, type, [](Mode, double a) { return Function()(a); }, flags);
  }
}

template <auto Function>
void decodeApproximation(Decoder& decoder) {
  if (!decoder.take("approx")) decoder.unsupported();
  emitApproximation(decoder, Function);
}

void emitFastDivision(Decoder& decoder, bool fullRange) {
  if (decoder.takeType() != Type::F32) decoder.unsupported();
  decoder.markInexact();
  const U32 flags = takeFloatFlags(decoder, kFlush);
  auto full = [](float a, float b) { return withGpuNan(a / b); };
  // It multiplies by a reciprocal, which is flushed to zero if it is too small.
  auto fast = [](float a, float b) { return withGpuNan(std::abs(b) > 0x1p126F ? a * std::copysign(0.F, b) : a / b); };
  if (fullRange) return emitLanewise(decoder, Flagged<decltype(full)>(), flags);
  emitLanewise(decoder, Flagged<decltype(fast)>(), flags);
}

}  // namespace

bool emitIfApproximate(Decoder& decoder) {
  const auto kind = decoder.takeOne({"approx", "full"});
  if (!kind) return false;
  if (decoder.opcode() == "div") {
    emitFastDivision(decoder, kind == 1U);
  } else if (decoder.opcode() == "rcp") {
    emitApproximation(decoder, Reciprocal());
  } else {
    emitApproximation(decoder, [](double x) { return std::sqrt(x); });
  }
  return true;
}

void addApproximateInstructions(InstructionTable& table) {
  table.add("rsqrt", decodeApproximation<ReciprocalRoot{}>);
  table.add("sin", decodeApproximation<[](double x) { return std::sin(x); }>);
  table.add("cos", decodeApproximation<[](double x) { return std::cos(x); }>);
  table.add("lg2", decodeApproximation<[](double x) { return std::log2(x); }>);
  table.add("ex2", decodeApproximation<[](double x) { return std::exp2(x); }>);
  table.add("tanh", decodeApproximation<[](double x) { return std::tanh(x); }>);
}

}  // namespace rewarp::cpu
