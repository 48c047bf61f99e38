#include <array>

#include "tools/emulator/cudart/registry.h"

namespace rewarp::cudart {
namespace {

// Unlike the driver, the runtime takes a request for no bytes.
void* allocatePitched(std::size_t& pitch, std::size_t width, std::size_t height, std::size_t depth) {
  void* memory = nullptr;
  std::size_t rows = 0;
  require(!__builtin_mul_overflow(height, depth, &rows), cudaErrorMemoryAllocation);
  pitch = 0;
  if (width > 0 && rows > 0) drive(cuMemAllocPitch, &memory, &pitch, width, rows, 4);
  return memory;
}

cudaPointerAttributes attributesOfPointer(const void* pointer) {
  cudaPointerAttributes a{};
  unsigned managed = 0;
  std::array names = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                      CU_POINTER_ATTRIBUTE_DEVICE_POINTER, CU_POINTER_ATTRIBUTE_HOST_POINTER,
                      CU_POINTER_ATTRIBUTE_IS_MANAGED};
  std::array<void*, names.size()> places = {&a.type, &a.device, &a.devicePointer, &a.hostPointer, &managed};
  drive(cuPointerGetAttributes, names.size(), names.data(), places.data(), pointer);
  if (managed != 0) a.type = cudaMemoryTypeManaged;
  if (a.type == cudaMemoryTypeUnregistered) a.hostPointer = const_cast<void*>(pointer);
  return a;
}

}  // namespace

extern "C" {

cudaError_t cudaMalloc(void** pointer, size_t size) {
  return api([&] {
    at(pointer) = nullptr;
    if (size > 0) drive(cuMemAlloc, pointer, size);
  });
}

cudaError_t cudaMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height) {
  return api([&] {
    at(pointer) = nullptr;
    *pointer = allocatePitched(at(pitch), width, height, 1);
  });
}

cudaError_t cudaMalloc3D(cudaPitchedPtr* memory, cudaExtent extent) {
  return api([&] {
    at(memory) = {nullptr, 0, extent.width, extent.height};
    memory->ptr = allocatePitched(memory->pitch, extent.width, extent.height, extent.depth);
  });
}

cudaError_t cudaMallocManaged(void** pointer, size_t size, unsigned flags) {
  return api([&] { drive(cuMemAllocManaged, pointer, size, flags); });
}

cudaError_t cudaMallocHost(void** pointer, size_t size) {
  return api([&] { drive(cuMemAllocHost, pointer, size); });
}

cudaError_t cudaHostAlloc(void** pointer, size_t size, unsigned flags) {
  return api([&] { drive(cuMemHostAlloc, pointer, size, flags); });
}

cudaError_t cudaHostRegister(void* pointer, size_t size, unsigned flags) {
  return api([&] { drive(cuMemHostRegister, pointer, size, flags); });
}

cudaError_t cudaFree(void* pointer) {
  return api([&] { drive(cuMemFree, pointer); });
}

cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t* handle, void* pointer) {
  return api([&] { drive(cuIpcGetMemHandle, handle, pointer); });
}

cudaError_t cudaIpcOpenMemHandle(void** pointer, cudaIpcMemHandle_t handle, unsigned flags) {
  return api([&] { drive(cuIpcOpenMemHandle, pointer, handle, flags); });
}

cudaError_t cudaIpcCloseMemHandle(void* pointer) {
  return api([&] { drive(cuIpcCloseMemHandle, pointer); });
}

cudaError_t cudaFreeHost(void* pointer) {
  return api([&] { drive(cuMemFreeHost, pointer); });
}

cudaError_t cudaHostUnregister(void* pointer) {
  return api([&] { drive(cuMemHostUnregister, pointer); });
}

cudaError_t cudaMallocAsync(void** pointer, size_t size, cudaStream_t stream) {
  return api([&] { drive(cuMemAllocAsync, pointer, size, stream); });
}

cudaError_t cudaMallocFromPoolAsync(void** pointer, size_t size, cudaMemPool_t pool, cudaStream_t stream) {
  return api([&] { drive(cuMemAllocFromPoolAsync, pointer, size, pool, stream); });
}

cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) {
  return api([&] { drive(cuMemFreeAsync, pointer, stream); });
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int device) {
  return api([&] { drive(cuDeviceGetDefaultMemPool, pool, device); });
}

cudaError_t cudaDeviceGetMemPool(cudaMemPool_t* pool, int device) {
  return api([&] { drive(cuDeviceGetMemPool, pool, device); });
}

cudaError_t cudaDeviceSetMemPool(int device, cudaMemPool_t pool) {
  return api([&] { drive(cuDeviceSetMemPool, device, pool); });
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* described) {
  return api([&] { drive(cuMemPoolCreate, pool, described); });
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool) {
  return api([&] { drive(cuMemPoolDestroy, pool); });
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t kept) {
  return api([&] { drive(cuMemPoolTrimTo, pool, kept); });
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, cudaMemPoolAttr name, void* value) {
  return api([&] { drive(cuMemPoolGetAttribute, pool, name, value); });
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr name, void* value) {
  return api([&] { drive(cuMemPoolSetAttribute, pool, name, value); });
}

cudaError_t cudaDeviceGraphMemTrim(int device) {
  return api([&] { drive(cuDeviceGraphMemTrim, device); });
}

cudaError_t cudaMemPrefetchAsync(const void* pointer, size_t count, cudaMemLocation location, unsigned flags,
                                 cudaStream_t stream) {
  return api([&] { drive(cuMemPrefetchAsync, pointer, count, location, flags, stream); });
}

cudaError_t cudaMemPrefetchBatchAsync(void** pointers, size_t* sizes, size_t count, cudaMemLocation* locations,
                                      size_t* indices, size_t locationCount, unsigned long long flags,
                                      cudaStream_t stream) {
  return api([&] {
    drive(cuMemPrefetchBatchAsync, pointers, sizes, count, locations, indices, locationCount, flags, stream);
  });
}

cudaError_t cudaMemAdvise(const void* pointer, size_t count, cudaMemoryAdvise advice, cudaMemLocation location) {
  return api([&] { drive(cuMemAdvise, pointer, count, advice, location); });
}

cudaError_t cudaStreamAttachMemAsync(cudaStream_t stream, void* pointer, size_t count, unsigned flags) {
  return api([&] { drive(cuStreamAttachMemAsync, stream, pointer, count, flags); });
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return api([&] { drive(cuMemGetInfo, free, total); });
}

cudaError_t cudaHostGetDevicePointer(void** device, void* host, unsigned flags) {
  return api([&] { drive(cuMemHostGetDevicePointer, device, host, flags); });
}

cudaError_t cudaHostGetFlags(unsigned* flags, void* host) {
  return api([&] { drive(cuMemHostGetFlags, flags, host); });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  return api([&] { at(attributes) = attributesOfPointer(pointer); });
}

cudaError_t cudaGetSymbolAddress(void** address, const void* symbol) {
  return api([&] { at(address) = registry().symbol(symbol).data(); });
}

cudaError_t cudaGetSymbolSize(size_t* size, const void* symbol) {
  return api([&] { at(size) = registry().symbol(symbol).size(); });
}

}  // extern "C"

}  // namespace rewarp::cudart
