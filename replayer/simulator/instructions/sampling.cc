#include "replayer/simulator/instructions/sampling.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

namespace rewarp::cpu {
namespace {

using Addressing = Sampler::Addressing;

// For each face of a cube: the axes along which its x and y run, and in which direction. Its own axis is face / 2.
struct Face {
  unsigned axes[2];
  int signs[2];
};
constexpr Face kFaces[kCubeFaces] = {{{2, 1}, {-1, -1}}, {{2, 1}, {1, -1}}, {{0, 2}, {1, 1}},
                                     {{0, 2}, {1, -1}},  {{0, 1}, {1, -1}}, {{0, 1}, {-1, -1}}};

// A NaN and a subnormal count as 0. Beyond the limit, all floats name the same place.
double tamed(float value, double limit) {
  return std::isnan(value) || std::fpclassify(value) == FP_SUBNORMAL ? 0 : std::clamp<double>(value, -limit, limit);
}

int fixedLevel(float level) { return static_cast<int>(tamed(level, 1024) * kWholeWeight); }

int scaled(int weight, int fraction) { return (weight * fraction + kWholeWeight / 2) >> kWeightBits; }

// How many bits of a normalised coordinate's fraction count. Plain lines and planes have steps of their own.
int keptBitsOf(const Texture& texture, const Image::Level& level) {
  const Geometry geometry = texture.image.geometry;
  const std::uint32_t longest = std::ranges::max(std::span(level.size).first(geometry == Geometry::Volume ? 3 : 2));
  if (longest <= 1 << 13) return 21;
  const bool isPlain = geometry <= Geometry::Plane && !texture.sampler.ofMipmap;
  return longest <= 1 << (isPlain ? 16 : 14) ? 22 : 23;
}

// Negative for the border.
std::int64_t wrapped(std::int64_t index, std::int64_t size, Addressing mode) {
  if (index >= 0 && index < size) return index;
  if (mode == Addressing::Border) return -1;
  if (mode == Addressing::Clamp) return index < 0 ? 0 : size - 1;
  const std::int64_t period = mode == Addressing::Wrap ? size : 2 * size;
  const std::int64_t within = (index % period + period) % period;
  return within < size ? within : period - 1 - within;
}

// The later axis wins a tie.
template <class T>
unsigned faceOf(const std::array<T, 3>& direction) {
  unsigned axis = 0;
  for (const unsigned other : {1, 2}) {
    if (std::abs(direction[other]) >= std::abs(direction[axis])) axis = other;
  }
  return 2 * axis + (direction[axis] < 0 ? 1 : 0);
}

// The texel of the next face that lies where `index`, one step over an edge of its own face, would.
std::array<std::int64_t, 3> acrossEdge(const std::array<std::int64_t, 3>& index, std::int64_t side) {
  const unsigned own = index[2] % kCubeFaces;
  std::array<std::int64_t, 3> direction{};  // in halves of a texel, from the centre of the cube
  direction[own / 2] = own % 2 == 0 ? side - 1 : 1 - side;
  for (const unsigned i : {0, 1}) direction[kFaces[own].axes[i]] = kFaces[own].signs[i] * (2 * index[i] + 1 - side);
  const unsigned next = faceOf(direction);
  const auto along = [&](unsigned i) {
    return std::clamp<std::int64_t>((kFaces[next].signs[i] * direction[kFaces[next].axes[i]] + side - 1) / 2, 0,
                                    side - 1);
  };
  return {along(0), along(1), index[2] - own + next};
}

// Only three texels meet at the corner of a cube, so each takes a third of the fourth's weight.
void shareOut(std::array<int, 4>& weights, unsigned corner) {
  const int third = scaled(weights[corner], kWholeWeight / 3);
  weights[corner ^ 1] += third;
  weights[corner ^ 2] += third;
  weights[corner ^ 3] += std::exchange(weights[corner], 0) - 2 * third;
}

// The GPU takes no square root, but weighs the sides by their rank.
double roughLength(std::array<double, 3> sides) {
  for (double& side : sides) side = std::abs(side);
  std::ranges::sort(sides);
  return sides[2] + sides[1] * 11 / 32 + sides[0] / 4;
}

}  // namespace

// A GPU keeps an array of one dimension as a plane of one row, and a plane as its only layer.
bool TextureReader::fits(Geometry geometry) const {
  const auto kindOf = [](Geometry of) {
    if (of == Geometry::Line || of == Geometry::LayeredPlane) return Geometry::Plane;
    return of == Geometry::LayeredCube ? Geometry::Cube : of;
  };
  const auto& size = texture_.image.levels[0].size;
  return kindOf(geometry) == kindOf(texture_.image.geometry) && size[0] != 0 && size[1] != 0;
}

Texel TextureReader::load(const Image::Level& level, std::int64_t x, std::int64_t y, std::int64_t z) const {
  const TexelFormat& format = texture_.image.format;
  return loadTexel(format, reach_(level.startOfRow(y, z) + x * format.bytes(), format.bytes()));
}

Texel TextureReader::fetch(const Lookup& lookup, std::optional<std::uint32_t> level) const {
  const bool ofBuffer = lookup.geometry == Geometry::Line;
  if (!fits(ofBuffer ? Geometry::Buffer : lookup.geometry) || level.value_or(0) >= texture_.image.levels.size())
    return {};
  const Image::Level& chosen = texture_.image.levels[level.value_or(0)];
  std::array<std::int64_t, 3> index{};
  for (unsigned axis = 0; axis < index.size(); ++axis) {
    index[axis] = static_cast<std::int32_t>(lookup.coordinates[axis] + (ofBuffer ? 0 : lookup.offsets[axis]));
    if (axis == 2 && isLayered(lookup.geometry)) index[axis] = lookup.layer;
    index[axis] = wrapped(index[axis], chosen.size[axis], level ? Addressing::Clamp : Addressing::Border);
    if (index[axis] < 0) return {};
  }
  return convertTexel(texture_, load(chosen, index[0], index[1], index[2]));
}

TextureReader::Position TextureReader::positionOf(const Lookup& lookup) const {
  const std::uint32_t slices = texture_.image.levels[0].size[2];
  Position position{std::bit_cast<Vector3>(lookup.coordinates), std::min(lookup.layer, slices - 1), lookup.offsets};
  if (!isCube(lookup.geometry)) return position;

  Vector3 direction = position.coordinates;
  const float longest = std::fmax(std::fmax(std::abs(direction[0]), std::abs(direction[1])), std::abs(direction[2]));
  const auto scale = static_cast<float>(tamed(1 / longest, INFINITY));
  for (float& side : direction) side *= scale;
  const unsigned face = faceOf(direction);
  // Exact, since fewer bits of the fraction count than a float has.
  const auto along = [&](unsigned i) {
    const double side = kFaces[face].signs[i] * tamed(direction[kFaces[face].axes[i]], 1);
    return static_cast<float>((std::floor(side * 0x1p22) * 0x1p-22 + 1) / 2);
  };
  return {{along(0), along(1), 0}, std::min(lookup.layer, slices / kCubeFaces - 1) * kCubeFaces + face, {}};
}

TextureReader::Span TextureReader::spanOf(const Position& position, const Image::Level& level, unsigned axis,
                                          bool filters) const {
  const std::int64_t size = level.size[axis];
  double place = tamed(position.coordinates[axis], 0x1p32);
  if (texture_.sampler.normalizedCoordinates) {
    const int kept = keptBitsOf(texture_, level);
    place = std::ldexp(std::floor(std::ldexp(place, kept)), -kept) * static_cast<double>(size);
  }
  const bool clamps = texture_.sampler.addressing[axis] == Addressing::Clamp && !texture_.sampler.seamless;
  if (!filters) {
    const std::int64_t index = static_cast<std::int64_t>(std::floor(place)) + position.offsets[axis];
    return {texture_.sampler.seamless ? std::min(index, size - 1) : index, 0};
  }
  std::int64_t fixed = static_cast<std::int64_t>(std::floor(place * kWholeWeight + 0.5)) - kWholeWeight / 2 +
                       std::int64_t{position.offsets[axis]} * kWholeWeight;
  const bool isOutside = fixed < 0 || fixed > (size - 1) * kWholeWeight;
  return {fixed >> kWeightBits, clamps && isOutside ? 0 : static_cast<int>(fixed & (kWholeWeight - 1))};
}

Texel TextureReader::texelAt(const Image::Level& level, std::array<std::int64_t, 3> index) const {
  if (texture_.sampler.seamless) {
    const std::int64_t side = level.size[0];
    if (std::min(index[0], index[1]) < 0 || std::max(index[0], index[1]) >= side) index = acrossEdge(index, side);
    return load(level, index[0], index[1], index[2]);
  }
  const unsigned axes = texture_.image.geometry == Geometry::Volume ? 3 : 2;
  for (unsigned axis = 0; axis < axes; ++axis) {
    index[axis] = wrapped(index[axis], level.size[axis], texture_.sampler.addressing[axis]);
    if (index[axis] < 0) return borderOf(texture_);
  }
  return load(level, index[0], index[1], index[2]);
}

std::optional<unsigned> TextureReader::cornerOf(const Image::Level& level, std::int64_t x, std::int64_t y) const {
  const auto isAtEdge = [&](std::int64_t first) { return first < 0 || first + 1 >= level.size[0]; };
  if (!texture_.sampler.seamless || !isAtEdge(x) || !isAtEdge(y)) return std::nullopt;
  return (x < 0 ? 0 : 1) + (y < 0 ? 0 : 2);
}

// Weights have eight bits and add up exactly. Each is split along z, then x, then y.
unsigned TextureReader::addQuads(const Position& position, const Image::Level& level, int weight, Quad* quads) const {
  const Geometry geometry = texture_.image.geometry;
  const bool filters = texture_.sampler.filters;
  const Span x = spanOf(position, level, 0, filters);
  const Span y = geometry == Geometry::LayeredLine ? Span{} : spanOf(position, level, 1, filters);
  const Span z = geometry == Geometry::Volume ? spanOf(position, level, 2, filters) : Span{position.slice, 0};
  const unsigned slices = z.fraction == 0 ? 1 : 2;
  const int ofNearer = scaled(weight, kWholeWeight - z.fraction);
  for (unsigned slice = 0; slice < slices; ++slice) {
    const int ofSlice = slice == 0 ? ofNearer : weight - ofNearer;
    const int right = scaled(ofSlice, x.fraction);
    const int first = scaled(ofSlice - right, kWholeWeight - y.fraction);
    const int last = scaled(right, y.fraction);
    std::array weights = {first, right - last, ofSlice - right - first, last};
    const auto corner = cornerOf(level, x.first, y.first);
    if (corner) shareOut(weights, *corner);
    Quad& quad = quads[slice];
    for (unsigned i = 0; i < weights.size(); ++i) {
      const bool counts = (i % 2 == 0 || x.fraction != 0) && (i / 2 == 0 || y.fraction != 0);
      if (i == corner || (!counts && weights[i] == 0)) continue;
      quad.taps[quad.count++] = {texelAt(level, {x.first + i % 2, y.first + i / 2, z.first + slice}), weights[i]};
    }
  }
  return slices;
}

int TextureReader::clampedLevel(int level) const {
  const Sampler& sampler = texture_.sampler;
  level = std::max(std::min(level, fixedLevel(sampler.mostLevel)), fixedLevel(sampler.leastLevel));
  level = std::clamp<int>(level, 0, static_cast<int>(texture_.image.levels.size() - 1) * kWholeWeight);
  return sampler.blendsLevels ? level : (level + kWholeWeight / 2) & -kWholeWeight;
}

Texel TextureReader::sample(const Lookup& lookup, int level) const {
  if (!fits(lookup.geometry)) return {};
  const Position position = positionOf(lookup);
  level = clampedLevel(level);
  const Image::Level* finer = &texture_.image.levels[level >> kWeightBits];
  const int ofCoarser = level % kWholeWeight;
  std::array<Quad, 4> quads;
  unsigned count = addQuads(position, finer[0], kWholeWeight - ofCoarser, quads.data());
  if (ofCoarser != 0) count += addQuads(position, finer[1], ofCoarser, &quads[count]);
  if (!texture_.sampler.filters && !texture_.sampler.blendsLevels)
    return convertTexel(texture_, quads[0].taps[0].texel);
  return filterTexels(texture_, std::span(quads).first(count));
}

Texel TextureReader::gather(const Lookup& lookup, unsigned channel) const {
  if (!fits(lookup.geometry)) return {};
  const Position position = positionOf(lookup);
  const Image::Level& level = texture_.image.levels[0];
  const std::int64_t x = spanOf(position, level, 0, true).first;
  const std::int64_t y = spanOf(position, level, 1, true).first;
  // Each passes through the filter, which rounds it and flushes it.
  const auto at = [&](unsigned place) {
    std::array<int, 4> weights{};
    weights[place] = kWholeWeight;
    if (place == cornerOf(level, x, y)) shareOut(weights, place);
    Quad quad;
    for (unsigned i = 0; i < weights.size(); ++i) {
      if (weights[i] != 0)
        quad.taps[quad.count++] = {texelAt(level, {x + i % 2, y + i / 2, position.slice}), weights[i]};
    }
    return filterTexels(texture_, {&quad, 1})[channel];
  };
  return {at(2), at(3), at(1), at(0)};
}

int TextureReader::biasedLevel(float level) const { return fixedLevel(level) + fixedLevel(texture_.sampler.levelBias); }

// The longest of the two gradients and of their two diagonals, in texels, decides.
int TextureReader::levelOfGradients(const Vector3& alongX, const Vector3& alongY) const {
  const auto lengthOf = [&](int timesX, int timesY) {
    std::array<double, 3> sides{};
    for (unsigned axis = 0; axis < sides.size(); ++axis) {
      sides[axis] = (timesX * tamed(alongX[axis], 0x1p32) + timesY * tamed(alongY[axis], 0x1p32)) *
                    texture_.image.levels[0].size[axis];
    }
    return roughLength(sides);
  };
  const double length =
      std::max({lengthOf(1, 0), lengthOf(0, 1), lengthOf(1, 1) * 11 / 16, lengthOf(1, -1) * 11 / 16, 0x1p-64});
  // The logarithm comes from a table of the leading eight bits, whose entries lie far from a tie.
  const int exponent = std::ilogb(length);
  const double leading = std::floor(std::ldexp(length, kWeightBits - exponent)) / kWholeWeight;
  const long fraction = leading == 1 ? 0 : std::lround(std::log2(leading + 0.5 / kWholeWeight) * kWholeWeight);
  return exponent * kWholeWeight + static_cast<int>(fraction) + fixedLevel(texture_.sampler.levelBias);
}

}  // namespace rewarp::cpu
