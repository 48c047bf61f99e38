#include <cudaProfiler.h>
#include <cuda_profiler_api.h>

#include "tools/emulator/cudart/runtime.h"

namespace rewarp::cudart {
namespace {

// Features that the device lacks stay zero.
void setImageLimits(cudaDeviceProp& p) {
  // The limits of one kind of image are attributes with numbers in a row.
  const auto setAll = [](std::span<int> limits, int attribute) {
    for (int& limit : limits) limit = attributeOfDevice(static_cast<CUdevice_attribute>(attribute++));
  };
  p.maxTexture1D = attributeOfDevice(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_WIDTH);
  p.maxTexture1DMipmap = attributeOfDevice(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_MIPMAPPED_WIDTH);
  setAll(p.maxTexture1DLayered, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LAYERED_WIDTH);
  setAll(p.maxTexture2D, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_WIDTH);
  setAll(p.maxTexture2DMipmap, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_MIPMAPPED_WIDTH);
  setAll(p.maxTexture2DLinear, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_WIDTH);
  setAll(p.maxTexture2DGather, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_GATHER_WIDTH);
  setAll(p.maxTexture2DLayered, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_WIDTH);
  setAll(p.maxTexture3D, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH);
  setAll(p.maxTexture3DAlt, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH_ALTERNATE);
  p.maxTextureCubemap = attributeOfDevice(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURECUBEMAP_WIDTH);
  setAll(p.maxTextureCubemapLayered, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURECUBEMAP_LAYERED_WIDTH);
  p.maxSurface1D = attributeOfDevice(CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_WIDTH);
  setAll(p.maxSurface1DLayered, CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_LAYERED_WIDTH);
  setAll(p.maxSurface2D, CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_WIDTH);
  setAll(p.maxSurface2DLayered, CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_WIDTH);
  setAll(p.maxSurface3D, CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_WIDTH);
  p.maxSurfaceCubemap = attributeOfDevice(CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACECUBEMAP_WIDTH);
  setAll(p.maxSurfaceCubemapLayered, CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACECUBEMAP_LAYERED_WIDTH);
}

cudaDeviceProp properties(int device) {
  cudaDeviceProp p{};
  drive(cuDeviceGetName, p.name, static_cast<int>(sizeof p.name), device);
  drive(cuDeviceTotalMem, &p.totalGlobalMem, device);
  drive(cuDeviceGetUuid, &p.uuid, device);
  p.pciBusID = device;
  p.totalConstMem = attributeOfDevice(CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY);
  p.l2CacheSize = attributeOfDevice(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
  p.memoryBusWidth = attributeOfDevice(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH);
  p.major = attributeOfDevice(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  p.minor = attributeOfDevice(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  p.multiProcessorCount = attributeOfDevice(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  p.maxThreadsPerMultiProcessor = attributeOfDevice(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
  p.maxBlocksPerMultiProcessor = attributeOfDevice(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR);
  p.warpSize = attributeOfDevice(CU_DEVICE_ATTRIBUTE_WARP_SIZE);
  p.regsPerBlock = attributeOfDevice(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK);
  p.regsPerMultiprocessor = attributeOfDevice(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR);
  p.sharedMemPerBlock = attributeOfDevice(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
  p.sharedMemPerBlockOptin = attributeOfDevice(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  p.sharedMemPerMultiprocessor = attributeOfDevice(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
  p.reservedSharedMemPerBlock = attributeOfDevice(CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK);
  p.maxThreadsPerBlock = attributeOfDevice(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  p.maxThreadsDim[0] = attributeOfDevice(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X);
  p.maxThreadsDim[1] = attributeOfDevice(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y);
  p.maxThreadsDim[2] = attributeOfDevice(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z);
  p.maxGridSize[0] = attributeOfDevice(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X);
  p.maxGridSize[1] = attributeOfDevice(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y);
  p.maxGridSize[2] = attributeOfDevice(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z);
  p.memPitch = attributeOfDevice(CU_DEVICE_ATTRIBUTE_MAX_PITCH);
  p.textureAlignment = attributeOfDevice(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT);
  p.surfaceAlignment = attributeOfDevice(CU_DEVICE_ATTRIBUTE_SURFACE_ALIGNMENT);
  p.texturePitchAlignment = attributeOfDevice(CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT);
  p.concurrentKernels = attributeOfDevice(CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS);
  p.asyncEngineCount = attributeOfDevice(CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT);
  p.streamPrioritiesSupported = attributeOfDevice(CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED);
  p.computePreemptionSupported = attributeOfDevice(CU_DEVICE_ATTRIBUTE_COMPUTE_PREEMPTION_SUPPORTED);
  p.unifiedAddressing = attributeOfDevice(CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING);
  p.canMapHostMemory = attributeOfDevice(CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY);
  p.hostRegisterSupported = attributeOfDevice(CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED);
  p.canUseHostPointerForRegisteredMem = attributeOfDevice(CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM);
  p.managedMemory = attributeOfDevice(CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY);
  p.concurrentManagedAccess = attributeOfDevice(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS);
  p.memoryPoolsSupported = attributeOfDevice(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED);
  p.cooperativeLaunch = attributeOfDevice(CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH);
  p.clusterLaunch = attributeOfDevice(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH);
  p.globalL1CacheSupported = attributeOfDevice(CU_DEVICE_ATTRIBUTE_GLOBAL_L1_CACHE_SUPPORTED);
  p.localL1CacheSupported = attributeOfDevice(CU_DEVICE_ATTRIBUTE_LOCAL_L1_CACHE_SUPPORTED);
  setImageLimits(p);
  return p;
}

}  // namespace

extern "C" {

cudaError_t cudaGetDeviceCount(int* count) {
  return api([&] { drive(cuDeviceGetCount, count); });
}

cudaError_t cudaGetDevice(int* device) {
  return api([&] { at(device) = currentDevice(); });
}

cudaError_t cudaChooseDevice(int* device, const cudaDeviceProp* wanted) {
  return api([&] {
    require(wanted != nullptr);
    at(device) = 0;
  });
}

cudaError_t cudaSetDevice(int device) {
  return api([&] { drive(cuCtxSetCurrent, primaryContextOf(device)); });
}

cudaError_t cudaInitDevice(int device, unsigned deviceFlags, unsigned flags) {
  return api([&] {
    requireDevice(device);
    if (flags == cudaInitDeviceFlagsAreValid) drive(cuDevicePrimaryCtxSetFlags, device, deviceFlags);
  });
}

cudaError_t cudaSetDeviceFlags(unsigned flags) {
  return api([&] { drive(cuCtxSetFlags, flags); });
}

cudaError_t cudaGetDeviceFlags(unsigned* flags) {
  return api([&] {
    drive(cuCtxGetFlags, flags);
    *flags |= cudaDeviceMapHost;
  });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* described, int device) {
  return api([&] { at(described) = properties(device); });
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  return api([&] { drive(cuDeviceGetAttribute, value, attribute, device); });
}

cudaError_t cudaDeviceGetPCIBusId(char* id, int size, int device) {
  return api([&] { drive(cuDeviceGetPCIBusId, id, size, device); });
}

cudaError_t cudaDeviceGetByPCIBusId(int* device, const char* id) {
  return api([&] { drive(cuDeviceGetByPCIBusId, device, id); });
}

cudaError_t cudaDeviceCanAccessPeer(int* can, int device, int peer) {
  return api([&] { drive(cuDeviceCanAccessPeer, can, device, peer); });
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
  return api([&] { drive(cuCtxEnablePeerAccess, primaryContextOf(peer), flags); });
}

cudaError_t cudaDeviceDisablePeerAccess(int peer) {
  return api([&] { drive(cuCtxDisablePeerAccess, primaryContextOf(peer)); });
}

cudaError_t cudaDriverGetVersion(int* version) {
  return api([&] { drive(cuDriverGetVersion, version); });
}

cudaError_t cudaRuntimeGetVersion(int* version) {
  return api([&] { at(version) = CUDART_VERSION; });
}

cudaError_t cudaDeviceGetLimit(size_t* value, cudaLimit limit) {
  return api([&] { drive(cuCtxGetLimit, value, limit); });
}

cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) {
  return api([&] { drive(cuCtxSetLimit, limit, value); });
}

cudaError_t cudaDeviceGetCacheConfig(cudaFuncCache* config) {
  return api([&] { drive(cuCtxGetCacheConfig, config); });
}

cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache config) {
  return api([&] { drive(cuCtxSetCacheConfig, config); });
}

cudaError_t cudaDeviceSetSharedMemConfig(cudaSharedMemConfig config) {
  return api([&] { drive(cuCtxSetSharedMemConfig, config); });
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return api([&] { drive(cuCtxGetStreamPriorityRange, least, greatest); });
}

cudaError_t cudaDeviceSynchronize() {
  return api([] { drive(cuCtxSynchronize); });
}

cudaError_t cudaDeviceReset() {
  return api([] { drive(cuDevicePrimaryCtxReset, currentDevice()); });
}

cudaError_t cudaCtxResetPersistingL2Cache() {
  return api([] { drive(cuCtxResetPersistingL2Cache); });
}

cudaError_t cudaProfilerStart() {
  return api([] { drive(cuProfilerStart); });
}

cudaError_t cudaProfilerStop() {
  return api([] { drive(cuProfilerStop); });
}

}  // extern "C"

}  // namespace rewarp::cudart
