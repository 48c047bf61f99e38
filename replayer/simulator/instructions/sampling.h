// From a texture's coordinates to its texels and their weights, with the roundings that were measured on Hopper.
#pragma once

#include <kj/function.h>

#include <optional>

#include "replayer/simulator/instructions/texels.h"

namespace rewarp::cpu {

using Vector3 = std::array<float, 3>;

// What one thread asks of a texture. Axes that its geometry lacks are 0.
struct Lookup {
  Geometry geometry{};
  std::uint32_t layer = 0;
  std::array<std::uint32_t, 3> coordinates{};  // integers, or the bits of floats
  std::array<std::int32_t, 3> offsets{};       // in texels
};

// Reads one texture. A lookup of another geometry than the texture's gives zeros, as on a GPU.
class TextureReader {
 public:
  // Gives the bytes at an address, or throws.
  using Reach = kj::FunctionParam<const std::uint8_t*(std::uint64_t address, std::uint32_t size)>;

  TextureReader(const Texture& texture, Reach& reach) : texture_(texture), reach_(reach) {}

  // With integer coordinates, which the sampler does not apply to. What lies outside is 0, but with a `level` it is
  // the nearest texel.
  Texel fetch(const Lookup& lookup, std::optional<std::uint32_t> level) const;
  // With floats. `level` is what one of the functions below gave, or 0.
  Texel sample(const Lookup& lookup, int level) const;
  // One channel of each of the four texels that filtering would weigh.
  Texel gather(const Lookup& lookup, unsigned channel) const;

  // Levels have eight bits of fraction.
  int biasedLevel(float level) const;
  int levelOfGradients(const Vector3& alongX, const Vector3& alongY) const;

 private:
  // In the image: coordinates within a face or a layer, or within the volume.
  struct Position {
    Vector3 coordinates{};
    std::uint32_t slice = 0;
    std::array<std::int32_t, 3> offsets{};
  };
  // Along one axis: the texel before a coordinate, not yet wrapped, and the weight of the next.
  struct Span {
    std::int64_t first = 0;
    int fraction = 0;
  };

  bool fits(Geometry geometry) const;
  Position positionOf(const Lookup& lookup) const;
  int clampedLevel(int level) const;
  Span spanOf(const Position& position, const Image::Level& level, unsigned axis, bool filters) const;
  Texel load(const Image::Level& level, std::int64_t x, std::int64_t y, std::int64_t z) const;
  Texel texelAt(const Image::Level& level, std::array<std::int64_t, 3> index) const;
  // Which of two by two texels lies beyond the corner of a seamless cube.
  std::optional<unsigned> cornerOf(const Image::Level& level, std::int64_t x, std::int64_t y) const;
  // Returns how many it made.
  unsigned addQuads(const Position& position, const Image::Level& level, int weight, Quad* quads) const;

  const Texture& texture_;
  Reach& reach_;
};

}  // namespace rewarp::cpu
