#include "format/model/live_objects.h"

#include "format/base/error.h"

namespace rewarp {

void LiveObjects::apply(OpId id, Operation::Reader op) {
  switch (op.which()) {
    case Operation::FUNCTION:
      functions_[op.getFunction().getId()] = Owned<schema::Function>(op.getFunction());
      break;
    case Operation::FUNCTION_ATTRIBUTE: {
      const auto setting = op.getFunctionAttribute();
      if (!isRequiredCluster(setting.getKey())) break;
      requiredClusters_[setting.getObject()][setting.getKey() - kRequiredClusterWidth] = setting.getValue();
      break;
    }
    case Operation::GLOBAL: {
      const auto global = op.getGlobal();
      memory_.assign(Range::sized(global.getAddress(), global.getSize()), {id, text(global.getName())});
      break;
    }
    case Operation::MAP:
      memory_.assign(Range::sized(op.getMap().getAddress(), op.getMap().getSize()), {id, {}});
      break;
    case Operation::UNMAP:
      memory_.erase(Range::sized(op.getUnmap().getAddress(), op.getUnmap().getSize()));
      break;
    case Operation::GRAPH_CREATE:
      graphs_[op.getGraphCreate().getId()] = {op.getGraphCreate().getNodes(), {}};
      break;
    case Operation::GRAPH_NODE: {
      const auto node = op.getGraphNode();
      Graph& graph = defined(graphs_, node.getGraph(), "graph");
      if (node.getIndex() >= graph.size || node.getWork().isGraphLaunch()) {
        fail(Status::BadFile, "operation {} defines an impossible graph node", id);
      }
      graph.nodes[node.getIndex()].definition = std::make_shared<Owned<schema::GraphNode>>(node);
      break;
    }
    case Operation::GRAPH_NODE_ENABLE: {
      const auto setting = op.getGraphNodeEnable();
      Graph& graph = defined(graphs_, setting.getObject(), "graph");
      defined(graph.nodes, setting.getKey(), "graph node").enabled = setting.getValue() != 0;
      break;
    }
    case Operation::GRAPH_DESTROY:
      graphs_.erase(op.getGraphDestroy());
      break;
    case Operation::WORK:
      for (const Work::Reader work : expand(op.getWork())) apply(id, work);
      break;
    default:
      break;
  }
}

void LiveObjects::apply(OpId id, Work::Reader work) {
  if (work.isLaunch()) {
    function(work.getLaunch().getFunction());
  } else if (work.isAllocate()) {
    memory_.assign(Range::sized(work.getAllocate().getAddress(), work.getAllocate().getSize()), {id, {}});
  } else if (work.isFree()) {
    if (const auto* freed = memory_.find(work.getFree())) memory_.erase(freed->range);
  }
}

schema::Function::Reader LiveObjects::function(std::uint32_t id) const {
  return defined(functions_, id, "function").get();
}

std::array<std::uint32_t, 3> LiveObjects::requiredCluster(std::uint32_t function) const {
  const auto found = requiredClusters_.find(function);
  return found == requiredClusters_.end() ? std::array<std::uint32_t, 3>() : found->second;
}

const LiveObjects::Graph& LiveObjects::graph(std::uint32_t id) const {
  const Graph& found = defined(graphs_, id, "graph");
  if (found.nodes.size() != found.size) fail(Status::BadFile, "graph {} is launched with nodes missing", id);
  return found;
}

std::vector<Work::Reader> LiveObjects::expand(Work::Reader work) const {
  if (!work.isGraphLaunch()) return {work};
  std::vector<Work::Reader> works;
  for (const auto& [index, node] : graph(work.getGraphLaunch()).nodes) {
    if (node.enabled) works.push_back(node.definition->get().getWork());
  }
  return works;
}

}  // namespace rewarp
