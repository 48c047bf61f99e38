#pragma once

#include <map>
#include <optional>

#include "format/model/stream_order.h"

namespace rewarp {

enum class EdgeKind : std::uint8_t {
  HostOrder,  // the recorded order of calls across all threads, or what they synchronise
  Submission,
  Stream,
  DefaultStream,  // between the legacy default stream and blocking streams, or a peer copy and all streams
  Event,
  Sync,  // a blocking call or a successful query
  CustomarySync,
  Callback,
  Reuse,  // from a stream-ordered free to the next allocation of its bytes
  Graph,
  Trigger,  // dependent launch: the target may start once the source triggers
};

// One that a newer rewarp wrote passes for the kind that promises most.
schema::Trigger knownTrigger(schema::Trigger trigger);

// What a host thread waits for in one call.
//
// CUDA promises that all of `promised` comes before the call returns, and programs may rely on that. So replay keeps to
// it. But the driver skips some waits whose absence no correct program can notice, such as the one before a small
// upload from pageable memory. Whoever must know that work really has ended goes by `proven`.
struct HostWait {
  Clock promised;
  bool isProof = true;
  schema::Blocking blocking{};
  Mark ownWork{};  // of a blocking copy, fill or launch

  const Clock& proven() const;
};

// The meaning of operations for the order of work: the one place that says what each of them orders.
//
// The recorder, the supervisor's PendingWork and the OrderGraph of replay each feed one with a trace's operations in
// recorded order, so they cannot disagree. They differ only in what a position is: an operation for the first two, a
// vertex for the third. Nothing is retired here. Each user says what it has learnt, from the waits that `apply`
// returns.
class OperationOrder {
 public:
  // Where one piece of work lies. For those that give each operation one position, that is all of these.
  class Placement {
   public:
    explicit Placement(std::uint64_t position) : start_(position) {}
    virtual ~Placement() = default;

    std::uint64_t start() const { return start_; }
    virtual std::uint64_t end() const { return start_; }
    virtual std::uint64_t ofNode(std::uint32_t /*index*/) const { return start_; }
    // Is told what the work at `position` must wait for, as far as that does not follow from what it was told before.
    virtual void follows(std::uint64_t /*position*/, std::span<const Mark> /*earlier*/, EdgeKind /*kind*/) {}

   private:
    std::uint64_t start_;
  };

  // Returns the wait that the operation ends: that of a blocking call which returns, also with a failure, or that of a
  // query which succeeds. Throws Status::BadFile for an operation that contradicts the earlier ones.
  std::optional<HostWait> apply(Operation::Reader op, Placement& placement);
  std::optional<HostWait> apply(Operation::Reader op, OpId id) {
    Placement placement(id);
    return apply(op, placement);
  }
  // As `apply` with a launch, for one that is no message.
  void applyLaunch(Mark launch) { streams_.submit(launch); }

  // Null unless the thread is in a blocking call.
  const HostWait* openWaitOf(std::uint32_t thread) const;
  // What a launch of the graph on the stream would wait for before any of its nodes starts.
  Clock beforeGraphLaunch(std::uint32_t stream, std::uint32_t graph) const;
  // Of the work that last recorded the event; 0 if there is none, or if the event fires in the middle of work.
  std::uint64_t lastRecordOf(std::uint32_t event) const;
  const StreamOrder& streams() const { return streams_; }
  // The host has learnt that all of `clock` is done.
  void retire(const Clock& clock) { streams_.retire(clock); }

 private:
  struct EventNode {
    std::uint32_t event = 0;
    bool records = false;
    bool enabled = true;
  };
  struct Graph {
    std::map<std::uint32_t, EventNode> eventNodes;         // by index
    std::map<std::uint32_t, std::uint32_t> communicators;  // of the nodes that are collectives, by index
    Clock lastLaunch;                                      // launches of one graph never overlap
  };
  // Copies at the end of a stream that have no order among themselves.
  struct Batch {
    Mark fork;  // what they all follow
    std::vector<Mark> copies;
  };

  void queue(std::uint32_t stream, Work::Reader work, Placement& placement);
  void launchGraph(std::uint32_t stream, Graph& graph, const Clock& before, Placement& placement);
  void followStream(std::uint32_t stream, Work::Reader work, Placement& placement);
  void serialize(std::uint32_t stream, schema::Copy::Reader copy, Placement& placement);
  void recordTrigger(std::uint32_t stream, Work::Reader record, std::uint64_t position);
  void defineNode(schema::GraphNode::Reader node);
  void enableNode(schema::Setting::Reader setting);

  StreamOrder streams_;
  std::unordered_map<std::uint32_t, HostWait> openWaits_;  // by thread
  std::unordered_map<std::uint32_t, Graph> graphs_;
  std::unordered_map<std::uint32_t, Batch> batches_;              // by stream
  std::unordered_map<std::uint32_t, std::uint64_t> lastRecords_;  // by event
  std::unordered_map<std::uint32_t, Clock> lastCollectives_;      // by communicator
};

}  // namespace rewarp
