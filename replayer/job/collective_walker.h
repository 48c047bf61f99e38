#pragma once

#include "format/container/trace_reader.h"
#include "format/model/footprint.h"
#include "replayer/collectives/posting.h"

namespace rewarp {

// Numbers the collectives of a trace as its operations come by, and keeps none of them.
class CollectiveWalker {
 public:
  struct Queued {
    const RecordedOp& op;
    std::int32_t node;
    Collectives::Reader work;
    std::span<const Posting::Head> calls;
  };
  using Visit = std::function<void(const Queued&)>;

  // Visits those that the operation queues: itself, or the nodes of the graph that it launches.
  void apply(const RecordedOp& recorded, const Visit& visit);
  const Communicators& communicators() const { return communicators_; }

 private:
  struct Node {
    Owned<Collectives> work;
    bool isEnabled = true;
  };

  void queue(const RecordedOp& op, std::int32_t node, Collectives::Reader work, const Visit& visit);

  Communicators communicators_;
  std::unordered_map<std::uint32_t, std::map<std::uint32_t, Node>> graphs_;  // their collectives, by index
  std::vector<Posting::Head> calls_;
};

// Most traces can be told to have none without reading their operations.
bool mayHaveCommunicators(const TraceReader& trace);

}  // namespace rewarp
