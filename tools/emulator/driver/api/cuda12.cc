// The spellings that CUDA 12's cuda.h gives a program, where CUDA 13's gives a later one. Each calls that later one.
#include "tools/emulator/driver/api/per_thread.h"

namespace rewarp::emulator {
namespace {

CUmemLocation locationOfDevice(CUdevice device) {
  return {device == CU_DEVICE_CPU ? CU_MEM_LOCATION_TYPE_HOST : CU_MEM_LOCATION_TYPE_DEVICE, device};
}

// The index that stands for no copy of a batch in particular.
void blameNoCopy(size_t* failed) { offer(failed, SIZE_MAX); }

}  // namespace

// Our cuda.h makes macros of the old names, so they stand only in the labels.
// NOLINTBEGIN(bugprone-macro-parentheses): defines functions
#define REWARP_OLD(symbol, ...)                   \
  CUresult old##symbol(__VA_ARGS__) asm(#symbol); \
  CUresult old##symbol(__VA_ARGS__)
// The same, with a twin for the per-thread default stream.
#define REWARP_OLD_PTSZ(symbol, ...)                                                                            \
  CUresult old##symbol(__VA_ARGS__) asm(#symbol);                                                               \
  [[gnu::used]] static decltype(&old##symbol) resolveOld##symbol() { return withPerThreadStream<old##symbol>; } \
  [[gnu::ifunc("resolveOld" #symbol)]] decltype(old##symbol) symbol##_ptsz;                                     \
  CUresult old##symbol(__VA_ARGS__)
// NOLINTEND(bugprone-macro-parentheses)

// NOLINTBEGIN(readability-identifier-naming): the driver's names behind a prefix
extern "C" {

REWARP_OLD(cuDeviceGetUuid, CUuuid* uuid, CUdevice device) { return cuDeviceGetUuid(uuid, device); }

REWARP_OLD(cuCtxCreate_v2, CUcontext* context, unsigned flags, CUdevice device) {
  return cuCtxCreate(context, nullptr, flags, device);
}

REWARP_OLD(cuCtxCreate_v3, CUcontext* context, CUexecAffinityParam* affinities, int count, unsigned flags,
           CUdevice device) {
  CUctxCreateParams parameters{affinities, count, nullptr};
  return cuCtxCreate(context, count == 0 ? nullptr : &parameters, flags, device);
}

REWARP_OLD(cuEventElapsedTime, float* milliseconds, CUevent start, CUevent end) {
  return cuEventElapsedTime(milliseconds, start, end);
}

REWARP_OLD(cuMemAdvise, CUdeviceptr address, size_t count, CUmem_advise advice, CUdevice device) {
  return cuMemAdvise(address, count, advice, locationOfDevice(device));
}

REWARP_OLD_PTSZ(cuMemPrefetchAsync, CUdeviceptr address, size_t count, CUdevice device, CUstream stream) {
  return cuMemPrefetchAsync(address, count, locationOfDevice(device), 0, stream);
}

REWARP_OLD_PTSZ(cuMemcpyBatchAsync, CUdeviceptr* to, CUdeviceptr* from, size_t* sizes, size_t count,
                CUmemcpyAttributes* attributes, size_t* indices, size_t attributeCount, size_t* failed,
                CUstream stream) {
  blameNoCopy(failed);
  return cuMemcpyBatchAsync(to, from, sizes, count, attributes, indices, attributeCount, stream);
}

REWARP_OLD_PTSZ(cuMemcpy3DBatchAsync, size_t count, CUDA_MEMCPY3D_BATCH_OP* operations, size_t* failed,
                unsigned long long flags, CUstream stream) {
  blameNoCopy(failed);
  return cuMemcpy3DBatchAsync(count, operations, flags, stream);
}

REWARP_OLD_PTSZ(cuStreamGetCaptureInfo_v2, CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id,
                CUgraph* graph, const CUgraphNode** after, size_t* count) {
  return cuStreamGetCaptureInfo(stream, status, id, graph, after, nullptr, count);
}

REWARP_OLD_PTSZ(cuStreamUpdateCaptureDependencies, CUstream stream, CUgraphNode* nodes, size_t count, unsigned flags) {
  return cuStreamUpdateCaptureDependencies(stream, nodes, nullptr, count, flags);
}

REWARP_OLD(cuGraphAddNode, CUgraphNode* node, CUgraph graph, const CUgraphNode* parents, size_t count,
           CUgraphNodeParams* parameters) {
  return cuGraphAddNode(node, graph, parents, nullptr, count, parameters);
}

REWARP_OLD(cuGraphAddDependencies, CUgraph graph, const CUgraphNode* from, const CUgraphNode* to, size_t count) {
  return cuGraphAddDependencies(graph, from, to, nullptr, count);
}

REWARP_OLD(cuGraphRemoveDependencies, CUgraph graph, const CUgraphNode* from, const CUgraphNode* to, size_t count) {
  return cuGraphRemoveDependencies(graph, from, to, nullptr, count);
}

REWARP_OLD(cuGraphGetEdges, CUgraph graph, CUgraphNode* from, CUgraphNode* to, size_t* count) {
  return cuGraphGetEdges(graph, from, to, nullptr, count);
}

REWARP_OLD(cuGraphNodeGetDependencies, CUgraphNode node, CUgraphNode* parents, size_t* count) {
  return cuGraphNodeGetDependencies(node, parents, nullptr, count);
}

REWARP_OLD(cuGraphNodeGetDependentNodes, CUgraphNode node, CUgraphNode* children, size_t* count) {
  return cuGraphNodeGetDependentNodes(node, children, nullptr, count);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

}  // namespace rewarp::emulator
