#pragma once

#include "replayer/core/program.h"
#include "replayer/schedule/schedule.h"

namespace rewarp {

// The calls in another order that the program's threads could have made them in, as the rules about threads ask.
// Throws Status::BadFile for a rule that their synchronisation does not allow.
//
// Stream work, syncs and queries move. Definitions of objects rise as far as they can, since any thread may be first to
// need one. Whatever changes shared state, or was found by looking at memory, stays between all earlier and all later
// calls: the trace does not say whose doing it was.
std::vector<OrderedCall> reorderCalls(const std::deque<RecordedOp>& recorded, const std::vector<Rule>& rules);

// The program with its calls so moved, if a rule asks for that. Throws Status::BadFile if it cannot be.
std::optional<Program> reorderedProgram(const Program& recorded, const std::vector<Rule>& rules);

// Which calls the program's synchronisation, and the calls that stay, leave free to pass one another.
class CallOrder {
 public:
  explicit CallOrder(const std::deque<RecordedOp>& recorded);

  // These take places in `recorded`.
  bool moves(std::uint32_t call) const { return moves_[call]; }
  // Whether a call that moves can be made before an earlier one that does.
  bool canPass(std::uint32_t later, std::uint32_t earlier) const;

 private:
  const std::deque<RecordedOp>& recorded_;
  std::vector<bool> moves_;
  // What precedes each call: all up to its floor, and of some threads all up to a later call. Calls in a row share one.
  using Clock = std::map<std::uint32_t, std::uint32_t>;
  std::vector<std::uint32_t> floors_;
  std::vector<std::shared_ptr<const Clock>> clocks_;
};

// Those with calls that can move; none unless there are two.
std::vector<std::uint32_t> movableThreads(const std::deque<RecordedOp>& recorded);

}  // namespace rewarp
