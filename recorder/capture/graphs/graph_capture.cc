#include "recorder/capture/graphs/graph_capture.h"

#include "format/model/work_traits.h"
#include "recorder/capture/graphs/graph_node.h"

namespace rewarp {
namespace {

constexpr std::size_t kRetiredGraphs = 256;
constexpr const char* kUnreadable = "the driver does not describe this graph";
constexpr const char* kUnknownNode = "it changes a graph node that the recorder cannot place";

HostFunction* hostFunctionOf(const CUgraphNodeParams& node) {
  return node.type == CU_GRAPH_NODE_TYPE_HOST ? HostFunction::of(node.host.fn, node.host.userData) : nullptr;
}

void emitEnable(Call& call, std::uint32_t graph, std::uint32_t index, bool enabled) {
  call.thread.emit([&](auto op) { fillSetting(op.initGraphNodeEnable(), graph, index, enabled); });
}

}  // namespace

std::shared_ptr<Graphs::Exec> Graphs::find(CUgraphExec exec) const {
  const auto found = execs_.find(exec);
  return found == execs_.end() ? nullptr : found->second;
}

// Appends the graph's nodes, whose roots follow `after`, and then each child graph's.
Refusal Graphs::flatten(Call& call, CUgraph graph, const std::vector<std::uint32_t>& after, std::vector<Node>& nodes) {
  std::size_t nodeCount = 0;
  std::size_t edgeCount = 0;
  if (!call.ask(&Driver::cuGraphGetNodes, graph, nullptr, &nodeCount) ||
      !call.ask(&Driver::cuGraphGetEdges, graph, nullptr, nullptr, nullptr, &edgeCount)) {
    return kUnreadable;
  }
  std::vector<CUgraphNode> handles(nodeCount);
  std::vector<CUgraphNode> from(edgeCount);
  std::vector<CUgraphNode> to(edgeCount);
  std::vector<CUgraphEdgeData> edges(edgeCount);
  if ((nodeCount > 0 && !call.ask(&Driver::cuGraphGetNodes, graph, handles.data(), &nodeCount)) ||
      (edgeCount > 0 && !call.ask(&Driver::cuGraphGetEdges, graph, from.data(), to.data(), edges.data(), &edgeCount))) {
    return kUnreadable;
  }

  collectives_.sortAmong(handles);
  const std::size_t base = nodes.size();
  std::unordered_map<CUgraphNode, std::uint32_t> indices;
  std::vector<CUgraphNodeParams> parameters;
  for (CUgraphNode handle : handles) {
    const auto node = collectives_.find(handle) ? asNode(CU_GRAPH_NODE_TYPE_EMPTY, 0) : askNode(call, handle);
    if (!node) return kUnreadable;
    if (node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) {  // first, so that the copies below find it
      memory_.add(call, Range::sized(node->alloc.dptr, node->alloc.bytesize), {MemoryMap::Kind::Graph, 0});
    }
    parameters.push_back(*node);
    indices[handle] = nodes.size();
    nodes.emplace_back().handle = handle;
  }
  for (std::size_t i = 0; i < edgeCount; ++i) {
    Node& target = nodes[indices.at(to[i])];
    const auto trigger = triggerOf(edges[i]);
    (trigger ? target.afterTrigger : target.after).push_back(indices.at(from[i]));
    if (trigger) target.triggers.push_back(*trigger);
  }

  for (std::size_t i = 0; i < nodeCount; ++i) {
    Node& node = nodes[base + i];
    Draft<Work> work;
    if (auto refusal = describer_.describeNode(call, parameters[i], work.root())) return refusal;
    if (work.root().isLaunch()) {
      if (auto refusal = askKernelAttributes(call, node.handle, work.root().getLaunch())) return refusal;
    }
    node.work = Owned<Work>(work.reader());
    if (const CapturedCollectives::Node* captured = collectives_.find(node.handle)) {
      if (captured->refusal) return captured->refusal;
      node.work = captured->work;
      node.received = captured->received;
    }
    node.function = hostFunctionOf(parameters[i]);
    node.origin = origins_.ofNode(graph, node.handle);
    if (node.after.empty()) node.after = after;
    std::ranges::sort(node.after);
    if (parameters[i].type != CU_GRAPH_NODE_TYPE_GRAPH) continue;

    const std::uint32_t firstChild = node.firstChild = nodes.size();
    if (auto refusal = flatten(call, parameters[i].graph.graph, std::vector(node.after), nodes)) return refusal;
    for (std::uint32_t child = firstChild; child < nodes.size(); ++child) nodes[base + i].after.push_back(child);
  }
  return std::nullopt;
}

void Graphs::emitNode(Call& call, Exec& exec, std::uint32_t index) {
  const Node& node = exec.nodes[index];
  const Work::Reader work = node.work.get();
  if (work.isCallback() || traitsOf(work).managesMemory() || hostMemory_.touchesHost(work) || node.received) {
    exec.visitedAtLaunch.insert(index);
  }
  call.thread.emit([&](auto op) {
    auto described = op.initGraphNode();
    described.setGraph(exec.id);
    described.setIndex(index);
    described.setWork(work);
    fillList(described.initAfter(node.after.size()), node.after);
    fillList(described.initAfterTrigger(node.afterTrigger.size()), node.afterTrigger);
    if (!node.triggers.empty()) fillList(described.initTriggers(node.triggers.size()), node.triggers);
    if (node.hasEndedFrame) described.setEndedFrame(node.origin.siteOfFrame);
    auto origin = described.initOrigin();
    origin.setSite(node.origin.site.native);
    origin.setPythonSite(node.origin.site.python);
    origin.setAfter(node.origin.time.after);
    origin.setStep(node.origin.time.step);
  });
}

// The node is defined again when the answer changes, so that snapshots and shorter traces keep it.
void Graphs::lookAtFrame(Call& call, Exec& exec, std::uint32_t index) {
  Node& node = exec.nodes[index];
  if (!node.origin.frame || node.origin.frame->hasEnded() == node.hasEndedFrame) return;
  node.hasEndedFrame = !node.hasEndedFrame;
  emitNode(call, exec, index);
}

void Graphs::define(Call& call, Exec& exec) {
  if (exec.refusal) return;
  call.thread.emit([&](auto op) {
    op.initGraphCreate().setId(exec.id);
    op.getGraphCreate().setNodes(exec.nodes.size());
  });
  exec.visitedAtLaunch.clear();
  exec.ancestors.clear();
  for (std::uint32_t index = 0; index < exec.nodes.size(); ++index) {
    const Node& node = exec.nodes[index];
    emitNode(call, exec, index);
    if (!node.enabled) emitEnable(call, exec.id, index, false);
    const bool follows =
        std::ranges::count(node.after, index - 1) + std::ranges::count(node.afterTrigger, index - 1) > 0;
    exec.forks |= index > 0 && !follows;
  }
}

void Graphs::instantiate(Call& call, CUgraphExec handle, CUgraph graph, std::uint64_t flags) {
  const auto exec = std::make_shared<Exec>();
  exec->refusal = flatten(call, graph, {}, exec->nodes);
  if ((flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) != 0) call.refuse("kernels may launch this graph themselves");
  for (std::uint32_t index = 0; index < exec->nodes.size(); ++index) exec->indices[exec->nodes[index].handle] = index;

  auto indexOfClone = exec->indices;  // a child graph's nodes may be cloned twice over
  for (const ClonedNode& clone : call.clonedNodes) {
    const auto original = indexOfClone.find(clone.original);
    if (original == indexOfClone.end()) continue;
    const std::uint32_t index = indexOfClone[clone.node] = original->second;
    deviceOrder_.nodes[clone.toolsId] = {static_cast<std::int32_t>(index), exec->nodes[index].work.get().isLaunch()};
    exec->toolsIds.push_back(clone.toolsId);
  }

  call.awaitRelease([&] { return !execs_.contains(handle); });
  exec->id = ++lastId_;
  execs_[handle] = exec;
  define(call, *exec);
}

void Graphs::update(Call& call, CUgraphExec handle, CUgraph graph) {
  const auto exec = find(handle);
  if (!exec) return;  // its launch will be refused
  std::vector<Node> nodes;
  exec->refusal = flatten(call, graph, {}, nodes);
  // The driver pairs nodes by their edges. Where ours pair the same way, the original's handles stay good.
  const bool paired = std::ranges::equal(nodes, exec->nodes, [](const Node& a, const Node& b) {
    return a.after == b.after && a.afterTrigger == b.afterTrigger && a.work.get().which() == b.work.get().which();
  });
  if (paired) {
    for (std::size_t i = 0; i < nodes.size(); ++i) nodes[i].enabled = exec->nodes[i].enabled;
  } else {
    exec->indices.clear();
    if (!std::ranges::all_of(exec->nodes, &Node::enabled)) exec->refusal = kUnknownNode;
  }
  exec->nodes = std::move(nodes);
  define(call, *exec);
}

void Graphs::replaceChild(Call& call, Exec& exec, std::uint32_t index, CUgraph child) {
  const std::uint32_t first = exec.nodes[index].firstChild;
  std::vector<std::uint32_t> parents = exec.nodes[index].after;
  const std::size_t count = std::erase_if(parents, [&](std::uint32_t parent) { return parent >= first; });
  std::vector<Node> nodes(first);
  exec.refusal = flatten(call, child, parents, nodes);
  if (nodes.size() != first + count) exec.refusal = kUnknownNode;
  if (exec.refusal) return;
  std::move(nodes.begin() + first, nodes.end(), exec.nodes.begin() + first);
  define(call, exec);
}

void Graphs::updateNode(Call& call, CUgraphExec handle, CUgraphNode nodeHandle, const CUgraphNodeParams& parameters) {
  const auto exec = find(handle);
  if (!exec || exec->refusal) return;
  if (!exec->indices.contains(nodeHandle)) return call.refuse(kUnknownNode);
  const std::uint32_t index = exec->indices.at(nodeHandle);
  if (parameters.type == CU_GRAPH_NODE_TYPE_GRAPH) return replaceChild(call, *exec, index, parameters.graph.graph);

  Draft<Work> work;
  if (auto refusal = describer_.describeNode(call, parameters, work.root())) return call.refuse(*refusal);
  NodeOrigins::Origin origin = origins_.ofCall(call, parameters);
  Node& node = exec->nodes[index];
  node.origin = std::move(origin);
  node.hasEndedFrame = false;
  if (work.root().isLaunch() && node.work.get().isLaunch()) {
    const auto before = node.work.get().getLaunch();
    work.root().getLaunch().setCooperative(before.getCooperative());
    if (before.hasCluster()) work.root().getLaunch().setCluster(before.getCluster());
    if (before.hasPreferredCluster()) work.root().getLaunch().setPreferredCluster(before.getPreferredCluster());
  }
  node.work = Owned<Work>(work.reader());
  node.function = hostFunctionOf(parameters);
  emitNode(call, *exec, index);
}

void Graphs::enableNode(Call& call, CUgraphExec handle, CUgraphNode node, bool enabled) {
  const auto exec = find(handle);
  if (!exec || exec->refusal) return;
  if (!exec->indices.contains(node)) return call.refuse(kUnknownNode);
  exec->nodes[exec->indices.at(node)].enabled = enabled;
  emitEnable(call, exec->id, exec->indices.at(node), enabled);
}

void Graphs::beginLaunch(Call& call, CUgraphExec handle, CUstream streamHandle) {
  const auto stream = work_.takeTurn(call, streamHandle);
  if (!stream) return call.refuse("a graph is launched into a capture");
  const auto exec = find(handle);
  if (!exec || exec->refusal)
    return WorkQueue::refuse(call, stream->id, exec ? exec->refusal.value_or("") : kUnreadable);
  work_.announce(call, stream->id, exec->forks);
  if (hostMemory_.hasManaged()) {  // which may be newer than the graph
    for (std::uint32_t index = 0; index < exec->nodes.size(); ++index) {
      if (exec->nodes[index].work.get().isLaunch()) exec->visitedAtLaunch.insert(index);
    }
  }
  std::vector<HostFunction*> functions;
  for (const std::uint32_t index : exec->visitedAtLaunch) {
    const Node& node = exec->nodes[index];
    if (node.enabled) lookAtFrame(call, *exec, index);
    if (node.enabled) hostMemory_.beforeSubmit(call, stream->id, node.work.get());
    if (node.function != nullptr) functions.push_back(node.function);
  }
  HostFunction::announce(call, functions);
  call.onSuccess = [this, exec, id = stream->id](Call& done) { launch(done, *exec, id); };
}

void Graphs::launch(Call& call, Exec& exec, std::uint32_t stream) {
  const Clock before = call.recording.order().beforeGraphLaunch(stream, exec.id);
  const Mark mark{stream, work_.submit(call, stream, [&](Work::Builder work) { work.setGraphLaunch(exec.id); })};
  call.timedWork = mark.position;
  for (const std::uint32_t index : exec.visitedAtLaunch) {
    const Node& node = exec.nodes[index];
    const Work::Reader work = node.work.get();
    if (!node.enabled) continue;
    if (node.received) node.received->addLaunch(call, {mark.position, static_cast<std::int32_t>(index)});
    if (traitsOf(work).managesMemory()) {
      memory_.launchNode(call, work);
    } else if (node.function != nullptr) {
      node.function->expect({{mark, ancestorsOf(exec, index)}, static_cast<std::int32_t>(index), before});
    } else {
      hostMemory_.submitted(call, mark, static_cast<std::int32_t>(index), work);
    }
  }
}

std::shared_ptr<const std::vector<bool>> Graphs::ancestorsOf(Exec& exec, std::uint32_t index) {
  auto& cached = exec.ancestors[index];
  if (cached) return cached;
  std::vector<bool> found(exec.nodes.size());
  for (std::vector<std::uint32_t> open = {index}; !open.empty();) {
    const Node& node = exec.nodes[open.back()];
    open.pop_back();
    const auto reach = [&](std::uint32_t parent) {
      if (!found[parent]) open.push_back(parent);
      found[parent] = true;
    };
    std::ranges::for_each(node.after, reach);
    for (std::size_t i = 0; i < node.afterTrigger.size(); ++i) {
      if (node.triggers[i] != schema::Trigger::LAUNCH_COMPLETION) reach(node.afterTrigger[i]);
    }
  }
  return cached = std::make_shared<std::vector<bool>>(std::move(found));
}

void Graphs::destroy(Call& call, CUgraphExec handle) {
  const auto removed = execs_.extract(handle);
  if (!removed) return;
  // Records of its last launches may still be on their way, so forget an older graph's nodes instead.
  retiredIds_.push_back(std::move(removed.mapped()->toolsIds));
  if (retiredIds_.size() > kRetiredGraphs) {
    for (const std::uint64_t id : retiredIds_.front()) deviceOrder_.nodes.erase(id);
    retiredIds_.pop_front();
  }
  call.thread.emit([&](auto op) { op.setGraphDestroy(removed.mapped()->id); });
}

}  // namespace rewarp
