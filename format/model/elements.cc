#include "format/model/elements.h"

#include <array>
#include <cmath>

namespace rewarp {
namespace {

template <class Number>
double decodeNative(const std::uint8_t* from) {
  return static_cast<double>(loadUnaligned<Number>(from));
}

template <class Bits, int kExponentBits, bool kHasInfinity = true>
double decodeNarrow(const std::uint8_t* from) {
  constexpr int kFractionBits = sizeof(Bits) * 8 - 1 - kExponentBits;
  constexpr int kTopExponent = (1 << kExponentBits) - 1;
  constexpr int kTopFraction = (1 << kFractionBits) - 1;
  const int bits = loadUnaligned<Bits>(from);
  const int exponent = bits >> kFractionBits & kTopExponent;
  const int fraction = bits & kTopFraction;
  const double sign = bits >> (kExponentBits + kFractionBits) != 0 ? -1 : 1;
  if (exponent == kTopExponent && kHasInfinity) return fraction == 0 ? sign * INFINITY : NAN;
  if (exponent == kTopExponent && fraction == kTopFraction) return NAN;
  const int significand = exponent == 0 ? fraction : fraction + kTopFraction + 1;
  return sign * std::ldexp(significand, std::max(exponent, 1) - kTopExponent / 2 - kFractionBits);
}

struct ElementTraits {
  const char* name;
  std::uint32_t size;
  double (*decode)(const std::uint8_t*);
};

// In the order of the enum.
constexpr auto kElementTraits = std::to_array<ElementTraits>({
    {"", 1, decodeNative<std::uint8_t>},
    {"bool", 1, decodeNative<std::uint8_t>},
    {"i8", 1, decodeNative<std::int8_t>},
    {"u8", 1, decodeNative<std::uint8_t>},
    {"i16", 2, decodeNative<std::int16_t>},
    {"u16", 2, decodeNative<std::uint16_t>},
    {"i32", 4, decodeNative<std::int32_t>},
    {"u32", 4, decodeNative<std::uint32_t>},
    {"i64", 8, decodeNative<std::int64_t>},
    {"u64", 8, decodeNative<std::uint64_t>},
    {"e4m3", 1, decodeNarrow<std::uint8_t, 4, false>},
    {"e5m2", 1, decodeNarrow<std::uint8_t, 5>},
    {"f16", 2, decodeNarrow<std::uint16_t, 5>},
    {"bf16", 2, decodeNarrow<std::uint16_t, 8>},
    {"f32", 4, decodeNative<float>},
    {"f64", 8, decodeNative<double>},
    {"complex32", 4, decodeNarrow<std::uint16_t, 5>},
    {"complex64", 8, decodeNative<float>},
    {"complex128", 16, decodeNative<double>},
});

// A newer rewarp may have written a type that this one lacks.
const ElementTraits& elementTraitsOf(ElementType type) {
  const auto number = static_cast<std::size_t>(type);
  return kElementTraits.at(number < kElementTraits.size() ? number : 0);
}

}  // namespace

std::string nameOf(ElementType type) { return elementTraitsOf(type).name; }

std::uint32_t sizeOf(ElementType type) { return elementTraitsOf(type).size; }

ElementType partOf(ElementType type) {
  if (type == ElementType::COMPLEX32) return ElementType::FLOAT16;
  if (type == ElementType::COMPLEX64) return ElementType::FLOAT32;
  return type == ElementType::COMPLEX128 ? ElementType::FLOAT64 : type;
}

bool isFloating(ElementType type) { return type >= ElementType::FLOAT8E4M3 && type <= ElementType::COMPLEX128; }

double valueOf(ElementType type, const std::uint8_t* from) { return elementTraitsOf(type).decode(from); }

}  // namespace rewarp
