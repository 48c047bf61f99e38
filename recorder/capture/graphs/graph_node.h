// What the driver tells of one node of a graph.
#pragma once

#include "recorder/capture/work/work_describer.h"

namespace rewarp {

// Nothing if the driver will not tell.
std::optional<CUgraphNodeParams> askNode(Call& call, CUgraphNode node);

// What a kernel node holds beside its parameters.
Refusal askKernelAttributes(Call& call, CUgraphNode node, schema::Launch::Builder launch);

// Nothing for an edge that waits for all of its source.
std::optional<schema::Trigger> triggerOf(const CUgraphEdgeData& edge);

// The older structs are prefixes of those in CUgraphNodeParams.
template <class Parameters>
CUgraphNodeParams asNode(CUgraphNodeType type, const Parameters& parameters) {
  CUgraphNodeParams node{};
  node.type = type;
  std::memcpy(type == CU_GRAPH_NODE_TYPE_MEMCPY ? static_cast<void*>(&node.memcpy.copyParams) : node.reserved1,
              &parameters, sizeof(Parameters));  // NOLINT(bugprone-sizeof-expression): may well be a handle
  return node;
}

}  // namespace rewarp
