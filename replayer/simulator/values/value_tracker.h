#pragma once

#include "replayer/core/observation.h"
#include "replayer/simulator/values/bad_accesses.h"
#include "replayer/simulator/values/rules.h"

namespace rewarp::cpu {

// Follows undefined values through one run, as Valgrind's memcheck does, and pointers through each launch.
//
// Each bit of each register and of all memory has a shadow that says whether it is defined. An undefined value also has
// an origin: the access that first took it from memory that nothing wrote, from outside its pointer's array or block,
// or from an absent lane. Moving such a value is no bug, and neither is computing with it. It is reported when it
// steers a branch, makes an address, or is among the bytes that the owner calls an output.
//
// The tracker only watches: each instruction runs as it would have, and counts as one. This class has what outlasts a
// launch. A LaunchTracker has what its warps share, and a WarpTracker does the work, by the rules of rules.h.
class ValueTracker {
 public:
  // The block that a parameter points into. Its bytes are empty if there is none.
  using FindPointee = std::function<Pointee(U64 address)>;

  struct LaunchOrders {
    WorkKey work;
    Watch watch;
    FindPointee findPointee;
    bool storesAreOutputs = false;
    std::function<Observation&()> observation;
  };

  explicit ValueTracker(BadAccesses::Report report) : accesses(std::move(report)) {}

  std::unique_ptr<LaunchValues> follow(Grid& grid, LaunchOrders orders);

  // An allocator has handed these bytes out, before the call of that operation. Older work may still be queued for
  // their last owner, and that finds them defined.
  void handOut(Range bytes, OpId time);
  bool isHandedOutAfter(Range bytes, OpId time) const;

  GlobalShadow memory;
  BadAccesses accesses;

 private:
  friend class LaunchTracker;

  struct KnownKernel {
    explicit KnownKernel(const Kernel& kernel) : rules(kernel) {}

    KernelRules rules;
    // By the instruction, the call that leads to it, the cause, and two numbers that tell arrays or registers apart.
    std::map<std::tuple<U32, U32, BadAccess::Cause, U64, U64>, const BadAccesses::Place*> places;
  };

  std::map<const Kernel*, KnownKernel> kernels_;
  RangeMap<OpId> handedOut_;
  OpId lastHandOut_ = 0;
};

}  // namespace rewarp::cpu
