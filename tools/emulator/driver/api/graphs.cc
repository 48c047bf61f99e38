#include "tools/emulator/driver/emulator.h"

namespace rewarp::emulator {
namespace {

std::vector<GraphEdge> edgesAt(CUgraphNode node, CUgraphNode GraphEdge::* end) {
  std::vector<GraphEdge> edges = graphStore().nodes[node].graph->edges;
  std::erase_if(edges, [&](const GraphEdge& edge) { return edge.*end != node; });
  return edges;
}

void requireShrinkable(CUgraph graph) {
  require(!graphStore().graphs[graph].hasMemoryNodes(), CUDA_ERROR_NOT_SUPPORTED);
}

}  // namespace

extern "C" {

CUresult cuGraphCreate(CUgraph* graph, unsigned flags) {
  return api([&] {
    require(graph != nullptr && flags == 0);
    *graph = graphStore().graphs.add();
  });
}

CUresult cuGraphClone(CUgraph* clone, CUgraph graph) {
  return api([&] {
    require(clone != nullptr);
    *clone = graphStore().clone(graph);
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return api([&] {
    graphStore().destroy(graph);
    record(cuGraphDestroy_args{graph});
  });
}

CUresult cuGraphDestroyNode(CUgraphNode node) {
  return api([&] {
    requireShrinkable(graphStore().nodes[node].graph);
    graphStore().removeNode(node);
    record(cuGraphDestroyNode_args{node});
  });
}

CUresult cuGraphNodeFindInClone(CUgraphNode* node, CUgraphNode original, CUgraph clone) {
  return api([&] {
    const auto found = std::ranges::find(graphStore().graphs[clone].nodes, original, &CUgraphNode_st::original);
    require(original != nullptr && found != clone->nodes.end());
    at(node) = *found;
  });
}

CUresult cuGraphAddDependencies(CUgraph graph, const CUgraphNode* from, const CUgraphNode* to,
                                const CUgraphEdgeData* data, size_t count) {
  return api([&] {
    for (size_t i = 0; i < count; ++i) {
      graphStore().connect(graph, {listAt(from, count)[i], listAt(to, count)[i], data ? data[i] : CUgraphEdgeData{}});
    }
  });
}

CUresult cuGraphRemoveDependencies(CUgraph graph, const CUgraphNode* from, const CUgraphNode* to,
                                   const CUgraphEdgeData*, size_t count) {
  return api([&] {
    requireShrinkable(graph);
    for (size_t i = 0; i < count; ++i) {
      const auto named = [&](const GraphEdge& edge) {
        return edge.from == listAt(from, count)[i] && edge.to == listAt(to, count)[i];
      };
      require(std::erase_if(graph->edges, named) > 0);
    }
  });
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
  return api([&] { giveList(graphStore().graphs[graph].nodes, nodes, at(count)); });
}

CUresult cuGraphGetRootNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
  return api([&] {
    std::vector<CUgraphNode> roots = graphStore().graphs[graph].nodes;
    for (const GraphEdge& edge : graph->edges) std::erase(roots, edge.to);
    giveList(roots, nodes, at(count));
  });
}

CUresult cuGraphGetEdges(CUgraph graph, CUgraphNode* from, CUgraphNode* to, CUgraphEdgeData* data, size_t* count) {
  return api([&] { giveEdges(graphStore().graphs[graph].edges, from, to, data, at(count)); });
}

CUresult cuGraphNodeGetDependencies(CUgraphNode node, CUgraphNode* parents, CUgraphEdgeData* data, size_t* count) {
  return api([&] { giveEdges(edgesAt(node, &GraphEdge::to), parents, nullptr, data, at(count)); });
}

CUresult cuGraphNodeGetDependentNodes(CUgraphNode node, CUgraphNode* children, CUgraphEdgeData* data, size_t* count) {
  return api([&] { giveEdges(edgesAt(node, &GraphEdge::from), nullptr, children, data, at(count)); });
}

}  // extern "C"

}  // namespace rewarp::emulator
