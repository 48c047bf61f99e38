#include "replayer/engines/gpu/arrays.h"

#include <deque>

#include "format/base/error.h"
#include "replayer/core/worker.h"

namespace rewarp {
namespace {

constexpr std::size_t kHandleAttempts = 1 << 20;
constexpr std::size_t kHeldHandles = 16;

template <class Description>
Description decode(capnp::Data::Reader bytes) {
  Description description{};
  std::copy_n(bytes.begin(), std::min(bytes.size(), sizeof description), reinterpret_cast<std::uint8_t*>(&description));
  return description;
}

// In any run of this process.
bool hasReleasedObjects = false;

}  // namespace

void GpuArrays::zero(CUarray array, CUstream stream) const {
  CUDA_ARRAY3D_DESCRIPTOR shape{};
  gpu_.check(driver_.cuArray3DGetDescriptor(&shape, array), "clear an array");
  CUDA_MEMCPY3D copy{};
  copy.srcMemoryType = CU_MEMORYTYPE_HOST;
  copy.dstMemoryType = CU_MEMORYTYPE_ARRAY;
  copy.dstArray = array;
  copy.srcPitch = copy.WidthInBytes = shape.Width * arrayElementSize(shape.Format, shape.NumChannels);
  copy.srcHeight = copy.Height = std::max<std::size_t>(shape.Height, 1);
  copy.Depth = 1;
  const Bytes slice(copy.WidthInBytes * copy.Height);
  copy.srcHost = slice.data();
  for (; copy.dstZ < std::max<std::size_t>(shape.Depth, 1); ++copy.dstZ) {
    gpu_.check(driver_.cuMemcpy3DAsync(&copy, stream), "clear an array");
  }
  gpu_.check(driver_.cuStreamSynchronize(stream), "clear an array");
}

void GpuArrays::create(schema::Array::Reader described, CUstream stream) {
  const auto size = described.getSize();
  const CUDA_ARRAY3D_DESCRIPTOR shape{size.getX(),
                                      size.getY(),
                                      size.getZ(),
                                      static_cast<CUarray_format>(described.getFormat()),
                                      described.getChannels(),
                                      described.getFlags()};
  Array created;
  if (described.getParent() != 0) {
    created.isLevel = true;
    CUmipmappedArray parent = defined(arrays_, described.getParent(), "array").mipmap;
    gpu_.check(driver_.cuMipmappedArrayGetLevel(&created.array, parent, described.getLevel()), "find a mipmap level");
  } else if (described.getLevels() != 0) {
    gpu_.check(driver_.cuMipmappedArrayCreate(&created.mipmap, &shape, described.getLevels()), "create an array");
    CUarray level = nullptr;
    for (unsigned i = 0;
         i < described.getLevels() && driver_.cuMipmappedArrayGetLevel(&level, created.mipmap, i) == CUDA_SUCCESS;
         ++i) {
      zero(level, stream);
    }
  } else {
    gpu_.check(driver_.cuArray3DCreate(&created.array, &shape), "create an array");
    zero(created.array, stream);
  }
  arrays_[described.getId()] = created;
}

void GpuArrays::destroy(std::uint32_t id) {
  const Array array = defined(arrays_, id, "array");
  arrays_.erase(id);
  if (array.isLevel) return;
  gpu_.check(
      array.mipmap != nullptr ? driver_.cuMipmappedArrayDestroy(array.mipmap) : driver_.cuArrayDestroy(array.array),
      "free an array");
}

CUarray GpuArrays::find(std::uint32_t id) const { return defined(arrays_, id, "array").array; }

void GpuArrays::createTexture(schema::Texture::Reader texture, std::uint64_t address) {
  auto resource = decode<CUDA_RESOURCE_DESC>(texture.getResource());
  const auto sampling = decode<CUDA_TEXTURE_DESC>(texture.getSampling());
  const auto resourceView = decode<CUDA_RESOURCE_VIEW_DESC>(texture.getView());
  if (resource.resType == CU_RESOURCE_TYPE_ARRAY) {
    resource.res.array.hArray = find(texture.getArray());
  } else if (resource.resType == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY) {
    resource.res.mipmap.hMipmappedArray = defined(arrays_, texture.getArray(), "array").mipmap;
  } else {
    resource.res.linear.devPtr = address;  // pitched memory has it in the same place
  }

  if (const auto older = olderByHandle_.extract(texture.getHandle()); older && objects_.contains(older.mapped()))
    destroyTexture(older.mapped());

  // A handle is a small number that cannot be told from data, so it must be the recorded one. The driver gives the
  // lowest free one, and takes destroyed ones back only after a while.
  std::vector<Object> below;
  std::deque<Object> above;
  unsigned long long handle = 0;
  for (std::size_t attempt = 0; attempt < kHandleAttempts; ++attempt) {
    gpu_.check(texture.getSurface() ? driver_.cuSurfObjectCreate(&handle, &resource)
                                    : driver_.cuTexObjectCreate(&handle, &resource, &sampling,
                                                                texture.hasView() ? &resourceView : nullptr),
               "create a texture or surface");
    if (handle == texture.getHandle()) break;
    const Object skipped{handle, texture.getSurface()};
    if (handle < texture.getHandle()) {
      below.push_back(skipped);
    } else {
      above.push_back(skipped);
    }
    if (above.size() < kHeldHandles) continue;
    destroy(above.front());
    above.pop_front();
  }
  for (const Object object : below) destroy(object);
  for (const Object object : above) destroy(object);
  if (handle != texture.getHandle()) {
    const std::string why =
        fmt::format("the driver does not give a texture or surface its recorded handle, {}", texture.getHandle());
    // An earlier run may have used it, and a new process has none of those.
    if (hasReleasedObjects) throw AddressClash(why);
    fail(Status::CannotRun, "{}", why);
  }
  objects_[texture.getId()] = {handle, texture.getSurface()};
}

void GpuArrays::destroy(Object object) const {
  gpu_.check(object.surface ? driver_.cuSurfObjectDestroy(object.handle) : driver_.cuTexObjectDestroy(object.handle),
             "free a texture or surface");
}

void GpuArrays::noteEndOfContext() {
  for (const auto& [id, object] : objects_) olderByHandle_[object.handle] = id;
}

void GpuArrays::destroyTexture(std::uint32_t id) {
  destroy(defined(objects_, id, "texture"));
  objects_.erase(id);
}

void GpuArrays::releaseAll() {
  hasReleasedObjects = true;
  while (!objects_.empty()) destroyTexture(objects_.begin()->first);
  while (!arrays_.empty()) destroy(arrays_.begin()->first);
}

}  // namespace rewarp
