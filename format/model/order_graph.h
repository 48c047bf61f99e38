#pragma once

#include <deque>
#include <optional>
#include <unordered_set>

#include "format/container/chunk_content.h"
#include "format/model/live_objects.h"
#include "format/model/operation_order.h"

namespace rewarp {

using VertexId = std::uint32_t;

enum class Point : std::uint8_t {
  Submit,    // the host makes the call
  Start,     // the device does the work; edges from here wait for all of it, unless their kind says otherwise
  Complete,  // the end of work that has parts: a graph launch or a host callback
};

struct Vertex {
  const RecordedOp* op = nullptr;
  std::int32_t node = kNoNode;
  Point point = Point::Submit;
  Work::Reader work;  // what happens here; `nothing` where the vertex only orders others
  const Owned<schema::GraphNode>* definition = nullptr;  // of a graph's node, at its start

  // Empty but for a graph's node.
  schema::GraphNode::Reader graphNode() const { return definition ? definition->get() : schema::GraphNode::Reader(); }

  // The recorder only noticed such a write, some time after the host made it.
  bool isHostWrite() const { return op->get().isHostWrite() || work.isSharedChange(); }
};

struct Edge {
  VertexId from = 0;
  VertexId to = 0;
  EdgeKind kind{};
  // CUDA promises only that the source has come this far. Replay waits for its end all the same, unless a rule says
  // otherwise. For an event, the source is the vertex of its record, right behind the launch.
  std::optional<schema::Trigger> trigger{};
};

// What CUDA guarantees about the order of a trace's operations, as a graph that replay walks and analyses search.
//
// Each call is a vertex, and so is each piece of work that it queues; a graph launch expands to its nodes. The edges
// between streams, events and waiting threads are those that OperationOrder names. Added here are the ones that need
// vertices to be told: from a call to its work, inside a graph launch, around a host callback, and from a free to the
// reuse of its bytes. The graph grows one operation at a time, in recorded order, so the emulator can walk it while the
// program runs. Edges may point from newer vertices to older ones.
class OrderGraph {
 public:
  explicit OrderGraph(bool customarySyncs = true) : customarySyncs_(customarySyncs) {}

  // Throws Status::BadFile for an operation that contradicts the earlier ones.
  void append(RecordedOp op);
  // For a graph whose threads run apart: the call follows these only, and what one thread learns holds for no other. A
  // graph grows by one of the two.
  void append(RecordedOp op, std::span<const OpId> after);

  // Two threads' work can be recorded in another order than the driver queued it. A call then seems to wait for a
  // callback that ended after it. This drops the edge from each such end, and so leaves no cycle through the host.
  void dropContradictedCallbackEnds();

  const std::vector<Vertex>& vertices() const { return vertices_; }
  const std::vector<Edge>& edges() const { return edges_; }
  const std::deque<RecordedOp>& operations() const { return operations_; }
  const LiveObjects& objects() const { return objects_; }

  std::optional<VertexId> find(OpId op, std::int32_t node, Point point) const;
  // Empty unless the vertex frees an allocation of the trace, or unmaps.
  Range freedAt(VertexId id) const { return freed_.contains(id) ? freed_.at(id) : Range(); }

  // For a live graph: what a query made now asks about, and what a thread's open call waits for. Positions are
  // vertices.
  Clock awaitedBy(schema::Target::Reader query) const { return order_.streams().of(query); }
  const Clock& awaitedBy(std::uint32_t thread) const { return order_.openWaitOf(thread)->promised; }

 private:
  class WorkPlacement;

  VertexId add(std::int32_t node, Point point, Work::Reader work = {});
  void connect(VertexId from, VertexId to, EdgeKind kind) { edges_.push_back({from, to, kind}); }
  Work::Reader withRequiredCluster(Work::Reader work);
  void connect(std::span<const Mark> from, VertexId to, EdgeKind kind);
  VertexId require(schema::WorkRef::Reader work, Point point) const;

  VertexId addCall(RecordedOp recorded);
  void connectCall(VertexId submit);
  void appendWork(VertexId submit, Operation::Reader op);
  void connectNodes(const WorkPlacement& launch, std::uint32_t graph);
  void trackMemory(VertexId vertex);
  void endWait(VertexId submit, Operation::Reader op, const HostWait& wait);
  void awaitOperation(VertexId submit, OpId awaited);

  bool customarySyncs_;
  std::deque<RecordedOp> operations_;
  std::vector<Vertex> vertices_;
  std::vector<Edge> edges_;
  LiveObjects objects_;
  OperationOrder order_;  // a mark's position is its vertex, which is never 0: that one is a submission
  std::optional<VertexId> lastSubmit_;
  std::unordered_map<OpId, std::pair<VertexId, VertexId>> verticesOf_;  // where they begin and end
  std::unordered_set<std::shared_ptr<const Owned<schema::GraphNode>>> launchedNodes_;
  std::deque<Owned<Work>> amendedLaunches_;
  std::unordered_map<std::uint64_t, std::uint64_t> allocationSizes_;
  RangeMap<VertexId> freedBy_;
  std::unordered_map<VertexId, Range> freed_;
};

}  // namespace rewarp
