#pragma once

#include "format/model/order_graph.h"
#include "replayer/schedule/schedule.h"

namespace rewarp {

struct OrderedCall {
  const RecordedOp* op = nullptr;
  std::vector<OpId> after;  // all that must precede it, but for what follows from these
};

// The calls in another order that the program's threads could have made them in, as the rules about threads ask.
// Throws Status::BadFile for a rule that their synchronisation does not allow.
//
// Stream work, syncs and queries move. Definitions of objects rise as far as they can, since any thread may be first to
// need one. Whatever changes shared state, or was found by looking at memory, stays between all earlier and all later
// calls: the trace does not say whose doing it was.
std::vector<OrderedCall> reorderCalls(const std::deque<RecordedOp>& recorded, const std::vector<Rule>& rules);

// Those with calls that can move; none unless there are two.
std::vector<std::uint32_t> movableThreads(const std::deque<RecordedOp>& recorded);

}  // namespace rewarp
