#pragma once

#include "replayer/job/sharing/rewriting.h"

namespace rewarp {

// One snapshot, made of those that the windows of several processes start from.
//
// Each process saved the memory that they share, at a moment of its own. The earliest copy is right if the others'
// work before their snapshots had ended by then. Otherwise all copies must be equal.
class JointSnapshot {
 public:
  // Throws Status::CannotRun unless the snapshots are of one cut.
  explicit JointSnapshot(const Sharers& sharers);

  // Once the rewriters have seen their initial states.
  void write(std::deque<Rewriter>& rewriters, Operation::Builder op) const;

 private:
  const Sharers& sharers_;
  // For each process, its copies of shared memory. Only one process's copy is true: the one to take.
  std::vector<RangeMap<bool>> copies_;
};

}  // namespace rewarp
