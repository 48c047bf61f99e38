#pragma once

#include <unordered_map>

#include "replayer/simulator/values/non_finite_trail.h"
#include "replayer/simulator/values/value_tracker.h"

namespace rewarp::cpu {

class WarpTracker;

// Names the pointee from which a register's value derives, from 1.
using Tag = U8;
constexpr Tag kNoPointer = 0;
// It depends on pointers in some other way, as the distance between two arrays does. Added to one, it may lead
// anywhere.
constexpr Tag kAnyPointer = UINT8_MAX;

// What the warps of one launch share while their values are followed.
class LaunchTracker final : public LaunchValues {
 public:
  // An access that gives an undefined value, or that writes out of bounds.
  struct Source {
    BadAccess::Cause cause{};
    U64 address = 0;
    U32 size = 0;
    Tag pointee = kNoPointer;
    bool mayBePadding = false;
    bool mayBeMember = false;
    std::optional<unsigned> operand{};  // a register that nothing wrote, unless that is the guard
  };

  LaunchTracker(ValueTracker& tracker, Grid& grid, ValueTracker::LaunchOrders given);
  ~LaunchTracker() override;

  void startBlock(Block& block) override;
  void endLaunch() override;

  ShadowBytes& sharedOf(const Block& block);
  // kNoOrigin if there is no room for another.
  Origin addOrigin(const Warp& warp, const Instruction& instruction, unsigned lane, const Source& source);
  // Either may be kNoOrigin.
  Origin join(Origin a, Origin b) {
    if (a == kNoOrigin || b == kNoOrigin) return std::min(a, b);
    return causeSetOf(a) == causeSetOf(b) || trail ? std::min(a, b) | ((a | b) & kComputed) : run.accesses.join(a, b);
  }
  // Whether a control run gives other bits to what this instruction has read.
  bool refills(const Warp& warp, const Instruction& instruction, BadAccess::Cause cause) const;
  Tag tagOfParameter(U64 value);
  std::vector<Pointee>& pointees() { return facts_->pointees; }

  ValueTracker& run;
  const ValueTracker::LaunchOrders orders;
  const Kernel& kernel;
  const KernelRules& rules;
  const std::unique_ptr<NonFiniteTrail> trail;  // then no value is undefined, and no pointer followed
  GlobalShadow& memory;
  const bool findsUnwritten;
  U8 families = 0;
  std::vector<Tag> tagOfSource;

 private:
  struct BlockState;
  struct Ration {
    const BadAccesses::Place* place = nullptr;
    U32 taken = 0;
    std::array<Origin, 2> first{kNoOrigin, kNoOrigin};  // by whether it may be padding
  };
  using RationKey = std::tuple<U32, U32, BadAccess::Cause, U64, U64>;

  void findPointees();
  BadAccess describe(const Warp& warp, const Instruction& instruction, unsigned lane, const Source& source) const;
  Range boundsOf(const Listing::Shared& array) const;

  Grid& grid_;
  ValueTracker::KnownKernel& known_;
  // Few launches make an origin, so only those keep their facts beyond their end.
  BadAccesses::LaunchFacts ownFacts_;
  BadAccesses::LaunchFacts* facts_ = &ownFacts_;
  std::unordered_map<U64, Tag> tagOfPointer_;
  std::unordered_map<const Block*, std::unique_ptr<BlockState>> blocks_;
  std::map<RationKey, Ration> rations_;
  std::pair<const RationKey, Ration>* lastRation_ = nullptr;
  bool hasLost_ = false;
};

}  // namespace rewarp::cpu
