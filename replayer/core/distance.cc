#include "replayer/core/distance.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "format/model/thresholds.h"

namespace rewarp {
namespace {

using thresholds::FloatType;

// Not a number unless the value is normal or zero: small integers read as subnormals.
double decode(const FloatType& type, const std::uint8_t* from) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, from, type.bytes);
  const int exponentBits = static_cast<int>(type.bytes) * 8 - 1 - type.mantissaBits;
  const std::uint64_t mantissa = bits & ((std::uint64_t{1} << type.mantissaBits) - 1);
  const int top = (1 << exponentBits) - 1;
  const int exponent = static_cast<int>(bits >> type.mantissaBits) & top;
  if (exponent == 0 && mantissa == 0) return 0;
  if (exponent == 0 || exponent == top) return NAN;
  // Put together as a double, since ldexp would take most of the time of a run that drifts.
  const std::uint64_t sign = bits >> (type.bytes * 8 - 1);
  const std::uint64_t biased = exponent - top / 2 + 1023;
  return std::bit_cast<double>(sign << 63 | biased << 52 | mantissa << (52 - type.mantissaBits));
}

double decodeSubnormalAsZero(const FloatType& type, const std::uint8_t* from) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, from, type.bytes);
  const std::uint64_t sign = std::uint64_t{1} << (type.bytes * 8 - 1);
  return (bits & ~sign) >> type.mantissaBits == 0 ? 0 : decode(type, from);
}

bool areCloseSubnormals(const FloatType& type, const std::uint8_t* first, const std::uint8_t* second) {
  std::uint64_t a = 0;
  std::uint64_t b = 0;
  std::memcpy(&a, first, type.bytes);
  std::memcpy(&b, second, type.bytes);
  const std::uint64_t sign = std::uint64_t{1} << (type.bytes * 8 - 1);
  return std::max(a, b) - std::min(a, b) <= 2 && (std::min(a, b) & ~sign) >> type.mantissaBits == 0;
}

// By the largest error over the largest value that changed, since a sum that nearly cancels is all error.
Difference::Size sizeAs(const FloatType& type, ByteView recorded, ByteView replayed) {
  using Size = Difference::Size;
  if (recorded.size() % type.bytes != 0) return Size::Large;
  double largestError = 0;
  double largestValue = 0;
  std::uint64_t normals = 0;
  std::uint64_t subnormals = 0;
  for (std::size_t at = 0; at < recorded.size(); at += type.bytes) {
    if (std::memcmp(&recorded[at], &replayed[at], type.bytes) == 0) continue;
    const double value = decode(type, &recorded[at]);
    const double error = std::abs(value - decode(type, &replayed[at]));
    if (std::isnan(error)) {
      if (!areCloseSubnormals(type, &recorded[at], &replayed[at])) return Size::Large;
      ++subnormals;
      continue;
    }
    ++normals;
    largestError = std::max(largestError, error);
    largestValue = std::max(largestValue, std::abs(value));
  }
  const double distance = largestError == 0 ? 0 : largestError / largestValue;
  if (distance >= type.small || subnormals * thresholds::kNormalsPerSubnormal > normals) return Size::Large;
  return subnormals > 0 ? Size::Subnormal : distance < type.lastDigits ? Size::LastDigits : Size::Small;
}

// A NaN in the upper half of a word is one of single precision too. Lower halves count only if there is no other.
bool addsNans(ByteView recorded, ByteView replayed) {
  const auto isHalfNan = [](ByteView bytes) { return (loadUnaligned<std::uint16_t>(bytes.data()) & 0x7FFF) > 0x7C00; };
  if (recorded.size() == 2) return isHalfNan(replayed) && !isHalfNan(recorded);
  for (std::size_t at = 0; at + sizeof(float) <= recorded.size(); at += sizeof(float)) {
    if (std::isnan(loadUnaligned<float>(&replayed[at])) && !std::isnan(loadUnaligned<float>(&recorded[at])))
      return true;
  }
  return false;
}

bool becameOneByte(ByteView recorded, ByteView replayed, std::size_t first) {
  for (std::size_t at = first; at < recorded.size(); ++at) {
    if (replayed[at] != recorded[at] && replayed[at] != replayed[first]) return false;
  }
  return true;
}

}  // namespace

std::optional<Difference> measureDifference(ByteView recorded, ByteView replayed) {
  const std::size_t common = std::min(recorded.size(), replayed.size());
  const std::size_t first = std::ranges::mismatch(recorded, replayed).in1 - recorded.begin();
  if (first == common) return std::nullopt;
  Difference difference{first, Difference::Size::Large, addsNans(recorded.first(common), replayed),
                        becameOneByte(recorded.first(common), replayed, first)};
  for (const FloatType& type : thresholds::kFloatTypes) {
    if (difference.size <= (type.lastDigits > 0 ? Difference::Size::LastDigits : Difference::Size::Small)) continue;
    difference.size = std::min(difference.size, sizeAs(type, recorded.first(common), replayed.first(common)));
  }
  return difference;
}

bool mayBeRounding(ByteView first, ByteView second) {
  return std::ranges::any_of(thresholds::kFloatTypes, [&](const FloatType& type) {
    double largestError = 0;
    double largestValue = 0;
    for (std::size_t at = 0; at + type.bytes <= std::min(first.size(), second.size()); at += type.bytes) {
      if (std::memcmp(&first[at], &second[at], type.bytes) == 0) continue;
      const double value = decodeSubnormalAsZero(type, &first[at]);
      const double error = std::abs(value - decodeSubnormalAsZero(type, &second[at]));
      if (std::isnan(error)) return false;
      largestError = std::max(largestError, error);
      largestValue = std::max(largestValue, std::abs(value));
    }
    return largestError < type.small * largestValue || std::ranges::equal(first, second);
  });
}

}  // namespace rewarp
