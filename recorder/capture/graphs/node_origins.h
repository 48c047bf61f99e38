#pragma once

#include "recorder/capture/graphs/stack_frame.h"
#include "recorder/capture/memory/pool_blocks.h"

namespace rewarp {

// Where and when the kernels, copies and fills of graphs were given their arguments. A pointer means what lay there at
// that time, which may be long before the graph is instantiated.
class NodeOrigins {
 public:
  struct Origin {
    CallSite site{};
    BlockTime time{};
    std::shared_ptr<const StackFrame> frame{};  // in which a copy's host memory lies
    std::uint32_t siteOfFrame = 0;
  };

  explicit NodeOrigins(PoolBlocks& blocks) : blocks_(blocks) {}

  // For what the call gives a node now.
  Origin ofCall(Call& call, const CUgraphNodeParams& parameters);
  // Any other node, or one of a copied graph, has no site, and the present for its time.
  Origin ofNode(CUgraph graph, CUgraphNode node);

  // These three once the call has succeeded.
  void captured(Call& call);
  void added(Call& call, CUgraph graph, CUgraphNode node);
  void changed(Call& call, CUgraphNode node);

  void forget(CUgraphNode node) { nodes_.erase(node); }
  void forget(CUgraph graph);

 private:
  struct Noted {
    CUgraph graph = nullptr;
    Origin origin;
  };

  PoolBlocks& blocks_;
  std::unordered_map<CUgraphNode, Noted> nodes_;
  std::unordered_map<CUgraph, std::vector<CUgraphNode>> nodesOfGraphs_;
};

}  // namespace rewarp
