#include "tools/emulator/driver/api/contents.h"

namespace rewarp::emulator {
namespace {

using Memory = AddressSpace::Kind;

CUdeviceptr allocateNow(std::size_t size, Memory kind, unsigned flags = 0) {
  state().streams.requireNoStrictCapture();
  return state().memory.allocate(size, {kind, flags, &currentContext()});
}

void allocatePinned(void*& address, std::size_t size, unsigned flags) {
  require(flags <= (CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED));
  address = pointerTo(allocateNow(size, Memory::Pinned, flags));
  record(cuMemHostAlloc_args{&address, size, flags});
}

CUdeviceptr allocateOnStream(std::size_t size, CUmemoryPool pool, CUstream stream) {
  auto& counters = state().pools[pool].attributes;
  if (state().streams.isCapturing(stream))
    return state().streams.capture(stream, allocationContent(size))->content.parameters.alloc.dptr;
  CUdeviceptr address = state().memory.allocate(size, {Memory::Pool});
  record(cuMemAllocAsync_args{&address, size, stream});
  state().poolOf[address] = pool;
  counters[CU_MEMPOOL_ATTR_USED_MEM_CURRENT] += size;
  counters[CU_MEMPOOL_ATTR_USED_MEM_HIGH] =
      std::max(counters[CU_MEMPOOL_ATTR_USED_MEM_HIGH], counters[CU_MEMPOOL_ATTR_USED_MEM_CURRENT]);
  return address;
}

void releaseBlock(std::uint64_t address) {
  if (const auto pooled = state().poolOf.extract(address)) {
    pooled.mapped()->attributes[CU_MEMPOOL_ATTR_USED_MEM_CURRENT] -= state().memory.find(address)->range.size();
  }
  state().graphs.liveAllocations.erase(address);
  state().memory.release(address);
}

void freeNow(CUdeviceptr address, std::initializer_list<Memory> kinds) {
  if (address == 0) return;
  state().streams.requireNoStrictCapture();
  require(state().memory.startsAt(address, kinds));
  record(cuMemFree_v2_args{address});
  releaseBlock(address);
}

void freeOnStream(CUdeviceptr address, CUstream stream) {
  if (address == 0) return;
  if (state().streams.isCapturing(stream)) {
    state().streams.capture(stream, freeContent(address));
    return;
  }
  require(state().memory.startsAt(address, {Memory::Device, Memory::Pool, Memory::Graph}));
  record(cuMemFreeAsync_args{address, stream});
  releaseBlock(address);
}

const AddressSpace::Block& pinnedAt(const void* pointer) {
  const AddressSpace::Entry& entry = at(state().memory.find(addressOf(pointer)));
  require(!onDevice(entry.value.kind));
  return entry.value;
}

// There is only one memory here, so advice about where managed bytes should lie changes nothing.
void requireManaged(CUdeviceptr address, std::size_t count) {
  require(state().memory.isManaged(address));
  state().memory.requireUsable(Range::sized(address, count), false);
}

}  // namespace

Content allocationContent(std::size_t size) {
  require(size > 0);
  Content content(CU_GRAPH_NODE_TYPE_MEM_ALLOC);
  content.parameters.alloc.bytesize = size;
  content.parameters.alloc.dptr = state().memory.allocate(size, {Memory::Graph});
  return content;
}

Content freeContent(CUdeviceptr address) {
  require(state().memory.startsAt(address, {Memory::Graph}));
  Content content(CU_GRAPH_NODE_TYPE_MEM_FREE);
  content.parameters.free.dptr = address;
  return content;
}

extern "C" {

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
  return api([&] {
    at(address) = 0;
    require(size > 0);
    *address = allocateNow(size, Memory::Device);
    record(cuMemAlloc_v2_args{address, size});
  });
}

CUresult cuMemAllocPitch(CUdeviceptr* address, size_t* pitch, size_t width, size_t height, unsigned elementSize) {
  return api([&] {
    at(address) = 0;
    require(width > 0 && height > 0 && (elementSize == 4 || elementSize == 8 || elementSize == 16));
    at(pitch) = roundUp(width, attributeOfDevice(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT));
    std::size_t size = 0;
    require(*pitch >= width && !__builtin_mul_overflow(*pitch, height, &size), CUDA_ERROR_OUT_OF_MEMORY);
    *address = allocateNow(size, Memory::Device);
    record(cuMemAllocPitch_v2_args{address, pitch, width, height, elementSize});
  });
}

CUresult cuMemAllocManaged(CUdeviceptr* address, size_t size, unsigned flags) {
  return api([&] {
    at(address) = 0;
    require(size > 0 && (flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST));
    *address = allocateNow(size, Memory::Managed, flags);
    record(cuMemAllocManaged_args{address, size, flags});
  });
}

CUresult cuMemAllocHost(void** pointer, size_t size) {
  return api([&] { allocatePinned(at(pointer), size, 0); });
}

CUresult cuMemHostAlloc(void** pointer, size_t size, unsigned flags) {
  return api([&] { allocatePinned(at(pointer), size, flags); });
}

CUresult cuMemHostRegister(void* pointer, size_t size, unsigned flags) {
  return api([&] {
    state().memory.adopt(Range::sized(addressOf(pointer), size), {Memory::Registered, flags, &currentContext()});
    record(cuMemHostRegister_v2_args{pointer, size, flags});
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return api([&] { freeNow(address, {Memory::Device, Memory::Pool, Memory::Graph, Memory::Managed}); });
}

CUresult cuMemFreeHost(void* pointer) {
  return api([&] { freeNow(addressOf(pointer), {Memory::Pinned}); });
}

CUresult cuMemHostUnregister(void* pointer) {
  return api([&] {
    require(state().memory.startsAt(addressOf(pointer), {Memory::Registered}), CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
    freeNow(addressOf(pointer), {Memory::Registered});
  });
}

CUresult cuMemAllocAsync(CUdeviceptr* address, size_t size, CUstream stream) {
  return api([&] {
    at(address) = 0;
    *address = allocateOnStream(size, state().currentPool, stream);
  });
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, size_t size, CUmemoryPool pool, CUstream stream) {
  return api([&] {
    at(address) = 0;
    *address = allocateOnStream(size, pool, stream);
  });
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  return api([&] { freeOnStream(address, stream); });
}

CUresult cuMemPrefetchAsync(CUdeviceptr address, size_t count, CUmemLocation location, unsigned flags,
                            CUstream stream) {
  return api([&] {
    requireManaged(address, count);
    if (!state().streams.isCapturing(stream))
      record(cuMemPrefetchAsync_v2_args{address, count, location, flags, stream});
  });
}

CUresult cuMemPrefetchBatchAsync(CUdeviceptr* addresses, size_t* sizes, size_t count, CUmemLocation* locations,
                                 size_t* indices, size_t locationCount, unsigned long long flags, CUstream stream) {
  return api([&] {
    requireBatchStream(stream);
    require(count > 0 && flags == 0 && locations != nullptr && locationCount > 0 && at(indices) == 0);
    for (size_t i = 0; i < count; ++i) requireManaged(listAt(addresses, count)[i], listAt(sizes, count)[i]);
    if (state().streams.isCapturing(stream)) return;
    record(cuMemPrefetchBatchAsync_args{addresses, sizes, count, locations, indices, locationCount, flags, stream});
  });
}

CUresult cuMemAdvise(CUdeviceptr address, size_t count, CUmem_advise, CUmemLocation) {
  return api([&] { requireManaged(address, count); });
}

CUresult cuStreamAttachMemAsync(CUstream stream, CUdeviceptr address, size_t count, unsigned flags) {
  return api([&] {
    requireManaged(address, count);
    state().streams.requireUncaptured(stream);
    record(cuStreamAttachMemAsync_args{stream, address, count, flags});
  });
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  return api([&] {
    currentContext();
    offer(total, kDeviceBytes);
    offer(free, kDeviceBytes - state().memory.deviceBytesUsed());
  });
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr* device, void* host, unsigned flags) {
  return api([&] {
    require(flags == 0);
    pinnedAt(host);
    at(device) = addressOf(host);
  });
}

CUresult cuMemHostGetFlags(unsigned* flags, void* host) {
  return api([&] { at(flags) = pinnedAt(host).flags | CU_MEMHOSTALLOC_DEVICEMAP; });
}

}  // extern "C"

}  // namespace rewarp::emulator
