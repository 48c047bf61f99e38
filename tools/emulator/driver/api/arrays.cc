// Arrays and mipmaps.
#include "tools/emulator/driver/emulator.h"

namespace rewarp::emulator {
namespace {

constexpr unsigned kFacesOfCube = 6;

bool hasSlices(const CUDA_ARRAY3D_DESCRIPTOR& shape) {
  return (shape.Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP)) != 0;
}

bool isWithinLimits(const CUDA_ARRAY3D_DESCRIPTOR& shape) {
  const auto within = [&](CUdevice_attribute width, CUdevice_attribute height, std::size_t depth) {
    return std::cmp_less_equal(shape.Width, attributeOfDevice(width)) &&
           std::cmp_less_equal(shape.Height, attributeOfDevice(height)) && shape.Depth <= depth;
  };
  if (hasSlices(shape)) {
    const std::size_t layers = attributeOfDevice(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_LAYERS);
    return within(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_WIDTH,
                  CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_HEIGHT, layers);
  }
  return within(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_WIDTH, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_HEIGHT, 0) ||
         within(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_HEIGHT,
                attributeOfDevice(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_DEPTH)) ||
         within(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH_ALTERNATE,
                CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_HEIGHT_ALTERNATE,
                attributeOfDevice(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_DEPTH_ALTERNATE));
}

void requireFormat(CUarray_format format, unsigned channels) {
  const bool isPackedOrVideo = format == CU_AD_FORMAT_UNORM_INT_101010_2 ||
                               (format >= CU_AD_FORMAT_BC1_UNORM && format < CU_AD_FORMAT_UNORM_INT8X1);
  if (isPackedOrVideo) fail(Status::CannotRun, "the array has a compressed, packed or video format");
  require(arrayElementSize(format, channels) != 0 && (channels == 1 || channels == 2 || channels == 4));
  // These name their channels: one, two and four in turn.
  require(format < CU_AD_FORMAT_UNORM_INT8X1 || channels == 1U << (format - CU_AD_FORMAT_UNORM_INT8X1) % 3);
}

void requireShape(const CUDA_ARRAY3D_DESCRIPTOR& shape) {
  const auto has = [&](unsigned flags) { return (shape.Flags & flags) != 0; };
  if (has(CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING)) fail(Status::CannotRun, "the array is sparse");
  requireFormat(shape.Format, shape.NumChannels);
  require(shape.Flags < CUDA_ARRAY3D_SPARSE && shape.Width > 0 && isWithinLimits(shape));
  require(hasSlices(shape) ? shape.Depth > 0 : shape.Height > 0 || shape.Depth == 0);
  if (has(CUDA_ARRAY3D_CUBEMAP)) {
    require(shape.Width == shape.Height && shape.Depth % kFacesOfCube == 0);
    require(has(CUDA_ARRAY3D_LAYERED) || shape.Depth == kFacesOfCube);
  }
  require(!has(CUDA_ARRAY3D_TEXTURE_GATHER) || (shape.Height > 0 && shape.Depth == 0));
}

CUDA_ARRAY3D_DESCRIPTOR shapeOfLevel(CUDA_ARRAY3D_DESCRIPTOR shape, unsigned level) {
  const auto shrink = [&](std::size_t& side) { side = side == 0 ? 0 : std::max<std::size_t>(side >> level, 1); };
  shrink(shape.Width);
  shrink(shape.Height);
  if (!hasSlices(shape)) shrink(shape.Depth);
  return shape;
}

std::uint64_t bytesOfArray(const CUDA_ARRAY3D_DESCRIPTOR& shape) {
  const CUDA_MEMCPY3D whole = wholeArray(nullptr, shape);
  return whole.WidthInBytes * whole.Height * whole.Depth;
}

void createArray(CUarray* handle, const CUDA_ARRAY3D_DESCRIPTOR& shape) {
  at(handle) = nullptr;
  CUcontext context = &currentContext();
  requireShape(shape);
  state().memory.takeDeviceBytes(bytesOfArray(shape));
  *handle = state().images.arrays.add({shape, context, bytesOfArray(shape)});
  record(cuArray3DCreate_v2_args{handle, &shape});
}

}  // namespace

extern "C" {

CUresult cuArrayCreate(CUarray* handle, const CUDA_ARRAY_DESCRIPTOR* shape) {
  return api([&] { createArray(handle, {at(shape).Width, shape->Height, 0, shape->Format, shape->NumChannels, 0}); });
}

CUresult cuArray3DCreate(CUarray* handle, const CUDA_ARRAY3D_DESCRIPTOR* shape) {
  return api([&] { createArray(handle, at(shape)); });
}

CUresult cuArrayGetDescriptor(CUDA_ARRAY_DESCRIPTOR* flat, CUarray array) {
  return api([&] {
    const CUDA_ARRAY3D_DESCRIPTOR& shape = state().images.arrays[array].shape;
    require(shape.Depth == 0);
    at(flat) = {shape.Width, shape.Height, shape.Format, shape.NumChannels};
  });
}

CUresult cuArray3DGetDescriptor(CUDA_ARRAY3D_DESCRIPTOR* shape, CUarray array) {
  return api([&] { at(shape) = state().images.arrays[array].shape; });
}

CUresult cuArrayDestroy(CUarray handle) {
  return api([&] {
    const CUarray_st array = state().images.arrays[handle];
    if (array.mipmap != nullptr) return;  // a level lasts as long as its mipmap
    record(cuArrayDestroy_args{handle});
    state().images.arrays.remove(handle);
    state().memory.returnDeviceBytes(array.bytes);
  });
}

CUresult cuMipmappedArrayCreate(CUmipmappedArray* handle, const CUDA_ARRAY3D_DESCRIPTOR* shape, unsigned levels) {
  return api([&] {
    at(handle) = nullptr;
    requireShape(at(shape));
    const std::size_t longest = std::max({shape->Width, shape->Height, hasSlices(*shape) ? 0 : shape->Depth});
    CUmipmappedArray_st mipmap{*shape, &currentContext()};
    mipmap.levels.resize(std::clamp<std::size_t>(levels, 1, std::bit_width(longest)));
    for (unsigned level = 0; level < mipmap.levels.size(); ++level)
      mipmap.bytes += bytesOfArray(shapeOfLevel(*shape, level));
    state().memory.takeDeviceBytes(mipmap.bytes);
    *handle = state().images.mipmaps.add(mipmap);
    record(cuMipmappedArrayCreate_args{handle, shape, levels});
  });
}

CUresult cuMipmappedArrayGetLevel(CUarray* array, CUmipmappedArray handle, unsigned level) {
  return api([&] {
    CUmipmappedArray_st& mipmap = state().images.mipmaps[handle];
    require(level < mipmap.levels.size());
    if ((at(array) = mipmap.levels[level]) != nullptr) return;
    *array = mipmap.levels[level] =
        state().images.arrays.add({shapeOfLevel(mipmap.shape, level), mipmap.owner, 0, handle});
    record(cuMipmappedArrayGetLevel_args{array, handle, level});
  });
}

CUresult cuMipmappedArrayDestroy(CUmipmappedArray handle) {
  return api([&] {
    const std::uint64_t bytes = state().images.mipmaps[handle].bytes;
    record(cuMipmappedArrayDestroy_args{handle});
    state().images.mipmaps.remove(handle);
    state().images.arrays.removeIf([&](const CUarray_st& array) { return array.mipmap == handle; });
    state().memory.returnDeviceBytes(bytes);
  });
}

}  // extern "C"

}  // namespace rewarp::emulator
