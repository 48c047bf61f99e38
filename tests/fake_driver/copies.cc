#include <algorithm>
#include <bitset>
#include <utility>

#include "tests/fake_driver/fake.h"

using namespace fake;

// Of 32-bit elements.
struct CUarray_st {
  CUDA_ARRAY3D_DESCRIPTOR shape;
  std::vector<std::uint32_t> elements;
};

namespace {

struct Side {
  CUmemorytype type;
  const void* host;
  CUdeviceptr device;
  CUarray array;
  std::size_t x, y, z, pitch, rows;

  std::uint8_t* row(std::size_t down, std::size_t deep) const {
    if (type == CU_MEMORYTYPE_ARRAY) {
      const std::size_t index = ((z + deep) * array->shape.Height + y + down) * array->shape.Width;
      return pointerTo(addressOf(&array->elements.at(index)) + x);
    }
    return pointerTo((type == CU_MEMORYTYPE_HOST ? addressOf(host) : device) + ((z + deep) * rows + y + down) * pitch +
                     x);
  }
  MemoryKind kind() const { return type == CU_MEMORYTYPE_ARRAY ? MemoryKind::Device : kindAt(addressOf(row(0, 0))); }
};

Side sourceOf(const CUDA_MEMCPY3D& c) {
  return {c.srcMemoryType, c.srcHost, c.srcDevice, c.srcArray, c.srcXInBytes, c.srcY, c.srcZ, c.srcPitch, c.srcHeight};
}

Side destinationOf(const CUDA_MEMCPY3D& c) {
  return {c.dstMemoryType, c.dstHost, c.dstDevice, c.dstArray, c.dstXInBytes, c.dstY, c.dstZ, c.dstPitch, c.dstHeight};
}

void copyRows(const Side& to, const Side& from, const CUDA_MEMCPY3D& extent) {
  for (std::size_t z = 0; z < extent.Depth; ++z) {
    for (std::size_t y = 0; y < extent.Height; ++y) std::memmove(to.row(y, z), from.row(y, z), extent.WidthInBytes);
  }
}

CUDA_MEMCPY3D linearCopy(std::uint64_t to, std::uint64_t from, std::size_t size) {
  CUDA_MEMCPY3D copy{};
  copy.srcMemoryType = copy.dstMemoryType = CU_MEMORYTYPE_UNIFIED;
  copy.srcDevice = from;
  copy.dstDevice = to;
  copy.WidthInBytes = size;
  copy.Height = copy.Depth = 1;
  return copy;
}

// Reads the source now, and writes the destination when the task runs.
Task stagedCopyTask(const CUDA_MEMCPY3D& copy) {
  const auto bytes = std::make_shared<rewarp::Bytes>(copy.WidthInBytes * copy.Height * copy.Depth);
  const Side staging{CU_MEMORYTYPE_HOST, bytes->data(), 0, nullptr, 0, 0, 0, copy.WidthInBytes, copy.Height};
  copyRows(staging, sourceOf(copy), copy);
  return [copy, bytes, staging] {
    copyRows(destinationOf(copy), staging, copy);
    return true;
  };
}

template <class Element>
Task fillTask(CUdeviceptr to, std::size_t pitch, Element value, std::size_t width, std::size_t height) {
  return [=] {
    for (std::size_t y = 0; y < height; ++y) std::fill_n(pointerTo<Element>(to + y * pitch), width, value);
    return true;
  };
}

CUresult runNow(CUstream stream, Task task) {
  enqueue(stream, std::move(task));
  return finish(stream);
}

// These two follow "API synchronization behavior" in the driver API's reference.
CUresult copyAsync(const CUDA_MEMCPY3D& copy, CUstream stream) {
  const auto onHost = [](const Side& side) { return side.kind() <= MemoryKind::Pinned; };
  if (isLazy() && onHost(sourceOf(copy)) && onHost(destinationOf(copy))) return runNow(stream, copyTask(copy));
  enqueue(stream, isLazy() && sourceOf(copy).kind() == MemoryKind::Pageable ? stagedCopyTask(copy) : copyTask(copy));
  return CUDA_SUCCESS;
}

CUresult copySync(const CUDA_MEMCPY3D& copy) {
  // The reference says that an upload from pageable memory first waits for its stream, but the programming guide lists
  // those of up to this size as asynchronous.
  constexpr std::size_t kLargestUploadThatWaitsForNothing = 64 * rewarp::kKiB;
  const MemoryKind from = sourceOf(copy).kind();
  const bool mayReturnEarly =
      destinationOf(copy).kind() == MemoryKind::Device && (from == MemoryKind::Device || from == MemoryKind::Pageable);
  if (!isLazy() || !mayReturnEarly) return runNow(nullptr, copyTask(copy));
  if (from == MemoryKind::Pageable &&
      copy.WidthInBytes * copy.Height * copy.Depth > kLargestUploadThatWaitsForNothing) {
    if (const CUresult result = finish(nullptr); result != CUDA_SUCCESS) return result;
  }
  return copyAsync(copy, nullptr);
}

std::bitset<4096> textures;
bool copiesHaveTexture = false;

// FAKE_FIRST_TEXTURE stands for handles that something unrecorded holds.
CUtexObject takeTexture() {
  static const CUtexObject first = setting("FAKE_FIRST_TEXTURE", 1);
  CUtexObject texture = first;
  while (textures.test(texture)) ++texture;
  textures.set(texture);
  return texture;
}

}  // namespace

void fake::forgetTextures() {
  textures.reset();
  copiesHaveTexture = false;
}

Task fake::copyTask(const CUDA_MEMCPY3D& copy) {
  const bool readsArrayByKernel =
      copy.srcMemoryType == CU_MEMORYTYPE_ARRAY && destinationOf(copy).kind() == MemoryKind::Device;
  if (readsArrayByKernel && setting("FAKE_COPIES_TAKE_TEXTURE", 0) != 0 && !std::exchange(copiesHaveTexture, true))
    takeTexture();
  return [copy] {
    copyRows(destinationOf(copy), sourceOf(copy), copy);
    return true;
  };
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t size) {
  return FAKE_CALL(cuMemcpyHtoD_v2, to, from, size) { return copySync(linearCopy(to, addressOf(from), size)); };
}
CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t size) {
  return FAKE_CALL(cuMemcpyDtoH_v2, to, from, size) { return copySync(linearCopy(addressOf(to), from, size)); };
}
CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t size) {
  return FAKE_CALL(cuMemcpyDtoD_v2, to, from, size) { return copySync(linearCopy(to, from, size)); };
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  return FAKE_CALL(cuMemcpyAsync, to, from, size, stream) { return copyAsync(linearCopy(to, from, size), stream); };
}
CUresult cuMemcpy3D(const CUDA_MEMCPY3D* copy) {
  return FAKE_CALL(cuMemcpy3D_v2, copy) { return copySync(*copy); };
}
CUresult cuMemcpy3DAsync(const CUDA_MEMCPY3D* copy, CUstream stream) {
  return FAKE_CALL(cuMemcpy3DAsync_v2, copy, stream) { return copyAsync(*copy, stream); };
}

CUresult cuMemsetD32(CUdeviceptr to, unsigned value, size_t count) {
  return FAKE_CALL(cuMemsetD32_v2, to, value, count) {
    enqueue(nullptr, fillTask(to, 0, value, count, 1));
    return isLazy() && kindAt(to) == MemoryKind::Device ? CUDA_SUCCESS : finish(nullptr);
  };
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream) {
  return FAKE_CALL(cuMemsetD8Async, to, value, count, stream) { enqueue(stream, fillTask(to, 0, value, count, 1)); };
}
CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
  return FAKE_CALL(cuMemsetD32Async, to, value, count, stream) { enqueue(stream, fillTask(to, 0, value, count, 1)); };
}
CUresult cuMemsetD2D16Async(CUdeviceptr to, size_t pitch, unsigned short value, size_t width, size_t height,
                            CUstream stream) {
  return FAKE_CALL(cuMemsetD2D16Async, to, pitch, value, width, height, stream) {
    enqueue(stream, fillTask(to, pitch, value, width, height));
  };
}

CUresult cuArray3DCreate(CUarray* array, const CUDA_ARRAY3D_DESCRIPTOR* shape) {
  return FAKE_CALL(cuArray3DCreate_v2, array, shape) {
    *array = new CUarray_st{*shape, std::vector<std::uint32_t>(shape->Width * shape->Height * shape->Depth, 0x5a)};
  };
}
CUresult cuArray3DGetDescriptor(CUDA_ARRAY3D_DESCRIPTOR* shape, CUarray array) {
  *shape = array->shape;
  return CUDA_SUCCESS;
}
CUresult cuArrayDestroy(CUarray array) {
  return FAKE_CALL(cuArrayDestroy, array) {
    releaseAfterQueuedWork([array] { delete array; });
  };
}

// The layout is not that of sm_90.
CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank, void* address,
                                const cuuint64_t* sizes, const cuuint64_t* strides, const cuuint32_t* box,
                                const cuuint32_t* steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  return FAKE_CALL(cuTensorMapEncodeTiled, map, type, rank, address, sizes, strides, box, steps, interleave, swizzle,
                   promotion, fill) {
    *map = {{reinterpret_cast<std::uint64_t>(address), 0, box[0]}};
  };
}

CUresult cuTexObjectCreate(CUtexObject* texture, const CUDA_RESOURCE_DESC* resource, const CUDA_TEXTURE_DESC* sampling,
                           const CUDA_RESOURCE_VIEW_DESC* view) {
  return FAKE_CALL(cuTexObjectCreate, texture, resource, sampling, view) { *texture = takeTexture(); };
}
CUresult cuTexObjectDestroy(CUtexObject texture) {
  return FAKE_CALL(cuTexObjectDestroy, texture) { textures.reset(texture); };
}
