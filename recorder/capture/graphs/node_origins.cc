#include "recorder/capture/graphs/node_origins.h"

#include "recorder/capture/collectives/captured_collectives.h"
#include "recorder/capture/graphs/graph_node.h"

namespace rewarp {
namespace {

bool reachesBlocks(CUgraphNodeType type) {
  return type == CU_GRAPH_NODE_TYPE_KERNEL || type == CU_GRAPH_NODE_TYPE_MEMCPY || type == CU_GRAPH_NODE_TYPE_MEMSET;
}

std::optional<StackFrame> frameOfCopy(const CUDA_MEMCPY3D& copy) {
  const auto frameOfEnd = [](CUmemorytype type, const void* host, CUdeviceptr unified) -> std::optional<StackFrame> {
    if (type == CU_MEMORYTYPE_HOST) return StackFrame::holding(addressOf(host));
    return type == CU_MEMORYTYPE_UNIFIED ? StackFrame::holding(unified) : std::nullopt;
  };
  if (auto source = frameOfEnd(copy.srcMemoryType, copy.srcHost, copy.srcDevice)) return source;
  return frameOfEnd(copy.dstMemoryType, copy.dstHost, copy.dstDevice);
}

}  // namespace

NodeOrigins::Origin NodeOrigins::ofCall(Call& call, const CUgraphNodeParams& parameters) {
  Origin origin{{call.thread.origin().site, call.thread.origin().pythonSite}, blocks_.timeOfCapture()};
  if (parameters.type != CU_GRAPH_NODE_TYPE_MEMCPY) return origin;
  call.thread.unlocked([&] {
    std::optional<StackFrame> frame = frameOfCopy(parameters.memcpy.copyParams);
    if (!frame) return;
    origin.siteOfFrame = call.thread.internSite(frame->stack());
    origin.frame = std::make_shared<const StackFrame>(std::move(*frame));
  });
  return origin;
}

NodeOrigins::Origin NodeOrigins::ofNode(CUgraph graph, CUgraphNode node) {
  const auto noted = nodes_.find(node);
  if (noted != nodes_.end() && noted->second.graph == graph) return noted->second.origin;
  return {.time = blocks_.timeOfCapture()};
}

// The stream now follows the call's own node. After a wait for an event, it follows only nodes that are known.
void NodeOrigins::captured(Call& call) {
  const CaptureState state = askCapture(call, call.streamHandle);
  for (CUgraphNode node : state.last) {
    const auto noted = nodes_.find(node);
    if (noted == nodes_.end() || noted->second.graph != state.graph) added(call, state.graph, node);
  }
}

void NodeOrigins::added(Call& call, CUgraph graph, CUgraphNode node) {
  CUgraphNodeParams parameters{};
  if (!call.ask(&Driver::cuGraphNodeGetType, node, &parameters.type) || !reachesBlocks(parameters.type))
    return forget(node);
  if (parameters.type == CU_GRAPH_NODE_TYPE_MEMCPY) parameters = askNode(call, node).value_or(parameters);
  Origin origin = ofCall(call, parameters);
  if (nodes_.insert_or_assign(node, Noted{graph, std::move(origin)}).second) nodesOfGraphs_[graph].push_back(node);
}

void NodeOrigins::changed(Call& call, CUgraphNode node) {
  if (const auto noted = nodes_.find(node); noted != nodes_.end()) added(call, noted->second.graph, node);
}

void NodeOrigins::forget(CUgraph graph) {
  const auto gone = nodesOfGraphs_.extract(graph);
  if (!gone) return;
  for (CUgraphNode node : gone.mapped()) {
    const auto noted = nodes_.find(node);
    if (noted != nodes_.end() && noted->second.graph == graph) nodes_.erase(noted);
  }
}

}  // namespace rewarp
