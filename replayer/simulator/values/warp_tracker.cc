// The way of one instruction, and the shadows of registers.
#include "replayer/simulator/values/warp_tracker.h"

namespace rewarp::cpu {

WarpTracker::WarpTracker(LaunchTracker& launch, Warp& warp, ShadowBytes& shared)
    : launch_(launch),
      warp_(warp),
      shared_(shared),
      code_(launch.kernel.code.data()),
      rules_(launch.rules.rules.data()),
      frames_(1),
      root_(frames_.front()) {}

void WarpTracker::Frame::makeRoom(U32 count) {
  if (undefined.size() < count) undefined.resize(count);
}

void WarpTracker::startFrame(Frame& frame, const KernelRules::Routine& routine, Mask lanes) {
  frame.makeRoom(routine.rows);
  if (frame.isTainted) {
    for (Mask& undefined : frame.undefined) undefined &= ~lanes;
    frame.isTainted = std::ranges::any_of(frame.undefined, [](Mask undefined) { return undefined != 0; });
  }
  if (launch_.families != 0) frame.tags.resize(frame.undefined.size());
  if (!launch_.findsUnwritten || routine.unsetRows.empty()) return;
  RowShadow unset;
  unset.bits.fill(UINT64_MAX);
  unset.origins.fill(kUnread);
  Frame* const current = std::exchange(frame_, &frame);
  for (const U32 row : routine.unsetRows) write({UINT64_MAX, row}, lanes, unset);
  frame_ = current;
}

void WarpTracker::restart() {
  swappedPart_ = 0;
  for (Frame& frame : frames_) {
    if (std::exchange(frame.isTainted, false)) std::ranges::fill(frame.undefined, 0);
  }
  startFrame(root_, launch_.rules.routines.front(), warp_.alive);
  for (ShadowBytes& stack : local_) stack.reset(stack.bits.size(), launch_.findsUnwritten ? UINT8_MAX : 0);
}

void WarpTracker::enterCall(U32 frame, const Kernel::Routine& routine, U32 stackBase, Mask lanes) {
  if (frames_.size() <= frame) frames_.resize(frame + 1);
  startFrame(frames_[frame], launch_.rules.routines[&routine - launch_.kernel.routines.data()], lanes);
  if (routine.stackBytes == 0) return;
  growLocal();
  if (launch_.findsUnwritten)
    forEachLane(lanes, [&](unsigned lane) { local_[lane].markUnwritten(stackBase, routine.stackBytes); });
}

void WarpTracker::begin(const Instruction& instruction, const Instruction& own) {
  instruction_ = &instruction;
  own_ = &own;
  rule_ = &rules_[&own - code_];
  operands_ = launch_.rules.operandsOf(*rule_);
  frame_ = warp_.frameNumber() == 0 ? &root_ : &frames_[warp_.frameNumber()];
}

void WarpTracker::run(const Instruction& instruction, Mask running, Mask lanes) {
  const ValueRule& rule = rules_[&instruction - code_];
  const bool isPlain = rule.kind <= Kind::Addresses && (rule.families & launch_.families) == 0 && !launch_.trail;
  if (!isPlain || root_.isTainted || warp_.isInCall()) return runFollowed(instruction, running, lanes);
  if (lanes != 0) instruction.run(warp_, instruction, lanes);
}

[[gnu::noinline]] void WarpTracker::runFollowed(const Instruction& instruction, Mask running, Mask lanes) {
  begin(instruction, instruction);
  const ValueRule& rule = *rule_;
  if (rule.readsUnset) nameUnset(running, lanes);
  if (const Mask unsure = frame_->undefined[rule.guard.row] & running; unsure != 0 && !rule.hasEffect) [[unlikely]] {
    // Whether it runs or not, its results depend on the guard.
    const RowShadow guard = read(rule.guard, unsure);
    if (lanes != 0) propagate(lanes);
    for (unsigned index = 0; index < operandCount(); ++index) {
      if (!isOutput(index)) continue;
      RowShadow result = read(index, unsure);
      mergeWhole(result, guard);
      write(index, unsure, result);
    }
  } else {
    if (unsure != 0) use(rule.guard, unsure, BadAccess::Use::Branch);
    if (lanes != 0) propagate(lanes);
  }
  if (lanes == 0) return;
  if ((rule.families & launch_.families) != 0) followPointers(lanes);
  if (launch_.trail && rule.makesFloats) return computeFloats(lanes);
  instruction.run(warp_, instruction, lanes);
  if (refilled_ != 0) refillOutputs(std::exchange(refilled_, 0));
}

void WarpTracker::propagate(Mask lanes) {
  switch (rule_->kind) {
    case Kind::Loads:
      return load(lanes);
    case Kind::Stores:
      return store(lanes);
    case Kind::Updates:
      return update(lanes);
    case Kind::Calls:
      // The engine's own functions give their results with no instruction.
      for (const Kernel::Slot slot : launch_.kernel.calls[instruction_->immediate].results)
        forEachLane(lanes, [&](unsigned lane) {
          define(Space::Local, Range::sized(warp_.stackBase() + slot.offset, slot.size), lane);
        });
      [[fallthrough]];
    case Kind::Steers:
      return useInputs(lanes, BadAccess::Use::Branch);
    case Kind::Addresses:
    case Kind::CopiesTensor:
      return useInputs(lanes, BadAccess::Use::Address);
    default:
      if (!frame_->isTainted || !rule_->computes() || (launch_.trail && rule_->makesFloats)) return;
      if (rule_->kind == Kind::Defines || (undefinedInputs() & lanes) == 0) return defineOutputs(lanes);
      return compute(lanes);
  }
}

void WarpTracker::runCollective(const Instruction& instruction, Mask lanes, std::span<const Part> parts) {
  begin(instruction, parts.empty() ? instruction : *warp_.gathered);
  if (!rule_->isCollective()) return instruction.whenGathered(warp_, instruction, lanes);
  if (parts.empty()) return propagateCollective(lanes);

  // As the engine does with the values, bring the lanes' shadows together in rows of their own.
  Frame joint;
  joint.makeRoom(operandCount() + 1);
  std::vector<OperandRule> operands(operandCount());
  for (U32 index = 0; index < operands.size(); ++index) operands[index] = {operands_[index].bits, index + 1};
  const auto exchange = [&](bool outputs) {
    for (const Part& part : parts) {
      const OperandRule* own = launch_.rules.operandsOf(rules_[part.instruction - code_]);
      for (unsigned index = 0; index < operands.size(); ++index) {
        if (isOutput(index) != outputs) continue;
        frame_ = outputs ? &joint : &frames_[part.frame];
        const RowShadow shadow = read(outputs ? operands[index] : own[index], part.lanes);
        frame_ = outputs ? &frames_[part.frame] : &joint;
        write(outputs ? own[index] : operands[index], part.lanes, shadow);
      }
    }
  };
  exchange(false);
  operands_ = operands.data();
  frame_ = &joint;
  propagateCollective(lanes);
  exchange(true);
}

void WarpTracker::nameUnset(Mask running, Mask lanes) {
  if (rule_->guard.mayBeUnset) nameUnset(rule_->guard, std::nullopt, running);
  for (unsigned index = 0; index < operandCount(); ++index) {
    if (operands_[index].mayBeUnset && !isOutput(index)) nameUnset(operands_[index], index, lanes);
  }
}

void WarpTracker::nameUnset(const OperandRule& operand, std::optional<unsigned> index, Mask lanes) {
  // The compiler stores whatever it has to the padding of a struct, but never as a float.
  const LaunchTracker::Source source{
      .cause = Cause::Register, .mayBePadding = !isFloating(rule_->inputType), .mayBeMember = true, .operand = index};
  forEachLane(frame_->undefined[operand.row] & lanes, [&](unsigned lane) {
    Origin& origin = frame_->rows[operand.row].origins[lane];
    if (origin != kUnread) return;
    origin = launch_.addOrigin(warp_, *own_, lane, source);
    if (origin == kNoOrigin) frame_->undefined[operand.row] &= ~kLaneBit[lane];
    if (index && launch_.refills(warp_, *own_, Cause::Register)) overwrite((*instruction_)[*index], lane, UINT64_MAX);
  });
}

Mask WarpTracker::undefinedInputs() const {
  Mask lanes = 0;
  for (unsigned index = 0; index < operandCount(); ++index) lanes |= isOutput(index) ? 0 : undefinedIn(index);
  return lanes;
}

REWARP_VECTOR RowShadow WarpTracker::read(const OperandRule& operand, Mask lanes) const {
  RowShadow shadow;
  lanes &= frame_->undefined[operand.row];
  if (lanes == 0) return shadow;
  const RowShadow& row = frame_->rows[operand.row];
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    shadow.bits[lane] = row.bits[lane] & operand.bits & -U64{(lanes & kLaneBit[lane]) != 0};
    shadow.origins[lane] = row.origins[lane] | -U32{shadow.bits[lane] == 0};
    shadow.lanes |= kLaneBit[lane] & -Mask{shadow.bits[lane] != 0};
  }
  return shadow;
}

REWARP_VECTOR void WarpTracker::write(const OperandRule& operand, Mask lanes, const RowShadow& shadow) {
  const U64 counted = operand.bits;
  Mask undefined = 0;
  for (unsigned lane = 0; lane < kLanes; ++lane)
    undefined |= kLaneBit[lane] & -Mask{(shadow.bits[lane] & counted) != 0} & -Mask{shadow.origins[lane] != kNoOrigin};
  undefined &= lanes;
  frame_->undefined[operand.row] = (frame_->undefined[operand.row] & ~lanes) | undefined;
  if (undefined == 0) return;
  frame_->isTainted = true;
  if (frame_->rows.size() <= operand.row) frame_->rows.resize(operand.row + 1);
  RowShadow& row = frame_->rows[operand.row];
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    const U64 taken = -U64{(undefined & kLaneBit[lane]) != 0};
    row.bits[lane] = (shadow.bits[lane] & counted & taken) | (row.bits[lane] & ~taken);
    row.origins[lane] = (shadow.origins[lane] & taken) | (row.origins[lane] & ~taken);
  }
}

void WarpTracker::defineOutputs(Mask lanes) {
  if (!frame_->isTainted) return;
  for (unsigned index = 0; index < operandCount(); ++index) {
    if (isOutput(index)) frame_->undefined[operands_[index].row] &= ~lanes;
  }
}

REWARP_VECTOR void WarpTracker::merge(RowShadow& into, const Values& bits, const RowShadow& from) {
  Row<Origin> added;
  Mask given = 0;
  Mask differing = 0;
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    added[lane] = from.origins[lane] | -U32{bits[lane] == 0};
    given |= kLaneBit[lane] & -Mask{added[lane] != kNoOrigin};
    differing |= kLaneBit[lane] & -Mask{causeSetOf(added[lane] ^ into.origins[lane]) != 0};
  }
  const Mask both = given & into.lanes;
  forEachLane(both & differing,
              [&](unsigned lane) { into.origins[lane] = added[lane] = launch_.join(into.origins[lane], added[lane]); });
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    const Origin computed = (into.origins[lane] | added[lane]) & kComputed & -U32{(both & kLaneBit[lane]) != 0};
    into.origins[lane] = std::min(into.origins[lane], added[lane]) | computed;
    into.bits[lane] |= bits[lane] & -U64{added[lane] != kNoOrigin};
  }
  into.lanes |= given;
}

// All bits are computed from those of `from`.
void WarpTracker::mergeWhole(RowShadow& into, const RowShadow& from) {
  if (from.lanes == 0) return;
  Values all;
  all.fill(UINT64_MAX);
  RowShadow computed = from;
  for (Origin& origin : computed.origins) origin |= kComputed;
  merge(into, all, computed);
}

void WarpTracker::add(RowShadow& into, unsigned lane, U64 bits, Origin origin) {
  if (bits == 0 || origin == kNoOrigin) return;
  into.bits[lane] |= bits;
  into.origins[lane] = launch_.join(into.origins[lane], origin);
  into.lanes |= kLaneBit[lane];
}

void WarpTracker::use(Origin origin, unsigned lane, BadAccess::Use kind) {
  if (launch_.trail) return;
  launch_.run.accesses.use(origin, {kind, launch_.orders.work, [&] {
                                      ThreadSite site = warp_.site(lane, *own_);
                                      site.stack = warp_.stack(*own_);
                                      return site;
                                    }});
}

void WarpTracker::use(const OperandRule& operand, Mask lanes, BadAccess::Use kind) {
  U32 lastSet = causeSetOf(kNoOrigin);
  forEachLane(frame_->undefined[operand.row] & lanes, [&](unsigned lane) {
    const Origin origin = frame_->rows[operand.row].origins[lane];
    if (std::exchange(lastSet, causeSetOf(origin)) != causeSetOf(origin)) use(origin, lane, kind);
  });
}

void WarpTracker::useInputs(Mask lanes, BadAccess::Use kind) {
  if (!frame_->isTainted) return;
  for (unsigned index = 0; index < operandCount(); ++index) {
    if (!isOutput(index)) use(operands_[index], lanes, kind);
  }
  defineOutputs(lanes);
}

Origin WarpTracker::addOrigin(unsigned lane, const LaunchTracker::Source& source) {
  if (launch_.refills(warp_, *own_, source.cause)) refilled_ |= kLaneBit[lane];
  return launch_.addOrigin(warp_, *own_, lane, source);
}

void WarpTracker::overwrite(Operand operand, unsigned lane, U64 bits) {
  const U64 fill = launch_.orders.watch.refill->bits & bits;
  if (operand.width == Width::Predicate) {
    warp_.set(operand, kLaneBit[lane], (fill & 1) != 0 ? kAllLanes : 0);
  } else if (operand.width == Width::Wide) {
    warp_.broadcast<U64>(operand, kLaneBit[lane], (warp_.read<U64>(operand)[lane] & ~bits) | fill);
  } else {
    warp_.broadcast<U32>(operand, kLaneBit[lane], (warp_.read<U32>(operand)[lane] & ~bits) | fill);
  }
}

void WarpTracker::refillOutputs(Mask lanes) {
  for (unsigned index = 0; index < operandCount(); ++index) {
    if (!isOutput(index)) continue;
    const RowShadow result = read(index, lanes);
    forEachLane(result.lanes, [&](unsigned lane) { overwrite((*instruction_)[index], lane, result.bits[lane]); });
  }
}

REWARP_VECTOR WarpTracker::Values WarpTracker::valuesOf(unsigned index) const {
  const Operand operand = (*instruction_)[index];
  if (operand.width == Width::Wide) return warp_.read<U64>(operand);
  Values values;
  if (operand.width == Width::Narrow) {
    const Row<U32>& row = warp_.read<U32>(operand);
    for (unsigned lane = 0; lane < kLanes; ++lane) values[lane] = row[lane];
  } else {
    const Mask holds = warp_.test(operand);
    for (unsigned lane = 0; lane < kLanes; ++lane) values[lane] = (holds & kLaneBit[lane]) != 0 ? 1 : 0;
  }
  return values;
}

}  // namespace rewarp::cpu
