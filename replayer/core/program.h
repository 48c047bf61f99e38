#pragma once

#include <chrono>
#include <ranges>

#include "format/container/trace_reader.h"
#include "format/model/footprint.h"
#include "format/model/order_graph.h"
#include "replayer/core/graph_walker.h"
#include "replayer/core/peer_data.h"

namespace rewarp {

class BlockHistory;

using Duration = std::chrono::nanoseconds;

struct OrderedCall {
  const RecordedOp* op = nullptr;
  std::vector<OpId> after;  // all that must precede it, but for what follows from these
};

// A trace made ready to run: its order graph, up to the first operation that replay cannot follow.
//
// The graph has a vertex for each call, and more for the start and completion of work on a stream. Its edges are what
// CUDA guarantees, so every order that they allow is one that the recorded program could have met. The constructor
// refuses a cycle. It also gives each vertex a recorded time, which defines the recorded order, and a duration, from
// which the runner's time-outs follow. A program never changes afterwards, and all runs of a trace share it. Another
// order of the host's threads is another Program over the same operations.
class Program {
 public:
  // Throws Status::BadFile for a trace that contradicts itself.
  explicit Program(const TraceReader& trace, OpId before = UINT64_MAX);
  Program(Program&&) = default;
  // For pictures: it goes on past unsupported calls, so it must not be run.
  static Program forViewing(const TraceReader& trace) { return {trace, Viewing()}; }

  // The same calls, made in another order by threads that run apart.
  Program(const Program& recorded, const std::vector<OrderedCall>& calls);

  const TraceReader& trace() const { return trace_; }
  const OrderGraph& graph() const { return graph_; }
  const Vertex& vertex(VertexId id) const { return graph_.vertices()[id]; }
  std::size_t size() const { return graph_.vertices().size(); }

  std::span<const VertexId> successors(VertexId id) const { return successors_.of(id); }
  // Begin at vertex 0, the first call, which precedes all others. The program must not move while it is walked.
  GraphWalker walker() const { return GraphWalker(successors_); }
  // Leaves out whatever lies on or behind a cycle, which a finished program has none of.
  std::vector<VertexId> topologicalOrder() const;

  // When the device began it, or else when the host asked for it.
  std::uint64_t recordedTime(VertexId id) const { return times_[id]; }
  // How long it ran, or else how long the host went without knowing it done; 0 if the host never learnt.
  Duration recordedDuration(VertexId id) const { return Duration(durations_[id]); }

  bool wasTimedOnDevice(VertexId id) const { return timed_[id]; }

  // Whether its place in the order can change what the program sees. All else runs as soon as it may.
  bool isChoice(VertexId id) const;
  std::optional<VertexId> findChoice(OpId op, std::int32_t node) const;

  // Where the work is done, or else the call made.
  std::optional<VertexId> find(WorkKey work) const;
  // That vertex and the rest of its operation, such as a graph launch's nodes.
  std::ranges::iota_view<VertexId, VertexId> verticesOf(OpId operation) const;
  WorkKey keyOf(VertexId id) const { return {vertex(id).op->id, vertex(id).node}; }
  // The launch at whose trigger this one may start, and for which its griddepcontrol.wait waits.
  std::optional<VertexId> primaryOf(VertexId launch) const;
  // The launch at whose trigger this work may start, even if it has no way to wait for that launch.
  std::optional<VertexId> triggerOf(VertexId work) const;
  // Whether CUDA may let the vertex overtake any work that the graph puts before it.
  bool mayStartEarly(VertexId id) const;
  // The launch that the record of a trigger belongs to; any other vertex itself.
  VertexId launchBehind(VertexId record) const;

  // The check of a copy into pageable memory, if its call returned.
  const RecordedOp* downloadOf(OpId copy) const;
  // The starts of those that never returned in a recording that hung.
  std::vector<VertexId> stuckCallbacks() const;
  // Why the program ends before the trace does, or empty.
  const std::string& stopReason() const { return stopReason_; }

  // They are indexed at the first call.
  const BlockHistory& blocks() const;

  const PeerData& peerData() const { return *peerData_; }
  // See `rankOf`.
  std::optional<std::uint32_t> rank() const { return rank_; }

  // Empty if the module has none. It is unpacked at each call.
  std::string ptxOf(std::uint32_t module) const;

  std::string kernelName(VertexId id) const;
  std::map<std::string, std::vector<VertexId>> launchesByKernel() const;
  // Such as "operation 12 (cuLaunchKernel scale)".
  std::string describe(VertexId id) const;

 private:
  struct Viewing {};

  Program(const TraceReader& trace, Viewing);
  void load(const std::function<bool(RecordedOp&)>& take);
  bool take(RecordedOp& op);
  void prepare();
  void link();
  void linkRanks(std::vector<VertexId>& order);
  void findPrimaries();
  void time(const std::vector<VertexId>& order);

  const TraceReader& trace_;
  OrderGraph graph_;
  SuccessorLists successors_;
  std::vector<std::uint64_t> times_;
  std::vector<std::uint64_t> durations_;
  std::vector<bool> timed_;
  std::unordered_map<OpId, const RecordedOp*> stagedDownloads_;
  std::unordered_map<VertexId, VertexId> primaries_;
  std::unordered_map<VertexId, VertexId> unawaitedPrimaries_;
  std::unordered_map<VertexId, VertexId> launchesOfRecords_;
  VertexId firstPrimary_ = UINT32_MAX;
  std::string stopReason_;
  std::shared_ptr<const PeerData> peerData_;  // other orders of the same calls share it
  std::optional<std::uint32_t> rank_;
  mutable std::shared_ptr<const BlockHistory> blocks_;
};

// Such as "operation 12, node 3".
std::string nameOf(WorkKey work);

// The GPU that got the recording's first launch, or else its first work. The CPU engine follows its limits.
schema::Device::Reader recordedDevice(const TraceReader& trace);

}  // namespace rewarp
