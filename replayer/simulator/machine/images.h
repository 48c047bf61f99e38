// CUDA arrays, and the texture and surface objects through which kernels reach them.
#pragma once

#include <map>

#include "format/model/region.h"
#include "replayer/simulator/machine/memory.h"

namespace rewarp::cpu {

struct TexelFormat {
  // The last two are integers that a texture reads as floats from 0, or from -1, to 1.
  enum class Kind : std::uint8_t { Unsigned, Signed, Float, Unorm, Snorm };

  Kind kind{};
  std::uint8_t channelBytes = 0;
  std::uint8_t channels = 0;

  std::uint32_t bytes() const { return channelBytes * channels; }
};

// All but the last are in the order of PTX's names: 1d, 2d, 3d, a1d, a2d, cube and acube.
enum class Geometry : std::uint8_t { Line, Plane, Volume, LayeredLine, LayeredPlane, Cube, LayeredCube, Buffer };

constexpr unsigned kCubeFaces = 6;

constexpr bool isCube(Geometry geometry) { return geometry == Geometry::Cube || geometry == Geometry::LayeredCube; }

constexpr bool isLayered(Geometry geometry) {
  return geometry == Geometry::LayeredLine || geometry == Geometry::LayeredPlane || geometry == Geometry::LayeredCube;
}

// Texels in global memory.
struct Image {
  struct Level {
    std::uint64_t address = 0;
    std::uint64_t pitch = 0;
    std::array<std::uint32_t, 3> size{};  // layers and faces count as depth

    std::uint64_t startOfRow(std::uint64_t y, std::uint64_t z) const { return address + (z * size[1] + y) * pitch; }
  };

  Geometry geometry{};
  TexelFormat format;
  std::vector<Level> levels;  // never empty
};

// How a texture is read.
struct Sampler {
  enum class Addressing : std::uint8_t { Wrap, Clamp, Mirror, Border };  // in the driver's order

  std::array<Addressing, 3> addressing{};
  bool normalizedCoordinates = false;
  bool ofMipmap = false;
  bool filters = false;
  bool blendsLevels = false;
  bool seamless = false;
  bool srgb = false;
  bool anisotropic = false;
  float levelBias = 0;
  float leastLevel = 0;
  float mostLevel = 0;
  std::array<std::uint32_t, 4> border{};  // the bits of floats
};

struct Texture {
  Image image;
  Sampler sampler;
};

// An array is ordinary memory here: packed rows, at addresses of the device's own. So copies, bounds, footprints, the
// race detector and the hang prover need to know nothing of it, and a use after its end is a fault like any other.
class Images {
 public:
  explicit Images(Memory& memory) : memory_(memory) {}

  // Throws Status::CannotRun for a texture that the engine cannot read.
  static void requireReadable(schema::Texture::Reader texture);

  // Creates and destroys arrays and objects. Ignores other operations.
  void apply(Operation::Reader op);

  // Throws Status::BadFile unless it lies within the array.
  Region regionOf(schema::Place::Reader place, schema::Extent::Reader extent) const;
  Region wholeOf(std::uint32_t array) const;
  // Null if there is none.
  const Texture* findTexture(std::uint64_t handle) const;
  const Image* findSurface(std::uint64_t handle) const;

 private:
  struct Array {
    Image image;
    std::uint32_t mipmap = 0;  // not 0: it only names a level of that
  };
  struct Object {
    std::uint32_t id = 0;
    std::uint64_t endedContexts = 0;  // when it was made
    Texture texture;
  };
  using Handle = std::pair<std::uint64_t, bool>;  // and whether it is a surface's

  void createArray(schema::Array::Reader described);
  void destroyArray(std::uint32_t id);
  void createObject(schema::Texture::Reader described);
  std::uint64_t allocate(std::uint64_t size);

  Memory& memory_;
  std::map<std::uint32_t, Array> arrays_;
  std::map<Handle, Object> objects_;
  std::unordered_map<std::uint32_t, Handle> handles_;  // by id
  RangeMap<bool> taken_;
  std::uint64_t nextAddress_ = kArrayArea;
  std::uint64_t endedContexts_ = 0;
};

}  // namespace rewarp::cpu
