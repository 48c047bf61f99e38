// Texture and surface objects.
#include <algorithm>
#include <cstring>

#include "tools/emulator/cudart/api/conversions.h"

namespace rewarp::cudart {
namespace {

constexpr std::pair<int cudaTextureDesc::*, unsigned> kSamplingFlags[] = {
    {&cudaTextureDesc::sRGB, CU_TRSF_SRGB},
    {&cudaTextureDesc::normalizedCoords, CU_TRSF_NORMALIZED_COORDINATES},
    {&cudaTextureDesc::disableTrilinearOptimization, CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION},
    {&cudaTextureDesc::seamlessCubemap, CU_TRSF_SEAMLESS_CUBEMAP},
};

CUDA_RESOURCE_DESC driverResource(const cudaResourceDesc& given) {
  CUDA_RESOURCE_DESC resource;
  std::memset(&resource, 0, sizeof resource);  // the trace keeps all its bytes
  resource.resType = as<CUresourcetype>(given.resType);
  if (given.resType == cudaResourceTypeLinear) {
    const auto& [address, channels, size] = given.res.linear;
    const DriverFormat format = driverFormat(channels);
    resource.res.linear = {as<CUdeviceptr>(address), format.format, format.channels, size};
  } else if (given.resType == cudaResourceTypePitch2D) {
    const auto& [address, channels, width, height, pitch] = given.res.pitch2D;
    const DriverFormat format = driverFormat(channels);
    resource.res.pitch2D = {as<CUdeviceptr>(address), format.format, format.channels, width, height, pitch};
  } else {
    resource.res.array.hArray = as<CUarray>(given.res.array.array);  // a mipmap lies in the same place
  }
  return resource;
}

cudaResourceDesc runtimeResource(const CUDA_RESOURCE_DESC& given) {
  cudaResourceDesc resource{as<cudaResourceType>(given.resType)};
  if (given.resType == CU_RESOURCE_TYPE_LINEAR) {
    const auto& [address, format, channels, size] = given.res.linear;
    resource.res.linear = {as<void*>(address), runtimeFormat({format, channels}), size};
  } else if (given.resType == CU_RESOURCE_TYPE_PITCH2D) {
    const auto& [address, format, channels, width, height, pitch] = given.res.pitch2D;
    resource.res.pitch2D = {as<void*>(address), runtimeFormat({format, channels}), width, height, pitch};
  } else {
    resource.res.array.array = as<cudaArray_t>(given.res.array.hArray);
  }
  return resource;
}

// What a texture's texels may be read as.
enum class Texels : std::uint8_t { ShortIntegers, Words, Floats, Normalized, Compressed };

Texels texelsOf(const CUDA_RESOURCE_DESC& resource, const CUDA_RESOURCE_VIEW_DESC* view) {
  if (view != nullptr && view->format != CU_RES_VIEW_FORMAT_NONE) {
    return view->format < CU_RES_VIEW_FORMAT_UINT_1X32     ? Texels::ShortIntegers
           : view->format < CU_RES_VIEW_FORMAT_FLOAT_1X16  ? Texels::Words
           : view->format <= CU_RES_VIEW_FORMAT_FLOAT_4X32 ? Texels::Floats
                                                           : Texels::Compressed;
  }
  CUarray_format format = resource.res.linear.format;  // pitched memory has it in the same place
  if (resource.resType <= CU_RESOURCE_TYPE_MIPMAPPED_ARRAY) {
    CUarray array = resource.res.array.hArray;
    if (resource.resType == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY)
      drive(cuMipmappedArrayGetLevel, &array, resource.res.mipmap.hMipmappedArray, 0);
    format = shapeOf(as<cudaArray_t>(array)).Format;
  }
  if (format > CU_AD_FORMAT_FLOAT) return Texels::Normalized;
  if (format >= CU_AD_FORMAT_HALF) return Texels::Floats;
  const bool isWord = format == CU_AD_FORMAT_UNSIGNED_INT32 || format == CU_AD_FORMAT_SIGNED_INT32;
  return isWord ? Texels::Words : Texels::ShortIntegers;
}

CUDA_TEXTURE_DESC driverSampling(const cudaTextureDesc& given, Texels texels) {
  const bool normalizes = given.readMode == cudaReadModeNormalizedFloat;
  const bool givesIntegers = texels == Texels::Words || (texels == Texels::ShortIntegers && !normalizes);
  require(!givesIntegers || given.filterMode == cudaFilterModePoint, cudaErrorInvalidFilterSetting);
  require(normalizes ? texels != Texels::Words && texels != Texels::Floats : texels != Texels::Normalized,
          cudaErrorInvalidNormSetting);
  CUDA_TEXTURE_DESC sampling{.filterMode = as<CUfilter_mode>(given.filterMode),
                             .maxAnisotropy = given.maxAnisotropy,
                             .mipmapFilterMode = as<CUfilter_mode>(given.mipmapFilterMode),
                             .mipmapLevelBias = given.mipmapLevelBias,
                             .minMipmapLevelClamp = given.minMipmapLevelClamp,
                             .maxMipmapLevelClamp = given.maxMipmapLevelClamp};
  std::ranges::transform(given.addressMode, sampling.addressMode, as<CUaddress_mode, cudaTextureAddressMode>);
  std::ranges::copy(given.borderColor, sampling.borderColor);
  if (texels == Texels::ShortIntegers && !normalizes) sampling.flags = CU_TRSF_READ_AS_INTEGER;
  for (const auto& [field, flag] : kSamplingFlags) sampling.flags |= given.*field != 0 ? flag : 0;
  return sampling;
}

cudaTextureDesc runtimeSampling(const CUDA_TEXTURE_DESC& given, Texels texels) {
  const bool normalizes =
      texels == Texels::Normalized || (texels == Texels::ShortIntegers && (given.flags & CU_TRSF_READ_AS_INTEGER) == 0);
  cudaTextureDesc sampling{.filterMode = as<cudaTextureFilterMode>(given.filterMode),
                           .readMode = normalizes ? cudaReadModeNormalizedFloat : cudaReadModeElementType,
                           .maxAnisotropy = given.maxAnisotropy,
                           .mipmapFilterMode = as<cudaTextureFilterMode>(given.mipmapFilterMode),
                           .mipmapLevelBias = given.mipmapLevelBias,
                           .minMipmapLevelClamp = given.minMipmapLevelClamp,
                           .maxMipmapLevelClamp = given.maxMipmapLevelClamp};
  std::ranges::transform(given.addressMode, sampling.addressMode, as<cudaTextureAddressMode, CUaddress_mode>);
  std::ranges::copy(given.borderColor, sampling.borderColor);
  for (const auto& [field, flag] : kSamplingFlags) sampling.*field = (given.flags & flag) != 0 ? 1 : 0;
  return sampling;
}

}  // namespace

extern "C" {

static_assert(sizeof(cudaResourceViewDesc) == sizeof(CUDA_RESOURCE_VIEW_DESC));

cudaError_t cudaCreateTextureObject(cudaTextureObject_t* handle, const cudaResourceDesc* given,
                                    const cudaTextureDesc* how, const cudaResourceViewDesc* view) {
  return api([&] {
    const CUDA_RESOURCE_DESC resource = driverResource(at(given));
    const CUDA_TEXTURE_DESC sampling =
        driverSampling(at(how), texelsOf(resource, as<const CUDA_RESOURCE_VIEW_DESC*>(view)));
    drive(cuTexObjectCreate, handle, &resource, &sampling, view);
  });
}

cudaError_t cudaDestroyTextureObject(cudaTextureObject_t handle) {
  return api([&] { drive(cuTexObjectDestroy, handle); });
}

cudaError_t cudaGetTextureObjectResourceDesc(cudaResourceDesc* result, cudaTextureObject_t handle) {
  return api([&] {
    CUDA_RESOURCE_DESC resource{};
    drive(cuTexObjectGetResourceDesc, &resource, handle);
    at(result) = runtimeResource(resource);
  });
}

cudaError_t cudaGetTextureObjectTextureDesc(cudaTextureDesc* result, cudaTextureObject_t handle) {
  return api([&] {
    CUDA_RESOURCE_DESC resource{};
    CUDA_TEXTURE_DESC sampling{};
    CUDA_RESOURCE_VIEW_DESC view{};
    drive(cuTexObjectGetResourceDesc, &resource, handle);
    drive(cuTexObjectGetTextureDesc, &sampling, handle);
    const bool hasView = cuTexObjectGetResourceViewDesc(&view, handle) == CUDA_SUCCESS;
    at(result) = runtimeSampling(sampling, texelsOf(resource, hasView ? &view : nullptr));
  });
}

cudaError_t cudaGetTextureObjectResourceViewDesc(cudaResourceViewDesc* view, cudaTextureObject_t handle) {
  return api([&] { drive(cuTexObjectGetResourceViewDesc, view, handle); });
}

cudaError_t cudaCreateSurfaceObject(cudaSurfaceObject_t* handle, const cudaResourceDesc* given) {
  return api([&] {
    const CUDA_RESOURCE_DESC resource = driverResource(at(given));
    drive(cuSurfObjectCreate, handle, &resource);
  });
}

cudaError_t cudaDestroySurfaceObject(cudaSurfaceObject_t handle) {
  return api([&] { drive(cuSurfObjectDestroy, handle); });
}

cudaError_t cudaGetSurfaceObjectResourceDesc(cudaResourceDesc* result, cudaSurfaceObject_t handle) {
  return api([&] {
    CUDA_RESOURCE_DESC resource{};
    drive(cuSurfObjectGetResourceDesc, &resource, handle);
    at(result) = runtimeResource(resource);
  });
}

cudaError_t cudaDeviceGetTexture1DLinearMaxWidth(size_t* width, const cudaChannelFormatDesc* channels, int device) {
  return api([&] {
    const DriverFormat format = driverFormat(at(channels));
    drive(cuDeviceGetTexture1DLinearMaxWidth, width, format.format, format.channels, device);
  });
}

}  // extern "C"

}  // namespace rewarp::cudart
