#pragma once

#include "format/container/chunk_content.h"
#include "format/container/notes.h"
#include "format/model/footprint.h"
#include "format/model/order_graph.h"
#include "format/model/ring_layout.h"

namespace rewarp {

// Where each collective of a program gets the other ranks' part from, when its trace is run alone.
class PeerData {
 public:
  enum class Origin : std::uint8_t {
    Local,    // all its ranks are in this trace
    Own,      // it writes nothing that another rank sent
    Kept,     // the trace holds what it received
    StandIn,  // nobody knows, so values are made up
  };
  struct Entry {
    Origin origin{};
    std::vector<CallNumber> numbers;  // of its calls
    Owned<Operation> received{};      // if it is kept
  };

  // A `received` operation. All of them come before `resolve`.
  void keep(RecordedOp received);
  // Throws Status::BadFile for a collective that does not fit its communicator, or what is kept of it.
  void resolve(const OrderGraph& graph, const Notes& notes);

  bool hasCollectives() const { return !entries_.empty(); }
  // Of a vertex that starts a collective.
  const Entry& of(WorkKey work) const { return entries_.at(work); }
  const Communicators& communicators() const { return communicators_; }
  // Empty if the recorder has not learnt it.
  RingLayout layoutOf(std::uint64_t shapeOfCall) const;
  // No output from this operation on can be checked. UINT64_MAX if there is none.
  OpId firstStandIn() const { return firstStandIn_; }
  bool hasStandIns() const { return firstStandIn_ != UINT64_MAX; }

 private:
  std::map<WorkKey, Owned<Operation>> kept_;
  std::map<WorkKey, Entry> entries_;
  Communicators communicators_;
  std::unordered_map<std::uint64_t, RingLayout> layouts_;
  OpId firstStandIn_ = UINT64_MAX;
};

// Between the ranks of one process: what a rank does behind a collective follows what its senders did before it.
std::vector<Edge> edgesBetweenRanks(const OrderGraph& graph, const PeerData& peerData);

}  // namespace rewarp
