#include "tools/emulator/driver/api/contents.h"

namespace rewarp::emulator {
namespace {

Content childContent(CUgraph graph) {
  Content content(CU_GRAPH_NODE_TYPE_GRAPH);
  content.parameters.graph.graph = &graphStore().graphs[graph];
  return content;
}

Content stepsContent(const CUDA_BATCH_MEM_OP_NODE_PARAMS& p) { return valuesContent(listAt(p.paramArray, p.count)); }

Content allocationAt(CUdeviceptr& address, std::size_t size) {
  Content content = allocationContent(size);
  address = content.parameters.alloc.dptr;
  return content;
}

// The older structs are prefixes of those in CUgraphNodeParams.
Content anyContent(CUgraphNodeParams& p) {
  switch (p.type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
      return kernelContent(loadUnaligned<CUDA_KERNEL_NODE_PARAMS>(&p.kernel));
    case CU_GRAPH_NODE_TYPE_MEMCPY:
      return copyContent(p.memcpy.copyParams);
    case CU_GRAPH_NODE_TYPE_MEMSET:
      return fillContent(loadUnaligned<CUDA_MEMSET_NODE_PARAMS>(&p.memset));
    case CU_GRAPH_NODE_TYPE_HOST:
      return hostContent({p.host.fn, p.host.userData});
    case CU_GRAPH_NODE_TYPE_GRAPH:
      return childContent(p.graph.graph);
    case CU_GRAPH_NODE_TYPE_EMPTY:
      return Content();
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
      return eventContent(p.type, p.eventRecord.event);
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
      return allocationAt(p.alloc.dptr, p.alloc.bytesize);
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
      return freeContent(p.free.dptr);
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
      return valuesContent(listAt(p.memOp.paramArray, p.memOp.count));
    default:
      fail(Status::CannotRun, "its graph has a conditional node, or one that uses external semaphores");
  }
}

void addNode(CUgraphNode* node, CUgraph graph, std::span<const CUgraphNode> parents, Content content,
             const CUgraphEdgeData* data = nullptr) {
  require(node != nullptr);
  *node = graphStore().add(graph, parents, std::move(content), data);
  noteOrigin(*node);
}

void setNode(CUgraphNode node, Content content) {
  graphStore().set(node, std::move(content));
  noteOrigin(node);
}

void setInExec(CUgraphExec exec, CUgraphNode node, const Content& content) {
  require(graphStore().nodeInExec(exec, node).type == content.parameters.type);
  CUgraphNodeParams writable = content.parameters;
  record(cuGraphExecNodeSetParams_args{exec, node, &writable});
}

Content& contentOfNode(CUgraphNode node, CUgraphNodeType type) {
  require(graphStore().nodes[node].type() == type);
  return node->content;
}

template <class Parameters>
void giveParameters(CUgraphNode node, CUgraphNodeType type, Parameters* into) {
  at(into) = loadUnaligned<Parameters>(contentOfNode(node, type).parameters.reserved1);
}

}  // namespace

extern "C" {

CUresult cuGraphAddKernelNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* parents, size_t count,
                              const CUDA_KERNEL_NODE_PARAMS* p) {
  return api([&] { addNode(node, graph, listAt(parents, count), kernelContent(at(p))); });
}

CUresult cuGraphKernelNodeSetParams(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS* p) {
  return api([&] { setNode(node, kernelContent(at(p))); });
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec exec, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS* p) {
  return api([&] { setInExec(exec, node, kernelContent(at(p))); });
}

CUresult cuGraphAddMemcpyNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* parents, size_t count,
                              const CUDA_MEMCPY3D* p, CUcontext) {
  return api([&] { addNode(node, graph, listAt(parents, count), copyContent(at(p))); });
}

CUresult cuGraphMemcpyNodeSetParams(CUgraphNode node, const CUDA_MEMCPY3D* p) {
  return api([&] { setNode(node, copyContent(at(p))); });
}

CUresult cuGraphExecMemcpyNodeSetParams(CUgraphExec exec, CUgraphNode node, const CUDA_MEMCPY3D* p, CUcontext) {
  return api([&] { setInExec(exec, node, copyContent(at(p))); });
}

CUresult cuGraphAddMemsetNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* parents, size_t count,
                              const CUDA_MEMSET_NODE_PARAMS* p, CUcontext) {
  return api([&] { addNode(node, graph, listAt(parents, count), fillContent(at(p))); });
}

CUresult cuGraphMemsetNodeSetParams(CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS* p) {
  return api([&] { setNode(node, fillContent(at(p))); });
}

CUresult cuGraphExecMemsetNodeSetParams(CUgraphExec exec, CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS* p,
                                        CUcontext) {
  return api([&] { setInExec(exec, node, fillContent(at(p))); });
}

CUresult cuGraphAddHostNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* parents, size_t count,
                            const CUDA_HOST_NODE_PARAMS* p) {
  return api([&] { addNode(node, graph, listAt(parents, count), hostContent(at(p))); });
}

CUresult cuGraphHostNodeSetParams(CUgraphNode node, const CUDA_HOST_NODE_PARAMS* p) {
  return api([&] { setNode(node, hostContent(at(p))); });
}

CUresult cuGraphExecHostNodeSetParams(CUgraphExec exec, CUgraphNode node, const CUDA_HOST_NODE_PARAMS* p) {
  return api([&] { setInExec(exec, node, hostContent(at(p))); });
}

CUresult cuGraphAddBatchMemOpNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* parents, size_t count,
                                  const CUDA_BATCH_MEM_OP_NODE_PARAMS* p) {
  return api([&] { addNode(node, graph, listAt(parents, count), stepsContent(at(p))); });
}

CUresult cuGraphBatchMemOpNodeSetParams(CUgraphNode node, const CUDA_BATCH_MEM_OP_NODE_PARAMS* p) {
  return api([&] { setNode(node, stepsContent(at(p))); });
}

CUresult cuGraphExecBatchMemOpNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                            const CUDA_BATCH_MEM_OP_NODE_PARAMS* p) {
  return api([&] { setInExec(exec, node, stepsContent(at(p))); });
}

CUresult cuGraphAddEventRecordNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* parents, size_t count,
                                   CUevent event) {
  return api(
      [&] { addNode(node, graph, listAt(parents, count), eventContent(CU_GRAPH_NODE_TYPE_EVENT_RECORD, event)); });
}

CUresult cuGraphEventRecordNodeSetEvent(CUgraphNode node, CUevent event) {
  return api([&] { setNode(node, eventContent(CU_GRAPH_NODE_TYPE_EVENT_RECORD, event)); });
}

CUresult cuGraphExecEventRecordNodeSetEvent(CUgraphExec exec, CUgraphNode node, CUevent event) {
  return api([&] { setInExec(exec, node, eventContent(CU_GRAPH_NODE_TYPE_EVENT_RECORD, event)); });
}

CUresult cuGraphAddEventWaitNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* parents, size_t count,
                                 CUevent event) {
  return api([&] { addNode(node, graph, listAt(parents, count), eventContent(CU_GRAPH_NODE_TYPE_WAIT_EVENT, event)); });
}

CUresult cuGraphEventWaitNodeSetEvent(CUgraphNode node, CUevent event) {
  return api([&] { setNode(node, eventContent(CU_GRAPH_NODE_TYPE_WAIT_EVENT, event)); });
}

CUresult cuGraphExecEventWaitNodeSetEvent(CUgraphExec exec, CUgraphNode node, CUevent event) {
  return api([&] { setInExec(exec, node, eventContent(CU_GRAPH_NODE_TYPE_WAIT_EVENT, event)); });
}

CUresult cuGraphAddNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* parents, const CUgraphEdgeData* data,
                        size_t count, CUgraphNodeParams* p) {
  return api([&] { addNode(node, graph, listAt(parents, count), anyContent(at(p)), data); });
}

CUresult cuGraphNodeSetParams(CUgraphNode node, CUgraphNodeParams* p) {
  return api([&] { setNode(node, anyContent(at(p))); });
}

CUresult cuGraphExecNodeSetParams(CUgraphExec exec, CUgraphNode node, CUgraphNodeParams* p) {
  return api([&] { setInExec(exec, node, anyContent(at(p))); });
}

CUresult cuGraphAddChildGraphNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* parents, size_t count,
                                  CUgraph child) {
  return api([&] { addNode(node, graph, listAt(parents, count), childContent(child)); });
}

CUresult cuGraphExecChildGraphNodeSetParams(CUgraphExec exec, CUgraphNode node, CUgraph child) {
  return api([&] { setInExec(exec, node, childContent(child)); });
}

CUresult cuGraphAddEmptyNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* parents, size_t count) {
  return api([&] { addNode(node, graph, listAt(parents, count), Content()); });
}

CUresult cuGraphAddMemAllocNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* parents, size_t count,
                                CUDA_MEM_ALLOC_NODE_PARAMS* p) {
  return api([&] { addNode(node, graph, listAt(parents, count), allocationAt(at(p).dptr, at(p).bytesize)); });
}

CUresult cuGraphAddMemFreeNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* parents, size_t count,
                               CUdeviceptr address) {
  return api([&] { addNode(node, graph, listAt(parents, count), freeContent(address)); });
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) {
  return api([&] { at(type) = graphStore().nodes[node].type(); });
}

CUresult cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS* p) {
  return api([&] { giveParameters(node, CU_GRAPH_NODE_TYPE_KERNEL, p); });
}

CUresult cuGraphMemcpyNodeGetParams(CUgraphNode node, CUDA_MEMCPY3D* p) {
  return api([&] { at(p) = contentOfNode(node, CU_GRAPH_NODE_TYPE_MEMCPY).parameters.memcpy.copyParams; });
}

CUresult cuGraphMemsetNodeGetParams(CUgraphNode node, CUDA_MEMSET_NODE_PARAMS* p) {
  return api([&] { giveParameters(node, CU_GRAPH_NODE_TYPE_MEMSET, p); });
}

// Capture hears of no host node before it asks, so this is where it gets to stand in for the function.
CUresult cuGraphHostNodeGetParams(CUgraphNode node, CUDA_HOST_NODE_PARAMS* p) {
  return api([&] {
    giveParameters(node, CU_GRAPH_NODE_TYPE_HOST, p);
    if (thisThread().answersCapture) HostFunction::wrap(recordedProcess().callbacks, p->fn, p->userData, false);
  });
}

CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph* graph) {
  return api([&] { giveParameters(node, CU_GRAPH_NODE_TYPE_GRAPH, graph); });
}

CUresult cuGraphEventRecordNodeGetEvent(CUgraphNode node, CUevent* event) {
  return api([&] { giveParameters(node, CU_GRAPH_NODE_TYPE_EVENT_RECORD, event); });
}

CUresult cuGraphEventWaitNodeGetEvent(CUgraphNode node, CUevent* event) {
  return api([&] { giveParameters(node, CU_GRAPH_NODE_TYPE_WAIT_EVENT, event); });
}

CUresult cuGraphMemAllocNodeGetParams(CUgraphNode node, CUDA_MEM_ALLOC_NODE_PARAMS* p) {
  return api([&] { giveParameters(node, CU_GRAPH_NODE_TYPE_MEM_ALLOC, p); });
}

CUresult cuGraphMemFreeNodeGetParams(CUgraphNode node, CUdeviceptr* address) {
  return api([&] { giveParameters(node, CU_GRAPH_NODE_TYPE_MEM_FREE, address); });
}

CUresult cuGraphBatchMemOpNodeGetParams(CUgraphNode node, CUDA_BATCH_MEM_OP_NODE_PARAMS* p) {
  return api([&] { giveParameters(node, CU_GRAPH_NODE_TYPE_BATCH_MEM_OP, p); });
}

CUresult cuGraphKernelNodeGetAttribute(CUgraphNode node, CUkernelNodeAttrID name, CUkernelNodeAttrValue* value) {
  return api([&] { at(value) = contentOfNode(node, CU_GRAPH_NODE_TYPE_KERNEL).attributes[name]; });
}

CUresult cuGraphKernelNodeSetAttribute(CUgraphNode node, CUkernelNodeAttrID name, const CUkernelNodeAttrValue* value) {
  return api([&] {
    Content& content = contentOfNode(node, CU_GRAPH_NODE_TYPE_KERNEL);
    LaunchAttributes changed = content.attributes;
    changed[name] = at(value);
    content = kernelContent(loadUnaligned<CUDA_KERNEL_NODE_PARAMS>(&content.parameters.kernel), changed);
  });
}

}  // extern "C"

}  // namespace rewarp::emulator
