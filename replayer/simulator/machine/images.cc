#include "replayer/simulator/machine/images.h"

#include <cuda.h>

#include <bit>

#include "format/base/error.h"
#include "format/base/words.h"

namespace rewarp::cpu {
namespace {

using Kind = TexelFormat::Kind;

constexpr std::uint32_t kLongestSide = 1 << 20;  // far more than any GPU allows
constexpr std::uint64_t kArrayAlignment = 4 * kKiB;

template <class Description>
Description descriptionIn(capnp::Data::Reader bytes) {
  Description description{};
  std::copy_n(bytes.begin(), std::min(bytes.size(), sizeof description), reinterpret_cast<std::uint8_t*>(&description));
  return description;
}

// A trace may hold any number where the driver has an enum.
template <class Enum>
std::uint32_t numberOf(const Enum& field) {
  return loadUnaligned<std::uint32_t>(reinterpret_cast<const std::uint8_t*>(&field));
}

TexelFormat texelFormatOf(std::uint32_t format, std::uint32_t channels) {
  if (channels != 1 && channels != 2 && channels != 4)
    fail(Status::BadFile, "the trace has texels of {}", counted(channels, "channel"));
  const auto with = [&](Kind kind, unsigned bytes) {
    return TexelFormat{kind, static_cast<std::uint8_t>(bytes), static_cast<std::uint8_t>(channels)};
  };
  switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8 ... CU_AD_FORMAT_UNSIGNED_INT32:
      return with(Kind::Unsigned, 1 << (format - CU_AD_FORMAT_UNSIGNED_INT8));
    case CU_AD_FORMAT_SIGNED_INT8 ... CU_AD_FORMAT_SIGNED_INT32:
      return with(Kind::Signed, 1 << (format - CU_AD_FORMAT_SIGNED_INT8));
    case CU_AD_FORMAT_HALF:
      return with(Kind::Float, 2);
    case CU_AD_FORMAT_FLOAT:
      return with(Kind::Float, 4);
    case CU_AD_FORMAT_UNORM_INT8X1 ... CU_AD_FORMAT_UNORM_INT16X4:
      return with(Kind::Unorm, format < CU_AD_FORMAT_UNORM_INT16X1 ? 1 : 2);
    case CU_AD_FORMAT_SNORM_INT8X1 ... CU_AD_FORMAT_SNORM_INT16X4:
      return with(Kind::Snorm, format < CU_AD_FORMAT_SNORM_INT16X1 ? 1 : 2);
    default:
      fail(Status::CannotRun, "the CPU engine has no texels of format {:#x}. Use --engine gpu", format);
  }
}

Geometry geometryOf(schema::Array::Reader array) {
  const bool layered = (array.getFlags() & CUDA_ARRAY3D_LAYERED) != 0;
  if ((array.getFlags() & CUDA_ARRAY3D_CUBEMAP) != 0) return layered ? Geometry::LayeredCube : Geometry::Cube;
  if (array.getSize().getY() == 0) return layered ? Geometry::LayeredLine : Geometry::Line;
  if (layered) return Geometry::LayeredPlane;
  return array.getSize().getZ() == 0 ? Geometry::Plane : Geometry::Volume;
}

// With addresses that count from 0.
Image imageOf(schema::Array::Reader array) {
  Image image{geometryOf(array), texelFormatOf(array.getFormat(), array.getChannels()), {}};
  std::array size = {array.getSize().getX(), std::max(array.getSize().getY(), 1U),
                     std::max(array.getSize().getZ(), 1U)};
  const bool isOddCube = isCube(image.geometry) && (size[0] != size[1] || size[2] % kCubeFaces != 0);
  if (size[0] == 0 || std::ranges::max(size) >= kLongestSide || isOddCube)
    fail(Status::BadFile, "the trace has an impossible array, of {} by {} by {}", size[0], size[1], size[2]);
  if (std::uint64_t{size[0]} * size[1] * size[2] > kAreaBytes / 4 / image.format.bytes())
    fail(Status::CannotRun, "this machine has no room for an array of {} by {} by {}", size[0], size[1], size[2]);
  const std::span shrinking = std::span(size).first(image.geometry == Geometry::Volume ? 3 : 2);
  const auto levels = std::clamp<std::uint32_t>(array.getLevels(), 1, std::bit_width(std::ranges::max(shrinking)));
  for (std::uint64_t address = 0; image.levels.size() < levels;) {
    image.levels.push_back({address, std::uint64_t{size[0]} * image.format.bytes(), size});
    address = roundUp(image.levels.back().startOfRow(0, size[2]), kArrayAlignment);
    for (std::uint32_t& side : shrinking) side = std::max(side / 2, 1U);
  }
  return image;
}

Image linearImageOf(schema::Texture::Reader texture) {
  const auto resource = descriptionIn<CUDA_RESOURCE_DESC>(texture.getResource());
  if (numberOf(resource.resType) == CU_RESOURCE_TYPE_LINEAR) {
    const auto& linear = resource.res.linear;
    const TexelFormat format = texelFormatOf(numberOf(linear.format), linear.numChannels);
    const auto width =
        static_cast<std::uint32_t>(std::min<std::uint64_t>(linear.sizeInBytes / format.bytes(), INT32_MAX));
    return {Geometry::Buffer, format, {{texture.getAddress(), 0, {width, 1, 1}}}};
  }
  const auto& pitched = resource.res.pitch2D;
  if (numberOf(resource.resType) != CU_RESOURCE_TYPE_PITCH2D || std::max(pitched.width, pitched.height) >= kLongestSide)
    fail(Status::BadFile, "the trace has a texture over an impossible resource");
  const std::array size = {static_cast<std::uint32_t>(pitched.width), static_cast<std::uint32_t>(pitched.height), 1U};
  return {Geometry::Plane,
          texelFormatOf(numberOf(pitched.format), pitched.numChannels),
          {{texture.getAddress(), pitched.pitchInBytes, size}}};
}

// A view shows some of the levels and layers, perhaps in another format of the same size.
void narrowToView(Image& image, const CUDA_RESOURCE_VIEW_DESC& view) {
  // The driver lists each of these with one, two and four channels.
  constexpr CUarray_format kViewFormats[] = {
      CU_AD_FORMAT_UNSIGNED_INT8,  CU_AD_FORMAT_SIGNED_INT8,  CU_AD_FORMAT_UNSIGNED_INT16, CU_AD_FORMAT_SIGNED_INT16,
      CU_AD_FORMAT_UNSIGNED_INT32, CU_AD_FORMAT_SIGNED_INT32, CU_AD_FORMAT_HALF,           CU_AD_FORMAT_FLOAT};
  const std::uint32_t bytes = image.format.bytes();
  if (const std::uint32_t format = numberOf(view.format); format != CU_RES_VIEW_FORMAT_NONE)
    image.format = texelFormatOf(kViewFormats[(format - 1) / 3], 1 << (format - 1) % 3);
  // Of cubes, a GPU takes the first layer as a count of faces, and how many follow as a count of cubes.
  const std::uint32_t slices = image.geometry == Geometry::LayeredCube ? kCubeFaces : 1;
  const std::uint32_t depth = image.levels[0].size[2];
  const bool hasLayers =
      view.firstLayer <= view.lastLayer && view.lastLayer < depth && depth - view.firstLayer >= slices;
  if (image.format.bytes() != bytes || view.firstMipmapLevel > view.lastMipmapLevel ||
      view.firstMipmapLevel >= image.levels.size() || (isLayered(image.geometry) && !hasLayers)) {
    fail(Status::BadFile, "the trace has a view that does not fit its array");
  }
  image.levels.resize(std::min(image.levels.size(), std::size_t{view.lastMipmapLevel} + 1));
  image.levels.erase(image.levels.begin(), image.levels.begin() + view.firstMipmapLevel);
  if (!isLayered(image.geometry)) return;
  for (Image::Level& level : image.levels) {
    level.address = level.startOfRow(0, view.firstLayer);
    level.size[2] = std::min(view.lastLayer - view.firstLayer + 1, (depth - view.firstLayer) / slices) * slices;
  }
}

void setSampling(Texture& texture, const CUDA_TEXTURE_DESC& described, bool ofMipmap) {
  using Addressing = Sampler::Addressing;
  TexelFormat& format = texture.image.format;
  if ((described.flags & CU_TRSF_READ_AS_INTEGER) == 0 && format.channelBytes < 4 && format.kind < Kind::Float)
    format.kind = format.kind == Kind::Signed ? Kind::Snorm : Kind::Unorm;

  Sampler& sampler = texture.sampler;
  const bool normalized = (described.flags & CU_TRSF_NORMALIZED_COORDINATES) != 0 || isCube(texture.image.geometry);
  sampler.normalizedCoordinates = normalized || ofMipmap;
  for (std::size_t axis = 0; axis < sampler.addressing.size(); ++axis) {
    const auto mode = static_cast<Addressing>(numberOf(described.addressMode[axis]) % 4);
    sampler.addressing[axis] = normalized || mode == Addressing::Border ? mode : Addressing::Clamp;
  }
  sampler.ofMipmap = ofMipmap;
  sampler.filters = numberOf(described.filterMode) == CU_TR_FILTER_MODE_LINEAR;
  sampler.blendsLevels = numberOf(described.mipmapFilterMode) == CU_TR_FILTER_MODE_LINEAR;
  sampler.seamless = (described.flags & CU_TRSF_SEAMLESS_CUBEMAP) != 0 && isCube(texture.image.geometry);
  sampler.srgb = (described.flags & CU_TRSF_SRGB) != 0 && format.kind == Kind::Unorm && format.channelBytes == 1;
  sampler.anisotropic = described.maxAnisotropy > 1;
  sampler.levelBias = described.mipmapLevelBias;
  sampler.leastLevel = described.minMipmapLevelClamp;
  sampler.mostLevel = described.maxMipmapLevelClamp;
  std::memcpy(sampler.border.data(), described.borderColor, sizeof sampler.border);
}

}  // namespace

void Images::requireReadable(schema::Texture::Reader texture) {
  const auto view = descriptionIn<CUDA_RESOURCE_VIEW_DESC>(texture.getView());
  if (numberOf(view.format) > CU_RES_VIEW_FORMAT_FLOAT_4X32)
    fail(Status::CannotRun, "the CPU engine has no block-compressed textures. Use --engine gpu");
}

void Images::apply(Operation::Reader op) {
  if (op.isArrayCreate()) createArray(op.getArrayCreate());
  if (op.isArrayDestroy()) destroyArray(op.getArrayDestroy());
  if (op.isTextureCreate()) createObject(op.getTextureCreate());
  if (op.isTextureDestroy()) {
    if (const auto handle = handles_.extract(op.getTextureDestroy())) objects_.erase(handle.mapped());
  }
  if (op.isContextDestroy()) ++endedContexts_;
}

// Addresses are used again as late as possible, lest work on two arrays seem to race.
std::uint64_t Images::allocate(std::uint64_t size) {
  for (const std::uint64_t from : {nextAddress_, kArrayArea}) {
    for (const Range gap : taken_.gaps({from, kArrayArea + kAreaBytes})) {
      if (gap.size() < size) continue;
      memory_.map(Range::sized(gap.begin, size), Memory::zeroed(size), "array");
      nextAddress_ = roundUp(gap.begin + size, kArrayAlignment);
      taken_.assign({gap.begin, nextAddress_}, true);
      return gap.begin;
    }
  }
  fail(Status::CannotRun, "the CPU engine has no room for more arrays");
}

void Images::createArray(schema::Array::Reader described) {
  Array array{{}, described.getParent()};
  if (array.mipmap != 0) {
    const Image& whole = defined(arrays_, array.mipmap, "array").image;
    if (described.getLevel() >= whole.levels.size())
      fail(Status::BadFile, "the trace names level {} of a mipmap of {}", described.getLevel(), whole.levels.size());
    array.image = {whole.geometry, whole.format, {whole.levels[described.getLevel()]}};
  } else {
    array.image = imageOf(described);
    const Image::Level& last = array.image.levels.back();
    const std::uint64_t address = allocate(last.startOfRow(0, last.size[2]));
    for (Image::Level& level : array.image.levels) level.address += address;
  }
  arrays_[described.getId()] = std::move(array);
}

void Images::destroyArray(std::uint32_t id) {
  const Array& array = defined(arrays_, id, "array");
  if (array.mipmap == 0) {
    const Image::Level& last = array.image.levels.back();
    memory_.free(array.image.levels[0].address);
    taken_.erase({array.image.levels[0].address, roundUp(last.startOfRow(0, last.size[2]), kArrayAlignment)});
  }
  std::erase_if(arrays_, [&](const auto& entry) { return entry.first == id || entry.second.mipmap == id; });
}

void Images::createObject(schema::Texture::Reader described) {
  requireReadable(described);
  Texture texture;
  texture.image =
      described.getArray() != 0 ? defined(arrays_, described.getArray(), "array").image : linearImageOf(described);
  if (described.getView().size() != 0 && described.getArray() != 0)
    narrowToView(texture.image, descriptionIn<CUDA_RESOURCE_VIEW_DESC>(described.getView()));
  const auto resource = descriptionIn<CUDA_RESOURCE_DESC>(described.getResource());
  if (!described.getSurface()) {
    setSampling(texture, descriptionIn<CUDA_TEXTURE_DESC>(described.getSampling()),
                numberOf(resource.resType) == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY);
  }

  // Each context counts its handles from 1, and its objects end with it, though the trace does not list them then.
  const Handle handle{described.getHandle(), described.getSurface()};
  if (const auto old = objects_.find(handle); old != objects_.end()) {
    if (old->second.endedContexts == endedContexts_)
      fail(Status::CannotRun, "two contexts have a texture or surface with the handle {}", handle.first);
    handles_.erase(old->second.id);
  }
  objects_[handle] = {described.getId(), endedContexts_, std::move(texture)};
  handles_[described.getId()] = handle;
}

Region Images::wholeOf(std::uint32_t array) const {
  const Image::Level& level = defined(arrays_, array, "array").image.levels[0];
  return {level.address, level.pitch, level.size[1], level.size[2], level.pitch, level.size[1]};
}

Region Images::regionOf(schema::Place::Reader place, schema::Extent::Reader extent) const {
  const Region whole = wholeOf(place.getArray());
  const auto origin = place.getOrigin();
  const auto fits = [](std::uint64_t from, std::uint64_t count, std::uint64_t size) {
    return Window{0, size}.holds(from, count);
  };
  if (!fits(origin.getX(), extent.getWidth(), whole.width) || !fits(origin.getY(), extent.getHeight(), whole.height) ||
      !fits(origin.getZ(), extent.getDepth(), whole.depth)) {
    fail(Status::BadFile, "the trace has a copy that goes beyond array {}", place.getArray());
  }
  return {whole.startOfRow(origin.getZ() * whole.height + origin.getY()) + origin.getX(),
          extent.getWidth(),
          extent.getHeight(),
          extent.getDepth(),
          whole.pitch,
          whole.rows};
}

const Texture* Images::findTexture(std::uint64_t handle) const {
  const auto found = objects_.find({handle, false});
  return found == objects_.end() ? nullptr : &found->second.texture;
}

const Image* Images::findSurface(std::uint64_t handle) const {
  const auto found = objects_.find({handle, true});
  return found == objects_.end() ? nullptr : &found->second.texture.image;
}

}  // namespace rewarp::cpu
