// The functions of CUDA 12 that differ from their namesakes in CUDA 13, by a comparison of the two toolkits' headers.
#include "tools/emulator/cudart/cuda12.h"

#include <array>
#include <cstddef>
#include <cstring>

#include "tools/emulator/cudart/api/per_thread.h"

namespace rewarp::cudart {
namespace {

// CUDA 13 added to the end of these structs.
constexpr std::size_t kOldPointerAttributesBytes = offsetof(cudaPointerAttributes, reserved);
constexpr std::size_t kOldViewBytes = offsetof(cudaResourceViewDesc, reserved);
constexpr std::size_t kOldResourceBytes = offsetof(cudaResourceDesc, res) + sizeof(cudaResourceDesc{}.res.pitch2D);

// Lets `query` fill in a struct of CUDA 13, and gives the caller as much as its own holds.
template <class Struct, class Query>
cudaError_t queryShorter(Struct* result, std::size_t bytes, Query query) {
  Struct whole{};
  const cudaError_t error = query(result != nullptr ? &whole : nullptr);
  if (error == cudaSuccess) std::memcpy(static_cast<void*>(result), &whole, bytes);
  return error;
}

// CUDA 12's cudaDeviceProp is that of CUDA 13 with eight more members in between. Each run of members here is the same
// in both, and is named after its first.
struct OldDeviceProperties {
#define REWARP_RUN(first, last)                                                                                     \
  std::array<char, offsetof(cudaDeviceProp, last) + sizeof(cudaDeviceProp::last) - offsetof(cudaDeviceProp, first)> \
      first
  REWARP_RUN(name, maxGridSize);
  int clockRate;
  REWARP_RUN(totalConstMem, texturePitchAlignment);
  int deviceOverlap;
  int multiProcessorCount;
  int kernelExecTimeoutEnabled;
  REWARP_RUN(integrated, canMapHostMemory);
  int computeMode;
  REWARP_RUN(maxTexture1D, maxTexture1DMipmap);
  int maxTexture1DLinear;
  REWARP_RUN(maxTexture2D, maxSurfaceCubemapLayered);
  alignas(std::size_t) REWARP_RUN(surfaceAlignment, unifiedAddressing);
  int memoryClockRate;
  REWARP_RUN(memoryBusWidth, localL1CacheSupported);
  alignas(std::size_t) REWARP_RUN(sharedMemPerMultiprocessor, hostNativeAtomicSupported);
  int singleToDoublePrecisionPerfRatio;
  REWARP_RUN(pageableMemoryAccess, cooperativeLaunch);
  int cooperativeMultiDeviceLaunch;
  alignas(std::size_t) REWARP_RUN(sharedMemPerBlockOptin, reservedSharedMemPerBlock);
  REWARP_RUN(hostRegisterSupported, unifiedFunctionPointers);  // from here on, only cudaGetDeviceProperties_v2 has them
  std::array<int, 63> reserved;
#undef REWARP_RUN
};
static_assert(sizeof(OldDeviceProperties) == 1032);

OldDeviceProperties oldProperties(const cudaDeviceProp& p) {
  OldDeviceProperties old{};
  const auto copy = [](auto& run, const auto& first) { std::memcpy(&run, &first, sizeof run); };
  copy(old.name, p);
  copy(old.totalConstMem, p.totalConstMem);
  copy(old.multiProcessorCount, p.multiProcessorCount);
  copy(old.integrated, p.integrated);
  copy(old.maxTexture1D, p.maxTexture1D);
  copy(old.maxTexture2D, p.maxTexture2D);
  copy(old.surfaceAlignment, p.surfaceAlignment);
  copy(old.memoryBusWidth, p.memoryBusWidth);
  copy(old.sharedMemPerMultiprocessor, p.sharedMemPerMultiprocessor);
  copy(old.pageableMemoryAccess, p.pageableMemoryAccess);
  copy(old.sharedMemPerBlockOptin, p.sharedMemPerBlockOptin);
  copy(old.hostRegisterSupported, p.hostRegisterSupported);
  cudaDeviceGetAttribute(&old.clockRate, cudaDevAttrClockRate, 0);
  cudaDeviceGetAttribute(&old.deviceOverlap, cudaDevAttrGpuOverlap, 0);
  cudaDeviceGetAttribute(&old.maxTexture1DLinear, cudaDevAttrMaxTexture1DLinearWidth, 0);
  cudaDeviceGetAttribute(&old.memoryClockRate, cudaDevAttrMemoryClockRate, 0);
  cudaDeviceGetAttribute(&old.singleToDoublePrecisionPerfRatio, cudaDevAttrSingleToDoublePrecisionPerfRatio, 0);
  return old;
}

cudaError_t giveOldProperties(void* result, std::size_t bytes, int device) {
  cudaDeviceProp properties{};
  const cudaError_t error = cudaGetDeviceProperties(result != nullptr ? &properties : nullptr, device);
  if (error != cudaSuccess) return error;
  const OldDeviceProperties old = oldProperties(properties);
  std::memcpy(result, &old, bytes);
  return cudaSuccess;
}

cudaMemLocation locationOfDevice(int device) {
  return {device == cudaCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice, device};
}

// The index that stands for no copy of a batch in particular.
void blameNoCopy(size_t* failed) {
  if (failed != nullptr) *failed = SIZE_MAX;
}

}  // namespace

#define REWARP_RENAMED(old, current) REWARP_JUMP(globl, "cuda12_" #old, #current)
REWARP_RENAMED_FUNCTIONS(REWARP_RENAMED)
#undef REWARP_RENAMED

// NOLINTBEGIN(readability-identifier-naming): the runtime's names behind a prefix
extern "C" {

cudaError_t cuda12_cudaRuntimeGetVersion(int* version) {
  return api([&] { at(version) = cuda12Version; }, "cudaRuntimeGetVersion");
}

cudaError_t cuda12_cudaGetDriverEntryPoint(const char* name, void** function, unsigned long long flags,
                                           cudaDriverEntryPointQueryResult* status) {
  return cudaGetDriverEntryPointByVersion(name, function, cuda12Version, flags, status);
}

cudaError_t cuda12_cudaGetDeviceProperties(void* properties, int device) {
  return giveOldProperties(properties, offsetof(OldDeviceProperties, hostRegisterSupported), device);
}

cudaError_t cuda12_cudaGetDeviceProperties_v2(void* properties, int device) {
  return giveOldProperties(properties, sizeof(OldDeviceProperties), device);
}

cudaError_t cuda12_cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  return queryShorter(attributes, kOldPointerAttributesBytes,
                      [&](auto* whole) { return cudaPointerGetAttributes(whole, pointer); });
}

cudaError_t cuda12_cudaCreateTextureObject(cudaTextureObject_t* handle, const cudaResourceDesc* resource,
                                           const cudaTextureDesc* how, const cudaResourceViewDesc* view) {
  cudaResourceViewDesc whole{};
  if (view != nullptr) std::memcpy(&whole, view, kOldViewBytes);
  return cudaCreateTextureObject(handle, resource, how, view != nullptr ? &whole : nullptr);
}

cudaError_t cuda12_cudaGetTextureObjectResourceDesc(cudaResourceDesc* resource, cudaTextureObject_t handle) {
  return queryShorter(resource, kOldResourceBytes,
                      [&](auto* whole) { return cudaGetTextureObjectResourceDesc(whole, handle); });
}

cudaError_t cuda12_cudaGetSurfaceObjectResourceDesc(cudaResourceDesc* resource, cudaSurfaceObject_t handle) {
  return queryShorter(resource, kOldResourceBytes,
                      [&](auto* whole) { return cudaGetSurfaceObjectResourceDesc(whole, handle); });
}

cudaError_t cuda12_cudaGetTextureObjectResourceViewDesc(cudaResourceViewDesc* view, cudaTextureObject_t handle) {
  return queryShorter(view, kOldViewBytes,
                      [&](auto* whole) { return cudaGetTextureObjectResourceViewDesc(whole, handle); });
}

cudaError_t cuda12_cudaMemAdvise(const void* pointer, size_t count, cudaMemoryAdvise advice, int device) {
  return cudaMemAdvise(pointer, count, advice, locationOfDevice(device));
}

cudaError_t cuda12_cudaMemPrefetchAsync(const void* pointer, size_t count, int device, cudaStream_t stream) {
  return cudaMemPrefetchAsync(pointer, count, locationOfDevice(device), 0, stream);
}

cudaError_t cuda12_cudaMemcpyBatchAsync(void** to, void** from, size_t* sizes, size_t count,
                                        cudaMemcpyAttributes* attributes, size_t* indices, size_t attributeCount,
                                        size_t* failed, cudaStream_t stream) {
  blameNoCopy(failed);
  return cudaMemcpyBatchAsync(to, from, sizes, count, attributes, indices, attributeCount, stream);
}

cudaError_t cuda12_cudaMemcpy3DBatchAsync(size_t count, cudaMemcpy3DBatchOp* operations, size_t* failed,
                                          unsigned long long flags, cudaStream_t stream) {
  blameNoCopy(failed);
  return cudaMemcpy3DBatchAsync(count, operations, flags, stream);
}

cudaError_t cuda12_cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                            unsigned long long* id) {
  return cudaStreamGetCaptureInfo(stream, status, id, nullptr, nullptr, nullptr, nullptr);
}

cudaError_t cuda12_cudaStreamGetCaptureInfo_v2(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                               unsigned long long* id, cudaGraph_t* graph,
                                               const cudaGraphNode_t** after, size_t* count) {
  return cudaStreamGetCaptureInfo(stream, status, id, graph, after, nullptr, count);
}

cudaError_t cuda12_cudaStreamUpdateCaptureDependencies(cudaStream_t stream, cudaGraphNode_t* nodes, size_t count,
                                                       unsigned flags) {
  return cudaStreamUpdateCaptureDependencies(stream, nodes, nullptr, count, flags);
}

cudaError_t cuda12_cudaGraphAddNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* parents,
                                    size_t count, cudaGraphNodeParams* parameters) {
  return cudaGraphAddNode(node, graph, parents, nullptr, count, parameters);
}

cudaError_t cuda12_cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t* from, const cudaGraphNode_t* to,
                                            size_t count) {
  return cudaGraphAddDependencies(graph, from, to, nullptr, count);
}

cudaError_t cuda12_cudaGraphRemoveDependencies(cudaGraph_t graph, const cudaGraphNode_t* from,
                                               const cudaGraphNode_t* to, size_t count) {
  return cudaGraphRemoveDependencies(graph, from, to, nullptr, count);
}

cudaError_t cuda12_cudaGraphGetEdges(cudaGraph_t graph, cudaGraphNode_t* from, cudaGraphNode_t* to, size_t* count) {
  return cudaGraphGetEdges(graph, from, to, nullptr, count);
}

cudaError_t cuda12_cudaGraphNodeGetDependencies(cudaGraphNode_t node, cudaGraphNode_t* parents, size_t* count) {
  return cudaGraphNodeGetDependencies(node, parents, nullptr, count);
}

cudaError_t cuda12_cudaGraphNodeGetDependentNodes(cudaGraphNode_t node, cudaGraphNode_t* children, size_t* count) {
  return cudaGraphNodeGetDependentNodes(node, children, nullptr, count);
}

REWARP_PTSZ(cuda12_cudaGetDriverEntryPoint)
REWARP_PTSZ(cuda12_cudaMemPrefetchAsync)
REWARP_PTSZ(cuda12_cudaMemcpyBatchAsync)
REWARP_PTSZ(cuda12_cudaMemcpy3DBatchAsync)
REWARP_PTSZ(cuda12_cudaStreamGetCaptureInfo)
REWARP_PTSZ(cuda12_cudaStreamGetCaptureInfo_v2)
REWARP_PTSZ(cuda12_cudaStreamUpdateCaptureDependencies)

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

}  // namespace rewarp::cudart
