// The arithmetic of a texture unit: from stored channels to what a kernel gets, and back. Its roundings were measured
// on Hopper, and tests/differential holds them against a recording.
#pragma once

#include <span>

#include "replayer/simulator/machine/images.h"

namespace rewarp::cpu {

// Channels as they are stored, signed ones extended to a word. Those that the format lacks are 0.
using Texel = std::array<std::uint32_t, 4>;

constexpr int kWeightBits = 8;
constexpr int kWholeWeight = 1 << kWeightBits;

// The texels that one step of filtering weighs: up to two by two, of one slice of one level.
struct Quad {
  struct Tap {
    Texel texel{};
    int weight = 0;  // a texel whose weight was rounded to 0 still passes on a NaN or an infinity
  };

  std::array<Tap, 4> taps;
  unsigned count = 0;
};

Texel loadTexel(const TexelFormat& format, const std::uint8_t* bytes);
// A float that a kernel or a sampler gives, as a channel holds it. The format's kind is Float, Unorm or Snorm.
std::uint32_t channelFromFloat(const TexelFormat& format, std::uint32_t bits);
Texel borderOf(const Texture& texture);

// The words that a kernel gets: for one texel, and for a weighted sum of them.
Texel convertTexel(const Texture& texture, const Texel& texel);
Texel filterTexels(const Texture& texture, std::span<const Quad> quads);

// For the forms of `tex` that give f16.
std::uint32_t resultAsHalf(std::uint32_t bits);

}  // namespace rewarp::cpu
