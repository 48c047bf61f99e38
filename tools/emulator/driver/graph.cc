#include "tools/emulator/driver/graph.h"

#include <algorithm>

bool CUgraph_st::hasMemoryNodes() const {
  return std::ranges::any_of(nodes, [](CUgraphNode node) {
    return node->type() == CU_GRAPH_NODE_TYPE_MEM_ALLOC || node->type() == CU_GRAPH_NODE_TYPE_MEM_FREE;
  });
}

namespace rewarp::emulator {
namespace {

bool hasCycle(const CUgraph_st& graph) {
  std::unordered_map<CUgraphNode, std::size_t> parents;
  std::unordered_multimap<CUgraphNode, CUgraphNode> children;
  for (const GraphEdge& edge : graph.edges) {
    ++parents[edge.to];
    children.emplace(edge.from, edge.to);
  }
  std::vector<CUgraphNode> order;
  std::ranges::copy_if(graph.nodes, std::back_inserter(order), [&](CUgraphNode node) { return parents[node] == 0; });
  for (std::size_t i = 0; i < order.size(); ++i) {
    for (auto [child, end] = children.equal_range(order[i]); child != end; ++child) {
      if (--parents[child->second] == 0) order.push_back(child->second);
    }
  }
  return order.size() != graph.nodes.size();
}

// An update pairs the nodes of two graphs by their edges, not by when they were added: it starts from the nodes that
// nothing follows, and goes up each node's dependencies in their order.
void describeInto(const CUgraph_st& graph, CUgraphExec_st& exec) {
  require(!hasCycle(graph));
  std::unordered_map<CUgraphNode, std::vector<CUgraphNode>> parents;
  std::set<CUgraphNode> followed;
  for (const GraphEdge& edge : graph.edges) {
    parents[edge.to].push_back(edge.from);
    followed.insert(edge.from);
  }
  std::vector<CUgraphNode> order;
  std::unordered_map<CUgraphNode, std::size_t> places;
  const auto placeOf = [&](CUgraphNode node) {
    const auto [entry, isNew] = places.try_emplace(node, order.size());
    if (isNew) order.push_back(node);
    return entry->second;
  };
  for (CUgraphNode node : graph.nodes) {
    if (!followed.contains(node)) placeOf(node);
  }
  exec.topology.push_back(graph.nodes.size());
  for (std::size_t place = 0; place < graph.nodes.size(); ++place) {
    CUgraphNode node = order[place];
    exec.topology.push_back(parents[node].size());
    for (CUgraphNode parent : parents[node]) exec.topology.push_back(placeOf(parent));
    exec.types.push_back(node->type());
    exec.nodes[node].type = node->type();
    if (node->type() == CU_GRAPH_NODE_TYPE_MEM_ALLOC) exec.allocates.push_back(node->content.parameters.alloc.dptr);
    if (node->type() == CU_GRAPH_NODE_TYPE_MEM_FREE) exec.frees.push_back(node->content.parameters.free.dptr);
    if (node->child() != nullptr) describeInto(*node->child(), exec);
  }
}

}  // namespace

CUgraphNode GraphStore::add(CUgraph graph, std::span<const CUgraphNode> parents, Content content,
                            const CUgraphEdgeData* data) {
  CUgraph_st& owner = graphs[graph];
  for (CUgraphNode parent : parents) require(nodes[parent].graph == graph);
  require(std::set(parents.begin(), parents.end()).size() == parents.size());
  CUgraphNode_st made{graph, std::move(content)};
  if (made.child() != nullptr) made.content.parameters.graph.graph = clone(made.child());
  CUgraphNode node = owner.nodes.emplace_back(nodes.add(std::move(made)));
  for (CUgraphNode parent : parents) owner.edges.push_back({parent, node, data ? *data++ : CUgraphEdgeData{}});
  return node;
}

void GraphStore::set(CUgraphNode node, Content content) {
  require(nodes[node].type() == content.parameters.type);
  if (CUgraph replaced = node->child()) {
    content.parameters.graph.graph = clone(content.parameters.graph.graph);
    destroy(replaced);
  }
  content.attributes = std::move(node->content.attributes);
  node->content = std::move(content);
}

void GraphStore::connect(CUgraph graph, GraphEdge edge) {
  const auto same = [&](const GraphEdge& other) { return other.from == edge.from && other.to == edge.to; };
  require(nodes[edge.from].graph == graph && nodes[edge.to].graph == graph && edge.from != edge.to &&
          std::ranges::none_of(graph->edges, same));
  graph->edges.push_back(edge);
}

void GraphStore::removeNode(CUgraphNode node) {
  CUgraph_st& graph = *nodes[node].graph;
  if (node->child() != nullptr) destroy(node->child());
  std::erase(graph.nodes, node);
  std::erase_if(graph.edges, [&](const GraphEdge& edge) { return edge.from == node || edge.to == node; });
  nodes.remove(node);
}

CUgraph GraphStore::clone(CUgraph graph) {
  const CUgraph_st& original = graphs[graph];
  require(!original.hasMemoryNodes(), CUDA_ERROR_NOT_SUPPORTED);
  if (std::ranges::any_of(original.nodes, [](CUgraphNode node) { return node->content.isCollective; }))
    fail(Status::CannotRun, "it copies a graph that holds a collective");
  CUgraph copy = graphs.add();
  std::unordered_map<CUgraphNode, CUgraphNode> twins;
  for (CUgraphNode node : original.nodes) {
    twins[node] = add(copy, {}, node->content);
    twins[node]->original = node;
  }
  for (const GraphEdge& edge : original.edges) copy->edges.push_back({twins[edge.from], twins[edge.to], edge.data});
  return copy;
}

void GraphStore::destroy(CUgraph graph) {
  graphs[graph].edges.clear();
  for (CUgraphNode node : std::exchange(graph->nodes, {})) removeNode(node);
  for (CUgraphExec exec : execs.all()) {
    if (exec->exclusiveOf == graph) exec->exclusiveOf = nullptr;
  }
  graphs.remove(graph);
}

CUgraphExec_st GraphStore::describe(CUgraph graph) const {
  CUgraphExec_st exec;
  describeInto(graphs[graph], exec);
  return exec;
}

CUgraphExec_st::Node& GraphStore::nodeInExec(CUgraphExec exec, CUgraphNode node) const {
  require(execs[exec].nodes.contains(node));
  return exec->nodes[node];
}

std::set<CUgraphNode> ancestorsOf(const CUgraph_st& graph, std::vector<CUgraphNode> nodes) {
  std::unordered_multimap<CUgraphNode, CUgraphNode> parents;
  for (const GraphEdge& edge : graph.edges) parents.emplace(edge.to, edge.from);
  std::set<CUgraphNode> found;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (!found.insert(nodes[i]).second) continue;
    for (auto [parent, end] = parents.equal_range(nodes[i]); parent != end; ++parent) nodes.push_back(parent->second);
  }
  return found;
}

void giveEdges(const std::vector<GraphEdge>& all, CUgraphNode* from, CUgraphNode* to, CUgraphEdgeData* data,
               std::size_t& count) {
  const bool onlyCount = from == nullptr && to == nullptr;
  for (std::size_t i = 0; !onlyCount && i < count; ++i) {
    const GraphEdge edge = i < all.size() ? all[i] : GraphEdge{};
    if (from != nullptr) from[i] = edge.from;
    if (to != nullptr) to[i] = edge.to;
    if (data != nullptr) data[i] = edge.data;
  }
  count = onlyCount ? all.size() : std::min(count, all.size());
}

}  // namespace rewarp::emulator
