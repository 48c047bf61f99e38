// Arrays and mipmaps. Their copies are in copies.cc.
#include <algorithm>

#include "tools/emulator/cudart/api/conversions.h"
#include "tools/emulator/driver/runtime_hooks.h"

namespace rewarp::cudart {
namespace {

struct PlainFormat {
  CUarray_format format;
  cudaChannelFormatKind kind;
  int bits;
};

constexpr PlainFormat kPlainFormats[] = {
    {CU_AD_FORMAT_UNSIGNED_INT8, cudaChannelFormatKindUnsigned, 8},
    {CU_AD_FORMAT_UNSIGNED_INT16, cudaChannelFormatKindUnsigned, 16},
    {CU_AD_FORMAT_UNSIGNED_INT32, cudaChannelFormatKindUnsigned, 32},
    {CU_AD_FORMAT_SIGNED_INT8, cudaChannelFormatKindSigned, 8},
    {CU_AD_FORMAT_SIGNED_INT16, cudaChannelFormatKindSigned, 16},
    {CU_AD_FORMAT_SIGNED_INT32, cudaChannelFormatKindSigned, 32},
    {CU_AD_FORMAT_HALF, cudaChannelFormatKindFloat, 16},
    {CU_AD_FORMAT_FLOAT, cudaChannelFormatKindFloat, 32},
};

// Both APIs list the normalised formats in one order: three of 8 bits, three of 16, and the same with a sign.
constexpr int kNormalizedKindToFormat = int{CU_AD_FORMAT_UNORM_INT8X1} - cudaChannelFormatKindUnsignedNormalized8X1;

CUDA_ARRAY3D_DESCRIPTOR driverShape(const cudaChannelFormatDesc* channels, cudaExtent extent, unsigned flags) {
  const DriverFormat format = driverFormat(at(channels));
  return {extent.width, extent.height, extent.depth, format.format, format.channels, flags};
}

void createRuntimeArray(cudaArray_t* array, const cudaChannelFormatDesc* channels, cudaExtent extent, unsigned flags) {
  const CUDA_ARRAY3D_DESCRIPTOR shape = driverShape(channels, extent, flags);
  drive(cuArray3DCreate, array, &shape);
}

}  // namespace

DriverFormat driverFormat(const cudaChannelFormatDesc& channels) {
  if (channels.f == cudaChannelFormatKindNV12 || channels.f > cudaChannelFormatKindSignedNormalized16X4)
    drive(emulator::rewarpRefuse, "the array has a compressed, packed or video format");
  const unsigned count = channels.y == 0 ? 1 : channels.z == 0 ? 2 : 4;
  const auto matches = [&](CUarray_format format) {
    const cudaChannelFormatDesc known = runtimeFormat({format, count});
    return known.x == channels.x && known.y == channels.y && known.z == channels.z && known.w == channels.w &&
           known.f == channels.f;
  };
  for (const PlainFormat& plain : kPlainFormats) {
    if (matches(plain.format)) return {plain.format, count};
  }
  const auto normalized = static_cast<CUarray_format>(channels.f + kNormalizedKindToFormat);
  require(normalized >= CU_AD_FORMAT_UNORM_INT8X1 && matches(normalized), cudaErrorInvalidChannelDescriptor);
  return {normalized, count};
}

cudaChannelFormatDesc runtimeFormat(DriverFormat format) {
  const auto* plain = std::ranges::find(kPlainFormats, format.format, &PlainFormat::format);
  const bool isPlain = plain != std::end(kPlainFormats);
  const int bits = isPlain ? plain->bits : 8 << (format.format - CU_AD_FORMAT_UNORM_INT8X1) / 3 % 2;
  const auto ifHas = [&](unsigned channels) { return format.channels >= channels ? bits : 0; };
  return {bits, ifHas(2), ifHas(4), ifHas(4),
          isPlain ? plain->kind : static_cast<cudaChannelFormatKind>(format.format - kNormalizedKindToFormat)};
}

CUDA_ARRAY3D_DESCRIPTOR shapeOf(cudaArray_const_t array) {
  CUDA_ARRAY3D_DESCRIPTOR shape{};
  drive(cuArray3DGetDescriptor, &shape, array);
  return shape;
}

std::size_t elementBytesOf(cudaArray_const_t array) {
  if (array == nullptr) return 1;
  const CUDA_ARRAY3D_DESCRIPTOR shape = shapeOf(array);
  return runtimeFormat({shape.Format, shape.NumChannels}).x / 8 * shape.NumChannels;
}

extern "C" {

cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w, cudaChannelFormatKind kind) {
  return {x, y, z, w, kind};
}

cudaError_t cudaMallocArray(cudaArray_t* array, const cudaChannelFormatDesc* channels, size_t width, size_t height,
                            unsigned flags) {
  return api([&] { createRuntimeArray(array, channels, {width, height, 0}, flags); });
}

cudaError_t cudaMalloc3DArray(cudaArray_t* array, const cudaChannelFormatDesc* channels, cudaExtent extent,
                              unsigned flags) {
  return api([&] { createRuntimeArray(array, channels, extent, flags); });
}

cudaError_t cudaFreeArray(cudaArray_t array) {
  return api([&] {
    if (array != nullptr) drive(cuArrayDestroy, array);
  });
}

cudaError_t cudaArrayGetInfo(cudaChannelFormatDesc* channels, cudaExtent* extent, unsigned* flags, cudaArray_t array) {
  return api([&] {
    const CUDA_ARRAY3D_DESCRIPTOR shape = shapeOf(array);
    if (channels != nullptr) *channels = runtimeFormat({shape.Format, shape.NumChannels});
    if (extent != nullptr) *extent = {shape.Width, shape.Height, shape.Depth};
    if (flags != nullptr) *flags = shape.Flags;
  });
}

cudaError_t cudaGetChannelDesc(cudaChannelFormatDesc* channels, cudaArray_const_t array) {
  return api([&] {
    const CUDA_ARRAY3D_DESCRIPTOR shape = shapeOf(array);
    at(channels) = runtimeFormat({shape.Format, shape.NumChannels});
  });
}

cudaError_t cudaMallocMipmappedArray(cudaMipmappedArray_t* mipmap, const cudaChannelFormatDesc* channels,
                                     cudaExtent extent, unsigned levels, unsigned flags) {
  return api([&] {
    const CUDA_ARRAY3D_DESCRIPTOR shape = driverShape(channels, extent, flags);
    drive(cuMipmappedArrayCreate, mipmap, &shape, levels);
  });
}

cudaError_t cudaGetMipmappedArrayLevel(cudaArray_t* array, cudaMipmappedArray_const_t mipmap, unsigned level) {
  return api([&] { drive(cuMipmappedArrayGetLevel, array, mipmap, level); });
}

cudaError_t cudaFreeMipmappedArray(cudaMipmappedArray_t mipmap) {
  return api([&] {
    if (mipmap != nullptr) drive(cuMipmappedArrayDestroy, mipmap);
  });
}

}  // extern "C"

}  // namespace rewarp::cudart
