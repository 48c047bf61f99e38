#include "format/model/order_graph.h"

#include <algorithm>

#include "format/base/error.h"
#include "format/model/work_traits.h"

namespace rewarp {

// The vertices of one piece of work, which it adds to the graph.
class OrderGraph::WorkPlacement final : public OperationOrder::Placement {
 public:
  struct Span {
    VertexId first = 0;
    VertexId last = 0;
  };

  WorkPlacement(OrderGraph& graph, Work::Reader work)
      : Placement(graph.vertices_.size()), whole(addSpan(graph, kNoNode, work)), graph_(graph) {
    if (!work.isGraphLaunch()) return;
    for (const auto& [index, node] : graph.objects_.graph(work.getGraphLaunch()).nodes) {
      graph.launchedNodes_.insert(node.definition);
      const Work::Reader inner = node.enabled ? node.definition->get().getWork() : Work::Reader();
      nodes.push_back(addSpan(graph, static_cast<std::int32_t>(index), inner));
      graph.vertices_[nodes.back().first].definition = node.definition.get();
    }
  }

  std::uint64_t end() const override { return whole.last; }
  std::uint64_t ofNode(std::uint32_t index) const override { return nodes.at(index).first; }
  void follows(std::uint64_t position, std::span<const Mark> earlier, EdgeKind kind) override {
    graph_.connect(earlier, static_cast<VertexId>(position), kind);
  }

  const Span whole;
  std::vector<Span> nodes;

 private:
  static Span addSpan(OrderGraph& graph, std::int32_t node, Work::Reader work) {
    const VertexId first = graph.add(node, Point::Start, work);
    if (!traitsOf(work).hasParts()) return {first, first};
    const VertexId last = graph.add(node, Point::Complete);
    graph.connect(first, last, work.isGraphLaunch() ? EdgeKind::Graph : EdgeKind::Callback);
    return {first, last};
  }

  OrderGraph& graph_;
};

VertexId OrderGraph::add(std::int32_t node, Point point, Work::Reader work) {
  if (vertices_.size() >= UINT32_MAX) fail(Status::CannotRun, "the trace has more than 2^32 steps");
  const auto id = static_cast<VertexId>(vertices_.size());
  vertices_.push_back({&operations_.back(), node, point, withRequiredCluster(work)});
  verticesOf_.try_emplace(operations_.back().id, id, id).first->second.second = id + 1;
  return id;
}

// The host runs ahead of the device in replay, so each launch takes along what its function required at the call.
Work::Reader OrderGraph::withRequiredCluster(Work::Reader work) {
  if (!work.isLaunch() || work.getLaunch().getCluster().getX() != 0) return work;
  const auto [x, y, z] = objects_.requiredCluster(work.getLaunch().getFunction());
  if (x == 0 && y == 0 && z == 0) return work;
  Draft<Work> amended(work);
  setDim3(amended.root().getLaunch().initCluster(), std::max(x, 1U), std::max(y, 1U), std::max(z, 1U));
  return amendedLaunches_.emplace_back(amended.reader()).get();
}

void OrderGraph::connect(std::span<const Mark> from, VertexId to, EdgeKind kind) {
  // Thousands of busy streams that each wait for all the others would make edges by the square.
  if (from.size() > 1024 && lastSubmit_ && edges_.size() > (1 << 21) + 16 * vertices_.size()) {
    fail(Status::CannotRun,
         "the trace is over a limit: operation {} waits for {} streams, and there are over 16 waits to a step already",
         operations_.back().id, from.size());
  }
  for (const Mark mark : from) {
    if (order_.streams().isDone(mark)) continue;
    connect(static_cast<VertexId>(mark.position), to, kind);
    if (kind == EdgeKind::Trigger) edges_.back().trigger = schema::Trigger::PROGRAMMATIC;
    if (mark.isTrigger()) edges_.back().trigger = knownTrigger(vertices_[mark.position].work.getTrigger());
  }
}

std::optional<VertexId> OrderGraph::find(OpId op, std::int32_t node, Point point) const {
  const auto found = verticesOf_.find(op);
  if (found == verticesOf_.end()) return std::nullopt;
  // An operation's vertices lie together, in order of node.
  const std::ranges::subrange own(vertices_.begin() + found->second.first, vertices_.begin() + found->second.second);
  for (auto at = std::ranges::lower_bound(own, node, {}, &Vertex::node); at != own.end() && at->node == node; ++at) {
    if (at->point == point) return static_cast<VertexId>(at - vertices_.begin());
  }
  return std::nullopt;
}

VertexId OrderGraph::require(schema::WorkRef::Reader work, Point point) const {
  const auto vertex = find(work.getOperation(), work.getNode(), point);
  if (!vertex) fail(Status::BadFile, "operation {} refers to work that the trace lacks", operations_.back().id);
  return *vertex;
}

void OrderGraph::dropContradictedCallbackEnds() {
  std::ranges::sort(edges_, {}, &Edge::to);
  std::vector<bool> reached(vertices_.size());
  std::vector<bool> endsLate(vertices_.size());
  std::vector<VertexId> open;
  for (VertexId call = 0; call < vertices_.size(); ++call) {
    if (vertices_[call].point != Point::Submit) continue;
    reached[call] = true;
    for (open = {call}; !open.empty();) {
      const auto into = std::ranges::equal_range(edges_, open.back(), {}, &Edge::to);
      open.pop_back();
      for (const Edge& edge : into) {
        if (reached[edge.from]) continue;
        if (vertices_[edge.from].point == Point::Submit) {
          endsLate[edge.from] = true;
        } else {
          reached[edge.from] = true;
          open.push_back(edge.from);
        }
      }
    }
  }
  std::erase_if(edges_, [&](const Edge& edge) { return edge.kind == EdgeKind::Callback && endsLate[edge.from]; });
}

VertexId OrderGraph::addCall(RecordedOp recorded) {
  const Operation::Reader op = operations_.emplace_back(std::move(recorded)).get();
  objects_.apply(operations_.back().id, op);
  const bool hostWork = op.isWork() && op.getStream() == 0;
  return add(kNoNode, Point::Submit, hostWork ? op.getWork() : Work::Reader());
}

void OrderGraph::append(RecordedOp op) {
  const VertexId submit = addCall(std::move(op));
  if (lastSubmit_) connect(*lastSubmit_, submit, EdgeKind::HostOrder);
  lastSubmit_ = submit;
  connectCall(submit);
}

void OrderGraph::append(RecordedOp op, std::span<const OpId> after) {
  const VertexId submit = addCall(std::move(op));
  for (const OpId earlier : after) connect(verticesOf_.at(earlier).first, submit, EdgeKind::HostOrder);
  connectCall(submit);
}

void OrderGraph::connectCall(VertexId submit) {
  const Operation::Reader op = vertices_[submit].op->get();
  if (op.isWork() && op.getStream() != 0) return appendWork(submit, op);
  if (const auto wait = order_.apply(op, submit)) {
    endWait(submit, op, *wait);
  } else if (op.isQuery() && op.getResult() == 0) {
    awaitOperation(submit, op.getQuery().getUpTo());
  } else if (op.isWork()) {
    trackMemory(submit);
  } else if (op.isUnmap()) {
    freed_[submit] = Range::sized(op.getUnmap().getAddress(), op.getUnmap().getSize());
  } else if (op.isCallbackBegin()) {
    connect(require(op.getCallbackBegin(), Point::Start), submit, EdgeKind::Callback);
  } else if (op.isCallbackEnd()) {
    connect(submit, require(op.getCallbackEnd(), Point::Complete), EdgeKind::Callback);
  }
}

void OrderGraph::appendWork(VertexId submit, Operation::Reader op) {
  WorkPlacement placement(*this, op.getWork());
  connect(submit, placement.whole.first, EdgeKind::Submission);
  order_.apply(op, placement);
  if (op.getWork().isGraphLaunch()) {
    connectNodes(placement, op.getWork().getGraphLaunch());
  } else {
    trackMemory(placement.whole.first);
  }
}

void OrderGraph::connectNodes(const WorkPlacement& launch, std::uint32_t graph) {
  for (const auto& node : launch.nodes) trackMemory(node.first);
  std::vector<bool> hasSuccessor(launch.nodes.size());
  for (const auto& [index, node] : objects_.graph(graph).nodes) {
    const auto definition = node.definition->get();
    const VertexId first = launch.nodes[index].first;
    const auto connectAll = [&](capnp::List<std::uint32_t>::Reader parents, EdgeKind kind) {
      for (unsigned i = 0; i < parents.size(); ++i) {
        const std::uint32_t parent = parents[i];
        if (parent >= launch.nodes.size()) fail(Status::BadFile, "graph {} has an edge from no node", graph);
        connect(launch.nodes[parent].last, first, kind);
        if (kind == EdgeKind::Graph) {
          hasSuccessor[parent] = true;
        } else {
          const auto triggers = definition.getTriggers();
          edges_.back().trigger = i < triggers.size() ? knownTrigger(triggers[i]) : schema::Trigger::PROGRAMMATIC;
        }
      }
    };
    connectAll(definition.getAfter(), EdgeKind::Graph);
    connectAll(definition.getAfterTrigger(), EdgeKind::Trigger);
    if (definition.getAfter().size() == 0) connect(launch.whole.first, first, EdgeKind::Graph);
  }
  for (std::size_t index = 0; index < launch.nodes.size(); ++index) {
    if (!hasSuccessor[index]) connect(launch.nodes[index].last, launch.whole.last, EdgeKind::Graph);
  }
}

// The driver hands freed bytes out again only once their free has happened, and adds an edge of its own if it must.
void OrderGraph::trackMemory(VertexId vertex) {
  const Work::Reader work = vertices_[vertex].work;
  if (work.isAllocate()) {
    const Range range = Range::sized(work.getAllocate().getAddress(), work.getAllocate().getSize());
    for (const auto& freed : freedBy_.overlapping(range)) connect(freed.value, vertex, EdgeKind::Reuse);
    freedBy_.erase(range);
    allocationSizes_[range.begin] = range.size();
  } else if (work.isFree()) {
    const auto size = allocationSizes_.extract(work.getFree());
    if (!size) return;
    const Range range = freed_[vertex] = Range::sized(size.key(), size.mapped());
    if (vertices_[vertex].point == Point::Start) freedBy_.assign(range, vertex);
  }
}

// Replay keeps every promise, so here a promise is as good as a proof.
void OrderGraph::endWait(VertexId submit, Operation::Reader op, const HostWait& wait) {
  if (op.getResult() != 0 && wait.ownWork.position != 0) vertices_[wait.ownWork.position].work = {};
  const bool isCustomary = wait.blocking == schema::Blocking::CUSTOMARY;
  if (isCustomary && !customarySyncs_) return;
  connect(wait.promised.marks(), submit, isCustomary ? EdgeKind::CustomarySync : EdgeKind::Sync);
  if (lastSubmit_) order_.retire(wait.promised);
}

void OrderGraph::awaitOperation(VertexId submit, OpId awaited) {
  auto last = find(awaited, kNoNode, Point::Complete);
  if (!last) last = find(awaited, kNoNode, Point::Start);
  if (last) connect(*last, submit, EdgeKind::Sync);
}

}  // namespace rewarp
