#include "recorder/capture/graphs/graph_node.h"

namespace rewarp {
namespace {

template <class Parameters>
std::optional<CUgraphNodeParams> askWith(Call& call, CUresult (*Driver::*getter)(CUgraphNode, Parameters*),
                                         CUgraphNode node, CUgraphNodeType type) {
  Parameters parameters{};
  return call.ask(getter, node, &parameters) ? std::optional(asNode(type, parameters)) : std::nullopt;
}

}  // namespace

std::optional<CUgraphNodeParams> askNode(Call& call, CUgraphNode node) {
  CUgraphNodeType type{};
  if (!call.ask(&Driver::cuGraphNodeGetType, node, &type)) return std::nullopt;
  switch (type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
      return askWith(call, &Driver::cuGraphKernelNodeGetParams, node, type);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
      return askWith(call, &Driver::cuGraphMemcpyNodeGetParams, node, type);
    case CU_GRAPH_NODE_TYPE_MEMSET:
      return askWith(call, &Driver::cuGraphMemsetNodeGetParams, node, type);
    case CU_GRAPH_NODE_TYPE_HOST:
      return askWith(call, &Driver::cuGraphHostNodeGetParams, node, type);
    case CU_GRAPH_NODE_TYPE_GRAPH:
      return askWith(call, &Driver::cuGraphChildGraphNodeGetGraph, node, type);
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
      return askWith(call, &Driver::cuGraphEventWaitNodeGetEvent, node, type);
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
      return askWith(call, &Driver::cuGraphEventRecordNodeGetEvent, node, type);
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
      return askWith(call, &Driver::cuGraphMemAllocNodeGetParams, node, type);
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
      return askWith(call, &Driver::cuGraphMemFreeNodeGetParams, node, type);
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
      return askWith(call, &Driver::cuGraphBatchMemOpNodeGetParams, node, type);
    default:
      return asNode(type, 0);
  }
}

Refusal askKernelAttributes(Call& call, CUgraphNode node, schema::Launch::Builder launch) {
  CUkernelNodeAttrValue value{};
  if (call.ask(&Driver::cuGraphKernelNodeGetAttribute, node, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &value)) {
    launch.setCooperative(value.cooperative != 0);
  }
  value = {};
  if (call.ask(&Driver::cuGraphKernelNodeGetAttribute, node, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, &value) &&
      value.clusterDim.x != 0) {
    setDim3(launch.initCluster(), value.clusterDim.x, value.clusterDim.y, value.clusterDim.z);
  }
  value = {};
  if (call.ask(&Driver::cuGraphKernelNodeGetAttribute, node, CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION, &value) &&
      value.preferredClusterDim.x != 0) {
    const auto [x, y, z] = value.preferredClusterDim;
    setDim3(launch.initPreferredCluster(), x, y, z);
  }
  value = {};
  if (call.ask(&Driver::cuGraphKernelNodeGetAttribute, node, CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE,
               &value) &&
      value.deviceUpdatableKernelNode.deviceUpdatable != 0) {
    return "the graph has a device-updatable node, which kernels may change unseen";
  }
  return std::nullopt;
}

std::optional<schema::Trigger> triggerOf(const CUgraphEdgeData& edge) {
  const bool awaitable = edge.type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC;
  if (edge.from_port == CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER)
    return awaitable ? schema::Trigger::BLOCK_START : schema::Trigger::LAUNCH_COMPLETION;
  if (awaitable || edge.from_port != CU_GRAPH_KERNEL_NODE_PORT_DEFAULT) return schema::Trigger::PROGRAMMATIC;
  return std::nullopt;
}

}  // namespace rewarp
