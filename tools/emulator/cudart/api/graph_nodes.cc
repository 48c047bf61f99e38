#include <cstring>

#include "tools/emulator/cudart/api/conversions.h"
#include "tools/emulator/cudart/registry.h"

namespace rewarp::cudart {
namespace {

// The older structs are prefixes of those in CUgraphNodeParams.
template <class Parameters>
CUgraphNodeParams nodeOf(CUgraphNodeType type, const Parameters& parameters) {
  CUgraphNodeParams node{.type = type};
  std::memcpy(node.reserved1, static_cast<const void*>(&parameters),
              sizeof(Parameters));  // NOLINT(bugprone-sizeof-expression): may be a handle
  return node;
}

CUgraphNodeParams kernelNode(const cudaKernelNodeParams& p) {
  return nodeOf(CU_GRAPH_NODE_TYPE_KERNEL, driverLaunch(p));
}

CUgraphNodeParams copyNode(const cudaMemcpy3DParms& p) {
  CUgraphNodeParams node{.type = CU_GRAPH_NODE_TYPE_MEMCPY};
  node.memcpy.copyParams = driverCopy(p);
  return node;
}

CUgraphNodeParams anyNode(const cudaGraphNodeParams& p) {
  if (p.type == cudaGraphNodeTypeMemcpy) return copyNode(p.memcpy.copyParams);
  if (p.type != cudaGraphNodeTypeKernel) return nodeOf(as<CUgraphNodeType>(p.type), p.reserved1);
  const auto& k = p.kernel;
  return kernelNode({k.func, k.gridDim, k.blockDim, k.sharedMemBytes, k.kernelParams, k.extra});
}

}  // namespace

// Adding a node, changing it, and changing it in an executable graph all take the same arguments.
// NOLINTBEGIN(bugprone-macro-parentheses): defines functions
#define REWARP_NODE_CALLS(adds, sets, setsInExec, parameters, ...)                                               \
  cudaError_t adds(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* parents, size_t parentCount, \
                   __VA_ARGS__) {                                                                                \
    return api([&] {                                                                                             \
      CUgraphNodeParams same = parameters;                                                                       \
      drive(cuGraphAddNode, node, graph, parents, nullptr, parentCount, &same);                                  \
    });                                                                                                          \
  }                                                                                                              \
  cudaError_t sets(cudaGraphNode_t node, __VA_ARGS__) {                                                          \
    return api([&] {                                                                                             \
      CUgraphNodeParams same = parameters;                                                                       \
      drive(cuGraphNodeSetParams, node, &same);                                                                  \
    });                                                                                                          \
  }                                                                                                              \
  cudaError_t setsInExec(cudaGraphExec_t exec, cudaGraphNode_t node, __VA_ARGS__) {                              \
    return api([&] {                                                                                             \
      CUgraphNodeParams same = parameters;                                                                       \
      drive(cuGraphExecNodeSetParams, exec, node, &same);                                                        \
    });                                                                                                          \
  }
// NOLINTEND(bugprone-macro-parentheses)

extern "C" {

REWARP_NODE_CALLS(cudaGraphAddKernelNode, cudaGraphKernelNodeSetParams, cudaGraphExecKernelNodeSetParams,
                  kernelNode(at(p)), const cudaKernelNodeParams* p)
REWARP_NODE_CALLS(cudaGraphAddMemcpyNode, cudaGraphMemcpyNodeSetParams, cudaGraphExecMemcpyNodeSetParams,
                  copyNode(at(p)), const cudaMemcpy3DParms* p)
REWARP_NODE_CALLS(cudaGraphAddMemcpyNode1D, cudaGraphMemcpyNodeSetParams1D, cudaGraphExecMemcpyNodeSetParams1D,
                  copyNode(linearCopy(to, from, count, kind)), void* to, const void* from, size_t count,
                  cudaMemcpyKind kind)
REWARP_NODE_CALLS(cudaGraphAddMemcpyNodeToSymbol, cudaGraphMemcpyNodeSetParamsToSymbol,
                  cudaGraphExecMemcpyNodeSetParamsToSymbol, copyNode(copyToSymbol(to, from, count, offset, kind)),
                  const void* to, const void* from, size_t count, size_t offset, cudaMemcpyKind kind)
REWARP_NODE_CALLS(cudaGraphAddMemcpyNodeFromSymbol, cudaGraphMemcpyNodeSetParamsFromSymbol,
                  cudaGraphExecMemcpyNodeSetParamsFromSymbol, copyNode(copyFromSymbol(to, from, count, offset, kind)),
                  void* to, const void* from, size_t count, size_t offset, cudaMemcpyKind kind)
REWARP_NODE_CALLS(cudaGraphAddMemsetNode, cudaGraphMemsetNodeSetParams, cudaGraphExecMemsetNodeSetParams,
                  nodeOf(CU_GRAPH_NODE_TYPE_MEMSET, at(p)), const cudaMemsetParams* p)
REWARP_NODE_CALLS(cudaGraphAddHostNode, cudaGraphHostNodeSetParams, cudaGraphExecHostNodeSetParams,
                  nodeOf(CU_GRAPH_NODE_TYPE_HOST, at(p)), const cudaHostNodeParams* p)
REWARP_NODE_CALLS(cudaGraphAddEventRecordNode, cudaGraphEventRecordNodeSetEvent, cudaGraphExecEventRecordNodeSetEvent,
                  nodeOf(CU_GRAPH_NODE_TYPE_EVENT_RECORD, event), cudaEvent_t event)
REWARP_NODE_CALLS(cudaGraphAddEventWaitNode, cudaGraphEventWaitNodeSetEvent, cudaGraphExecEventWaitNodeSetEvent,
                  nodeOf(CU_GRAPH_NODE_TYPE_WAIT_EVENT, event), cudaEvent_t event)

cudaError_t cudaGraphAddNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* parents,
                             const cudaGraphEdgeData* data, size_t count, cudaGraphNodeParams* p) {
  return api([&] {
    CUgraphNodeParams same = anyNode(at(p));
    drive(cuGraphAddNode, node, graph, parents, data, count, &same);
    if (p->type == cudaGraphNodeTypeMemAlloc) p->alloc.dptr = as<void*>(same.alloc.dptr);
  });
}

cudaError_t cudaGraphNodeSetParams(cudaGraphNode_t node, cudaGraphNodeParams* p) {
  return api([&] {
    CUgraphNodeParams same = anyNode(at(p));
    drive(cuGraphNodeSetParams, node, &same);
  });
}

cudaError_t cudaGraphExecNodeSetParams(cudaGraphExec_t exec, cudaGraphNode_t node, cudaGraphNodeParams* p) {
  return api([&] {
    CUgraphNodeParams same = anyNode(at(p));
    drive(cuGraphExecNodeSetParams, exec, node, &same);
  });
}

cudaError_t cudaGraphAddChildGraphNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* parents,
                                       size_t parentCount, cudaGraph_t child) {
  return api([&] { drive(cuGraphAddChildGraphNode, node, graph, parents, parentCount, child); });
}

cudaError_t cudaGraphExecChildGraphNodeSetParams(cudaGraphExec_t exec, cudaGraphNode_t node, cudaGraph_t child) {
  return api([&] { drive(cuGraphExecChildGraphNodeSetParams, exec, node, child); });
}

cudaError_t cudaGraphAddEmptyNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* parents,
                                  size_t parentCount) {
  return api([&] { drive(cuGraphAddEmptyNode, node, graph, parents, parentCount); });
}

cudaError_t cudaGraphAddMemAllocNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* parents,
                                     size_t parentCount, cudaMemAllocNodeParams* p) {
  return api([&] { drive(cuGraphAddMemAllocNode, node, graph, parents, parentCount, p); });
}

cudaError_t cudaGraphAddMemFreeNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* parents,
                                    size_t parentCount, void* address) {
  return api([&] { drive(cuGraphAddMemFreeNode, node, graph, parents, parentCount, address); });
}

cudaError_t cudaGraphNodeGetType(cudaGraphNode_t node, cudaGraphNodeType* type) {
  return api([&] { drive(cuGraphNodeGetType, node, type); });
}

cudaError_t cudaGraphKernelNodeGetParams(cudaGraphNode_t node, cudaKernelNodeParams* p) {
  return api([&] {
    CUDA_KERNEL_NODE_PARAMS k{};
    drive(cuGraphKernelNodeGetParams, node, &k);
    const void* twin = registry().twinOf(k.kern);
    at(p) = {twin != nullptr ? const_cast<void*>(twin) : k.kern,
             {k.gridDimX, k.gridDimY, k.gridDimZ},
             {k.blockDimX, k.blockDimY, k.blockDimZ},
             k.sharedMemBytes,
             k.kernelParams,
             k.extra};
  });
}

cudaError_t cudaGraphMemcpyNodeGetParams(cudaGraphNode_t node, cudaMemcpy3DParms* p) {
  return api([&] {
    CUDA_MEMCPY3D c{};
    drive(cuGraphMemcpyNodeGetParams, node, &c);
    auto* from = as<cudaArray_t>(c.srcArray);
    auto* to = as<cudaArray_t>(c.dstArray);
    at(p) = {.srcArray = from,
             .srcPos = {c.srcXInBytes / elementBytesOf(from), c.srcY, c.srcZ},
             .srcPtr = {as<void*>(c.srcDevice), c.srcPitch, c.WidthInBytes, c.srcHeight},
             .dstArray = to,
             .dstPos = {c.dstXInBytes / elementBytesOf(to), c.dstY, c.dstZ},
             .dstPtr = {as<void*>(c.dstDevice), c.dstPitch, c.WidthInBytes, c.dstHeight},
             .extent = {c.WidthInBytes / elementBytesOf(from != nullptr ? from : to), c.Height, c.Depth},
             .kind = cudaMemcpyDefault};
  });
}

cudaError_t cudaGraphMemsetNodeGetParams(cudaGraphNode_t node, cudaMemsetParams* p) {
  return api([&] { drive(cuGraphMemsetNodeGetParams, node, p); });
}

cudaError_t cudaGraphHostNodeGetParams(cudaGraphNode_t node, cudaHostNodeParams* p) {
  return api([&] { drive(cuGraphHostNodeGetParams, node, p); });
}

cudaError_t cudaGraphChildGraphNodeGetGraph(cudaGraphNode_t node, cudaGraph_t* graph) {
  return api([&] { drive(cuGraphChildGraphNodeGetGraph, node, graph); });
}

cudaError_t cudaGraphEventRecordNodeGetEvent(cudaGraphNode_t node, cudaEvent_t* event) {
  return api([&] { drive(cuGraphEventRecordNodeGetEvent, node, event); });
}

cudaError_t cudaGraphEventWaitNodeGetEvent(cudaGraphNode_t node, cudaEvent_t* event) {
  return api([&] { drive(cuGraphEventWaitNodeGetEvent, node, event); });
}

cudaError_t cudaGraphMemAllocNodeGetParams(cudaGraphNode_t node, cudaMemAllocNodeParams* p) {
  return api([&] { drive(cuGraphMemAllocNodeGetParams, node, p); });
}

cudaError_t cudaGraphMemFreeNodeGetParams(cudaGraphNode_t node, void* address) {
  return api([&] { drive(cuGraphMemFreeNodeGetParams, node, address); });
}

cudaError_t cudaGraphKernelNodeGetAttribute(cudaGraphNode_t node, cudaLaunchAttributeID name,
                                            cudaLaunchAttributeValue* value) {
  return api([&] { drive(cuGraphKernelNodeGetAttribute, node, name, value); });
}

cudaError_t cudaGraphKernelNodeSetAttribute(cudaGraphNode_t node, cudaLaunchAttributeID name,
                                            const cudaLaunchAttributeValue* value) {
  return api([&] { drive(cuGraphKernelNodeSetAttribute, node, name, value); });
}

}  // extern "C"

}  // namespace rewarp::cudart
