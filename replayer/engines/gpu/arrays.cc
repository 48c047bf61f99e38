#include "replayer/engines/gpu/arrays.h"

#include <ranges>
#include <thread>

#include "format/base/error.h"
#include "replayer/core/worker.h"

namespace rewarp {
namespace {

constexpr std::size_t kHandleAttempts = 2000;
constexpr std::chrono::milliseconds kPauseBetweenAttempts{1};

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

  const std::uint64_t handle = texture.getHandle();
  if (const auto older = olderByHandle_.extract(handle); older && objects_.contains(older.mapped()))
    destroyTexture(older.mapped());
  if (standIns_.erase(handle) != 0) destroy(Object{handle});
  const Object object{handle, texture.getSurface()};
  if (!make(object, resource, sampling, texture.hasView() ? &resourceView : nullptr)) {
    const std::string why =
        fmt::format("the driver does not give a texture or surface its recorded handle, {}", handle);
    // The driver may have taken it for itself in an earlier run, and a new process has had none.
    if (hasReleasedObjects) throw AddressClash(why);
    fail(Status::CannotRun, "{}", why);
  }
  objects_[texture.getId()] = object;
}

// A handle is a small number that cannot be told from data, so it must be the recorded one. The driver gives the lowest
// free one from about where it last took one back, and takes them back late. So none is destroyed while this waits.
bool GpuArrays::make(Object wanted, const CUDA_RESOURCE_DESC& resource, const CUDA_TEXTURE_DESC& sampling,
                     const CUDA_RESOURCE_VIEW_DESC* view) const {
  std::vector<Object> below;
  std::vector<Object> above;
  unsigned long long handle = 0;
  while (above.size() < kHandleAttempts) {
    gpu_.check(wanted.surface ? driver_.cuSurfObjectCreate(&handle, &resource)
                              : driver_.cuTexObjectCreate(&handle, &resource, &sampling, view),
               "create a texture or surface");
    if (handle == wanted.handle) break;
    (handle < wanted.handle ? below : above).push_back({handle, wanted.surface});
    if (handle > wanted.handle) std::this_thread::sleep_for(kPauseBetweenAttempts);
  }
  for (const Object object : std::views::reverse(above)) destroy(object);
  for (const Object object : below) destroy(object);
  return handle == wanted.handle;
}

void GpuArrays::holdHandles() {
  const std::set<std::uint64_t>& handles = gpu_.needs().heldHandles;
  if (handles.empty()) return;
  const CUDA_ARRAY3D_DESCRIPTOR shape{1, 1, 0, CU_AD_FORMAT_FLOAT, 1, 0};
  gpu_.check(driver_.cuArray3DCreate(&arrayOfStandIns_, &shape), "create an array");
  for (const std::uint64_t handle : handles) {
    if (!makeStandIn(handle)) return;
  }
}

bool GpuArrays::makeStandIn(std::uint64_t handle) {
  CUDA_RESOURCE_DESC resource{};
  resource.resType = CU_RESOURCE_TYPE_ARRAY;
  resource.res.array.hArray = arrayOfStandIns_;
  return make({handle}, resource, {}, nullptr) && standIns_.insert(handle).second;
}

void GpuArrays::destroy(Object object) const {
  gpu_.check(object.surface ? driver_.cuSurfObjectDestroy(object.handle) : driver_.cuTexObjectDestroy(object.handle),
             "free a texture or surface");
}

void GpuArrays::noteEndOfContext() {
  for (const auto& [id, object] : objects_) olderByHandle_[object.handle] = id;
}

void GpuArrays::destroyTexture(std::uint32_t id) {
  const Object object = defined(objects_, id, "texture");
  destroy(object);
  objects_.erase(id);
  if (gpu_.needs().heldHandles.contains(object.handle)) makeStandIn(object.handle);
}

void GpuArrays::releaseAll() {
  hasReleasedObjects = true;
  std::vector<Object> all;
  for (const auto& [id, object] : std::exchange(objects_, {})) all.push_back(object);
  for (const std::uint64_t handle : std::exchange(standIns_, {})) all.push_back({handle});
  // The lowest go last, so that the driver starts from there in the next run.
  std::ranges::sort(all, std::greater(), &Object::handle);
  for (const Object object : all) destroy(object);
  while (!arrays_.empty()) destroy(arrays_.begin()->first);
  if (arrayOfStandIns_ != nullptr)
    gpu_.check(driver_.cuArrayDestroy(std::exchange(arrayOfStandIns_, nullptr)), "free an array");
}

}  // namespace rewarp
