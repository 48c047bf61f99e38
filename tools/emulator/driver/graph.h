// Graphs as the program builds and edits them. Executable ones are the recorder's, which flattens them into operations.
#pragma once

#include <cuda.h>

#include <map>
#include <set>

#include "format/base/bytes.h"
#include "tools/emulator/driver/failure.h"

namespace rewarp::emulator {

using LaunchAttributes = std::map<int, CUlaunchAttributeValue>;

// One piece of work whose arguments are checked: for a node, or for a stream.
struct Content {
  struct Arguments {
    Bytes packed;
    std::vector<void*> pointers;
  };

  explicit Content(CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY) { parameters.type = type; }

  CUgraphNodeParams parameters{};
  std::shared_ptr<Arguments> arguments;                          // what a kernel's parameters point to
  std::shared_ptr<std::vector<CUstreamBatchMemOpParams>> steps;  // and those of stream memory operations
  LaunchAttributes attributes;
  bool isCollective = false;  // an empty node, which the recorder knows by its handle
};

struct GraphEdge {
  CUgraphNode from = nullptr;
  CUgraphNode to = nullptr;
  CUgraphEdgeData data{};
};

}  // namespace rewarp::emulator

struct CUgraphNode_st {
  CUgraph graph = nullptr;
  rewarp::emulator::Content content;
  CUgraphNode original = nullptr;  // in a clone

  CUgraphNodeType type() const { return content.parameters.type; }
  CUgraph child() const { return type() == CU_GRAPH_NODE_TYPE_GRAPH ? content.parameters.graph.graph : nullptr; }
};

struct CUgraph_st {
  std::vector<CUgraphNode> nodes;
  std::vector<rewarp::emulator::GraphEdge> edges;

  // CUDA allows less of a graph that allocates or frees: no clone, no removal, and one executable graph at a time.
  bool hasMemoryNodes() const;
};

// What later changes are checked against.
struct CUgraphExec_st {
  struct Node {
    CUgraphNodeType type{};
    bool enabled = true;
  };

  CUcontext context = nullptr;
  CUgraph exclusiveOf = nullptr;  // the graph, if that has memory nodes
  unsigned long long flags = 0;
  std::vector<CUdeviceptr> allocates;
  std::vector<CUdeviceptr> frees;
  // These two in the order in which an update pairs nodes.
  std::vector<std::size_t> topology;
  std::vector<CUgraphNodeType> types;
  std::unordered_map<CUgraphNode, Node> nodes;
};

namespace rewarp::emulator {

class GraphStore {
 public:
  // A child graph is cloned.
  CUgraphNode add(CUgraph graph, std::span<const CUgraphNode> parents, Content content,
                  const CUgraphEdgeData* data = nullptr);
  void set(CUgraphNode node, Content content);
  void connect(CUgraph graph, GraphEdge edge);
  void removeNode(CUgraphNode node);
  CUgraph clone(CUgraph graph);
  void destroy(CUgraph graph);
  // Fails for a graph with a cycle.
  CUgraphExec_st describe(CUgraph graph) const;
  CUgraphExec_st::Node& nodeInExec(CUgraphExec exec, CUgraphNode node) const;

  Table<CUgraph_st, CUDA_ERROR_INVALID_VALUE> graphs;
  Table<CUgraphNode_st, CUDA_ERROR_INVALID_VALUE> nodes;
  Table<CUgraphExec_st, CUDA_ERROR_INVALID_VALUE> execs;
  std::set<CUdeviceptr> liveAllocations;  // that a launch has made, and nothing has freed
};

// The nodes themselves, and all that they follow.
std::set<CUgraphNode> ancestorsOf(const CUgraph_st& graph, std::vector<CUgraphNode> nodes);

// CUDA's way to return a list: without an array only the count, and otherwise as many as fit, then nulls.
template <class T>
void giveList(const std::vector<T>& all, T* into, std::size_t& count) {
  for (std::size_t i = 0; into != nullptr && i < count; ++i) into[i] = i < all.size() ? all[i] : T{};
  count = into == nullptr ? all.size() : std::min(count, all.size());
}
void giveEdges(const std::vector<GraphEdge>& all, CUgraphNode* from, CUgraphNode* to, CUgraphEdgeData* data,
               std::size_t& count);

}  // namespace rewarp::emulator
