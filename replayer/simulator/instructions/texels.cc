#include "replayer/simulator/instructions/texels.h"

#include "replayer/simulator/instructions/small_floats.h"

namespace rewarp::cpu {
namespace {

using Kind = TexelFormat::Kind;

constexpr int kHalfToSingle = kSingle.fractionBits - kHalf.fractionBits;

std::uint32_t bitsOfFloat(float value) { return std::bit_cast<std::uint32_t>(value); }

// A NaN keeps its payload.
std::uint32_t widenHalf(std::uint32_t bits) {
  if ((bits & kHalf.nan()) <= kHalf.largest()) return bitsOfFloat(static_cast<float>(kHalf.decode(bits)));
  return (bits & kHalf.signBit()) << 16 | (kSingle.largest() + 1) | (bits & kHalf.nan()) << kHalfToSingle;
}

std::uint32_t truncateToHalf(std::uint32_t bits) {
  const float value = std::bit_cast<float>(bits);
  if (!std::isnan(value)) return kHalf.encode(value, Round::Zero);
  const std::uint32_t payload = bits >> kHalfToSingle & ((1U << kHalf.fractionBits) - 1);
  return (bits >> 16 & kHalf.signBit()) | (kHalf.largest() + 1) | std::max(payload, 1U);
}

int valueBitsOf(const TexelFormat& format) { return 8 * format.channelBytes - (format.kind == Kind::Snorm ? 1 : 0); }

std::uint32_t normalize(std::int64_t value, int bits) {
  return bitsOfFloat(std::max(static_cast<float>(value) / static_cast<float>((1 << bits) - 1), -1.0F));
}

// The GPU's table for sRGB has eight bits for each code, and an exponent for each eight codes.
struct SrgbEntry {
  int significand = 0;
  int exponent = 0;  // of its last place
};

const std::array<SrgbEntry, 256>& srgbTable() {
  static const auto table = [] {
    const auto linearOf = [](unsigned code) {
      const double encoded = code / 255.0;
      return encoded <= 0.04045 ? encoded / 12.92 : std::pow((encoded + 0.055) / 1.055, 2.4);
    };
    std::array<SrgbEntry, 256> entries{};
    for (unsigned code = 0; code < entries.size(); ++code) {
      const int exponent = std::max(std::ilogb(linearOf(code | 7)), -7) - 7;
      entries[code] = {static_cast<int>(std::lround(std::ldexp(linearOf(code), -exponent))), exponent};
    }
    return entries;
  }();
  return table;
}

// A quad's texels are cut off at its largest exponent, and the total is rounded to an f16.
std::uint32_t filterSrgb(std::span<const Quad> quads, unsigned channel) {
  double total = 0;
  for (const Quad& quad : quads) {
    const auto taps = std::span(quad.taps).first(quad.count);
    int exponent = srgbTable()[0].exponent;
    for (const Quad::Tap& tap : taps) {
      if (tap.weight != 0) exponent = std::max(exponent, srgbTable()[tap.texel[channel]].exponent);
    }
    for (const Quad::Tap& tap : taps) {
      const SrgbEntry& entry = srgbTable()[tap.texel[channel]];
      total += std::ldexp((entry.significand >> std::max(exponent - entry.exponent, 0)) * tap.weight,
                          exponent - kWeightBits);
    }
  }
  return widenHalf(kHalf.encode(total, Round::Away));
}

// The last channel of two or four is alpha, which is linear.
bool isSrgb(const Texture& texture, unsigned channel) {
  return texture.sampler.srgb && (channel == 0 || channel + 1 < texture.image.format.channels);
}

std::uint32_t srgbFromFloat(std::uint32_t bits) {
  const double value = std::bit_cast<float>(bits);
  const double linear = value > 0 ? std::min(value, 1.0) : 0;
  return std::lround(255 * (linear <= 0.0031308 ? 12.92 * linear : 1.055 * std::pow(linear, 1 / 2.4) - 0.055));
}

// The sum has eight bits of fraction. One that is read as a float is rounded to a normalised integer of 16 bits.
std::uint32_t filterIntegers(const TexelFormat& format, std::span<const Quad> quads, unsigned channel) {
  std::int64_t sum = 0;
  for (const Quad& quad : quads) {
    for (const Quad::Tap& tap : std::span(quad.taps).first(quad.count)) {
      const std::int64_t stored = tap.texel[channel];
      sum += (format.kind == Kind::Unsigned ? stored : static_cast<std::int32_t>(stored)) * tap.weight;
    }
  }
  if (format.kind < Kind::Float) return (sum + (format.channelBytes < 4 ? kWholeWeight / 2 : 0)) >> kWeightBits;
  const int bits = format.kind == Kind::Snorm ? 15 : 16;
  if (format.channelBytes == 2) return normalize((sum + kWholeWeight / 2) >> kWeightBits, bits);
  if (format.kind == Kind::Unorm) return normalize(sum + ((sum + kWholeWeight / 2) >> kWeightBits), bits);
  return normalize(sum + (((sum >> 4) + (sum >> 12) + 4) >> 3), bits);
}

// Floats are filtered as integers. The texels of a quad are aligned to its largest exponent, with four more bits, and
// cut off. Each quad's sum is added to a total whose exponent moves in steps of four, and that is rounded at last
// to the texels' own format, with ties away from zero. Single precision is flushed to zero, on both sides.
class FloatFilter {
 public:
  explicit FloatFilter(const FloatFormat& format) : format_(format) {}

  void add(std::span<const Quad::Tap> taps, unsigned channel) {
    Sum sum;
    for (const Quad::Tap& tap : taps) {
      const std::uint32_t bits = tap.texel[channel];
      allMinusZero_ = allMinusZero_ && (bits & format_.signBit()) != 0 && significandOf(bits) == 0;
      if (!isFinite(bits)) unbounded_ += format_.decode(bits);
      if (tap.weight != 0) sum.exponent = std::max(sum.exponent, exponentOf(bits));
    }
    for (const Quad::Tap& tap : taps) {
      const std::uint32_t bits = tap.texel[channel];
      const int shift = std::clamp(sum.exponent - exponentOf(bits), 0, 63);
      const std::int64_t product = (significandOf(bits) << kGuardBits >> shift) * tap.weight;
      sum.value += (bits & format_.signBit()) != 0 ? -product : product;
    }
    const int exponent = std::max(total_.exponent, sum.exponent | kStepBits);
    total_ = {(total_.value >> std::min(exponent - total_.exponent, 63)) +
                  (sum.value * (1 << kStepBits) >> std::min(exponent - sum.exponent, 63)),
              exponent};
  }

  std::uint32_t result() const {
    if (!std::isfinite(unbounded_)) return format_.encode(unbounded_);
    if (total_.value == 0) return allMinusZero_ ? format_.signBit() : 0;
    const double value = std::ldexp(
        total_.value, total_.exponent - format_.bias() - format_.fractionBits - kGuardBits - kStepBits - kWeightBits);
    const std::uint32_t bits = format_.encode(value, Round::Away);
    return flushes() && format_.underflows(value, Round::Away) ? bits & format_.signBit() : bits;
  }

 private:
  static constexpr int kGuardBits = 4;
  static constexpr int kStepBits = 3;

  struct Sum {
    std::int64_t value = 0;
    int exponent = 1;
  };

  bool flushes() const { return format_.fractionBits == kSingle.fractionBits; }
  bool isFinite(std::uint32_t bits) const { return (bits & format_.nan()) <= format_.largest(); }
  int exponentOf(std::uint32_t bits) const {
    return std::max(static_cast<int>((bits & format_.nan()) >> format_.fractionBits), 1);
  }
  std::int64_t significandOf(std::uint32_t bits) const {
    const std::int64_t fraction = bits & ((1U << format_.fractionBits) - 1);
    if (format_.isSubnormal(bits)) return flushes() ? 0 : fraction;
    return fraction | 1 << format_.fractionBits;
  }

  FloatFormat format_;
  Sum total_;
  double unbounded_ = 0;  // the sum of all infinities and NaNs
  bool allMinusZero_ = true;
};

std::uint32_t filterFloats(const TexelFormat& format, std::span<const Quad> quads, unsigned channel) {
  const bool isSingle = format.channelBytes == 4;
  FloatFilter filter(isSingle ? kSingle : kHalf);
  for (const Quad& quad : quads) filter.add(std::span(quad.taps).first(quad.count), channel);
  return isSingle ? filter.result() : widenHalf(filter.result());
}

}  // namespace

Texel loadTexel(const TexelFormat& format, const std::uint8_t* bytes) {
  const bool isSigned = format.kind == Kind::Signed || format.kind == Kind::Snorm;
  const std::uint32_t sign = std::uint32_t{isSigned} << (8 * format.channelBytes - 1);
  Texel texel{};
  for (unsigned channel = 0; channel < format.channels; ++channel, bytes += format.channelBytes) {
    const std::uint32_t bits = format.channelBytes == 4   ? loadUnaligned<std::uint32_t>(bytes)
                               : format.channelBytes == 2 ? loadUnaligned<std::uint16_t>(bytes)
                                                          : *bytes;
    texel[channel] = (bits ^ sign) - sign;
  }
  return texel;
}

std::uint32_t channelFromFloat(const TexelFormat& format, std::uint32_t bits) {
  if (format.kind == Kind::Float) return format.channelBytes == 4 ? bits : truncateToHalf(bits);
  const double value = std::bit_cast<float>(bits);
  if (std::isnan(value) || (value < 0 && format.kind == Kind::Unorm)) return 0;
  // The GPU cuts the value off at four more bits, and then scales and rounds it as an integer.
  const int size = valueBitsOf(format);
  const auto fixed = static_cast<std::uint32_t>(std::ldexp(std::min(std::abs(value), 1.0), size + 4));
  const std::uint32_t magnitude = (fixed - (fixed >> size) + 7) >> 4;
  return value < 0 ? -magnitude : magnitude;
}

Texel borderOf(const Texture& texture) {
  const TexelFormat& format = texture.image.format;
  Texel texel{};
  for (unsigned channel = 0; channel < format.channels; ++channel) {
    const std::uint32_t bits = texture.sampler.border[channel];
    if (format.kind < Kind::Float) {
      texel[channel] = loadTexel({format.kind, format.channelBytes, 1}, bytesOf(bits).data())[0];
    } else {
      texel[channel] = isSrgb(texture, channel) ? srgbFromFloat(bits) : channelFromFloat(format, bits);
    }
  }
  return texel;
}

Texel convertTexel(const Texture& texture, const Texel& texel) {
  const TexelFormat& format = texture.image.format;
  if (format.kind < Kind::Float || format.channelBytes == 4) return texel;
  Texel words{};
  for (unsigned channel = 0; channel < format.channels; ++channel) {
    const std::uint32_t stored = texel[channel];
    if (isSrgb(texture, channel)) {
      words[channel] =
          bitsOfFloat(std::ldexp(static_cast<float>(srgbTable()[stored].significand), srgbTable()[stored].exponent));
    } else {
      words[channel] = format.kind == Kind::Float ? widenHalf(stored)
                                                  : normalize(static_cast<std::int32_t>(stored), valueBitsOf(format));
    }
  }
  return words;
}

Texel filterTexels(const Texture& texture, std::span<const Quad> quads) {
  const TexelFormat& format = texture.image.format;
  Texel words{};
  for (unsigned channel = 0; channel < format.channels; ++channel) {
    words[channel] = isSrgb(texture, channel)     ? filterSrgb(quads, channel)
                     : format.kind == Kind::Float ? filterFloats(format, quads, channel)
                                                  : filterIntegers(format, quads, channel);
  }
  return words;
}

std::uint32_t resultAsHalf(std::uint32_t bits) { return kHalf.encode(std::bit_cast<float>(bits)); }

}  // namespace rewarp::cpu
