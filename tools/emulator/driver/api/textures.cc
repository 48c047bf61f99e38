// Texture and surface objects.
#include "tools/emulator/driver/emulator.h"

namespace rewarp::emulator {
namespace {

std::size_t mostLinearTexels() { return attributeOfDevice(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH); }

std::size_t bytesOfLinearTexel(CUarray_format format, unsigned channels) {
  require(format <= CU_AD_FORMAT_FLOAT && arrayElementSize(format, 1) != 0);
  require(channels == 1 || channels == 2 || channels == 4);
  return arrayElementSize(format, channels);
}

// A GPU's driver does not ask whether the memory is allocated either.
void requireLinearResource(const CUDA_RESOURCE_DESC& resource) {
  require(resource.res.linear.devPtr % attributeOfDevice(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT) == 0);
  if (resource.resType == CU_RESOURCE_TYPE_LINEAR) {
    const auto& linear = resource.res.linear;
    return require(linear.sizeInBytes / bytesOfLinearTexel(linear.format, linear.numChannels) <= mostLinearTexels());
  }
  require(resource.resType == CU_RESOURCE_TYPE_PITCH2D);
  const auto& pitched = resource.res.pitch2D;
  const auto within = [](std::size_t size, CUdevice_attribute most) {
    return std::cmp_less_equal(size, attributeOfDevice(most));
  };
  bytesOfLinearTexel(pitched.format, pitched.numChannels);
  require(pitched.pitchInBytes % attributeOfDevice(CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT) == 0 &&
          within(pitched.width, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_WIDTH) &&
          within(pitched.height, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_HEIGHT) &&
          within(pitched.pitchInBytes, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_PITCH));
}

void requireView(const CUDA_RESOURCE_VIEW_DESC& view, const CUDA_ARRAY3D_DESCRIPTOR& shape, std::size_t levels) {
  // For each three formats of views, which have one, two and four channels.
  constexpr unsigned kChannelBytes[] = {1, 1, 2, 2, 4, 4, 2, 4};
  if (view.format > CU_RES_VIEW_FORMAT_FLOAT_4X32) fail(Status::CannotRun, "the texture is block-compressed");
  if (view.format != CU_RES_VIEW_FORMAT_NONE) {
    const unsigned bytes = kChannelBytes[(view.format - 1) / 3] << (view.format - 1) % 3;
    require(bytes == arrayElementSize(shape.Format, shape.NumChannels));
  }
  require(view.width == shape.Width && view.height == shape.Height);
  require(view.firstMipmapLevel <= view.lastMipmapLevel && view.lastMipmapLevel < levels);
  if ((shape.Flags & CUDA_ARRAY3D_LAYERED) == 0) return;
  const std::size_t faces = (shape.Flags & CUDA_ARRAY3D_CUBEMAP) != 0 ? 6 : 1;
  require(view.firstLayer <= view.lastLayer && view.lastLayer < shape.Depth && view.firstLayer + faces <= shape.Depth);
}

void requireResource(const CUDA_RESOURCE_DESC& resource, const CUDA_RESOURCE_VIEW_DESC* view) {
  if (resource.resType == CU_RESOURCE_TYPE_ARRAY) {
    const CUarray_st& array = state().images.arrays[resource.res.array.hArray];
    if (view != nullptr) requireView(*view, array.shape, 1);
  } else if (resource.resType == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY) {
    const CUmipmappedArray_st& mipmap = state().images.mipmaps[resource.res.mipmap.hMipmappedArray];
    if (view != nullptr) requireView(*view, mipmap.shape, mipmap.levels.size());
  } else {
    require(view == nullptr);
    requireLinearResource(resource);
  }
}

// Null if there is none of that kind.
const ImageStore::Object* findImageObject(CUtexObject handle, bool isSurface) {
  const auto found = state().images.objects.find(handle);
  const bool exists = found != state().images.objects.end() && found->second.sampling.has_value() != isSurface;
  return exists ? &found->second : nullptr;
}

}  // namespace

extern "C" {

CUresult cuTexObjectCreate(CUtexObject* handle, const CUDA_RESOURCE_DESC* resource, const CUDA_TEXTURE_DESC* sampling,
                           const CUDA_RESOURCE_VIEW_DESC* view) {
  return api([&] {
    currentContext();
    at(handle) = 0;
    requireResource(at(resource), view);
    require(std::ranges::max(at(sampling).addressMode) <= CU_TR_ADDRESS_MODE_BORDER &&
            std::max(sampling->filterMode, sampling->mipmapFilterMode) <= CU_TR_FILTER_MODE_LINEAR);
    *handle = state().images.add({*resource, *sampling, view != nullptr ? std::optional(*view) : std::nullopt});
    record(cuTexObjectCreate_args{handle, resource, sampling, view});
  });
}

CUresult cuSurfObjectCreate(CUsurfObject* handle, const CUDA_RESOURCE_DESC* resource) {
  return api([&] {
    currentContext();
    at(handle) = 0;
    require(at(resource).resType == CU_RESOURCE_TYPE_ARRAY);
    requireResource(*resource, nullptr);
    *handle = state().images.add({*resource});
    record(cuSurfObjectCreate_args{handle, resource});
  });
}

// A GPU's driver takes any number here.
CUresult cuTexObjectDestroy(CUtexObject handle) {
  return api([&] {
    if (findImageObject(handle, false) == nullptr) return;
    record(cuTexObjectDestroy_args{handle});
    state().images.objects.erase(handle);
  });
}

CUresult cuSurfObjectDestroy(CUsurfObject handle) {
  return api([&] {
    if (findImageObject(handle, true) == nullptr) return;
    record(cuSurfObjectDestroy_args{handle});
    state().images.objects.erase(handle);
  });
}

CUresult cuTexObjectGetResourceDesc(CUDA_RESOURCE_DESC* resource, CUtexObject handle) {
  return api([&] { at(resource) = at(findImageObject(handle, false)).resource; });
}

CUresult cuTexObjectGetTextureDesc(CUDA_TEXTURE_DESC* sampling, CUtexObject handle) {
  return api([&] { at(sampling) = *at(findImageObject(handle, false)).sampling; });
}

CUresult cuTexObjectGetResourceViewDesc(CUDA_RESOURCE_VIEW_DESC* view, CUtexObject handle) {
  return api([&] {
    const auto& given = at(findImageObject(handle, false)).view;
    require(given.has_value());
    at(view) = *given;
  });
}

CUresult cuSurfObjectGetResourceDesc(CUDA_RESOURCE_DESC* resource, CUsurfObject handle) {
  return api([&] { at(resource) = at(findImageObject(handle, true)).resource; });
}

CUresult cuDeviceGetTexture1DLinearMaxWidth(size_t* width, CUarray_format format, unsigned channels, CUdevice device) {
  return api([&] {
    requireDevice(device);
    bytesOfLinearTexel(format, channels);
    at(width) = mostLinearTexels();
  });
}

}  // extern "C"

}  // namespace rewarp::emulator
