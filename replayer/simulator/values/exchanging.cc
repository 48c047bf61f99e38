// The shadows of what goes between the lanes of a warp. Operand 0 names the members.
#include <numeric>

#include "replayer/simulator/values/warp_tracker.h"

namespace rewarp::cpu {

void WarpTracker::propagateCollective(Mask lanes) {
  if (frame_->isTainted) use(operands_[0], lanes, BadAccess::Use::Branch);
  const bool isDefined = !frame_->isTainted || (undefinedInputs() & lanes) == 0;
  if (rule_->kind == Kind::MovesTiles) {
    moveTiles(lanes);
  } else if (rule_->kind == Kind::MovesFragment) {
    moveFragment(lanes);
  } else if (rule_->kind == Kind::Shuffles) {
    shuffle(lanes);
  } else if (rule_->kind == Kind::MultipliesInGroup) {
    multiplyInGroup(lanes);
  } else if (isDefined) {
    defineOutputs(lanes);
  } else if (rule_->kind == Kind::MultipliesMatrices) {
    multiplyMatrices(lanes);
  } else if (rule_->kind == Kind::MultipliesQuads) {
    multiplyQuads(lanes);
  } else if (rule_->kind == Kind::Transposes) {
    write(1, lanes, transposed(read(2, lanes)));
  } else if (rule_->kind == Kind::Votes) {
    vote(lanes);
  } else {
    reduce(lanes);
  }
  instruction_->whenGathered(warp_, *instruction_, lanes);
  if (refilled_ != 0) refillOutputs(std::exchange(refilled_, 0));
  if (launch_.trail && rule_->kind >= Kind::MultipliesMatrices) {
    const Type type = rule_->resultType;
    siftResults(lanes, type == Type::F16 ? Type::F16x2 : type, NonFiniteStep::Kind::Made);
  }
}

// Operands: the members, the result, whether its source was in range, the value, and two that pick the source.
void WarpTracker::shuffle(Mask lanes) {
  const Row<Mask>& members = warp_.read<Mask>((*instruction_)[0]);
  Mask named = lanes;
  for (const Mask own : members) named &= own;
  const bool isWhole = named == kAllLanes || !launch_.findsUnwritten;
  if (isWhole && (!frame_->isTainted || (undefinedInputs() & lanes) == 0)) return defineOutputs(lanes);
  Probe values = operandValues();
  std::iota(values[3].begin(), values[3].end(), 0);
  probe(values, instruction_->whenGathered);
  const RowShadow value = read(3, lanes);
  RowShadow choice;
  for (const unsigned index : {4, 5}) mergeWhole(choice, read(index, lanes));
  RowShadow result = choice;
  forEachLane(lanes, [&](unsigned lane) {
    const unsigned source = values[1][lane];
    // A source that is outside its own mask is a bug of another kind.
    const bool isOfOtherGroup = (members[lane] & kLaneBit[source]) == 0 && (members[source] & kLaneBit[source]) != 0 &&
                                (members[lane] & kLaneBit[lane]) != 0;
    if (launch_.findsUnwritten && ((lanes & kLaneBit[source]) == 0 || isOfOtherGroup)) {
      add(result, lane, UINT64_MAX, addOrigin(lane, {Cause::AbsentLane, source}));
    } else {
      add(result, lane, value.bits[source], value.origins[source]);
    }
  });
  write(1, lanes, result);
  write(2, lanes, choice);
}

// Operands: the members, the result, the votes.
void WarpTracker::vote(Mask lanes) {
  using enum ValueRule::Variant;
  const RowShadow votes = read(2, lanes);
  const Mask ayes = warp_.test((*instruction_)[2]);
  RowShadow result;
  forEachGroup(warp_, *instruction_, lanes, [&](Mask group, Mask members) {
    const Mask unsure = members & votes.lanes;
    const Mask sure = members & ~unsure;
    if ((rule_->variant == Any && (sure & ayes) != 0) || (rule_->variant == All && (sure & ~ayes) != 0)) return;
    Origin origin = kNoOrigin;
    forEachLane(unsure, [&](unsigned lane) { origin = launch_.join(origin, votes.origins[lane]); });
    forEachLane(group,
                [&](unsigned lane) { add(result, lane, rule_->variant == Ballot ? unsure : 1, origin | kComputed); });
  });
  write(1, lanes, result);
}

void WarpTracker::reduce(Mask lanes) {
  const RowShadow inputs = mixed(lanes);
  RowShadow result;
  forEachGroup(warp_, *instruction_, lanes, [&](Mask group, Mask members) {
    Origin origin = kNoOrigin;
    forEachLane((members | group) & inputs.lanes,
                [&](unsigned lane) { origin = launch_.join(origin, inputs.origins[lane]); });
    forEachLane(group, [&](unsigned lane) { add(result, lane, UINT64_MAX, origin); });
  });
  for (unsigned index = 0; index < operandCount(); ++index) {
    if (isOutput(index)) writeResult(index, lanes, result);
  }
}

// Of 8 by 8 halves, with four lanes to a row.
RowShadow WarpTracker::transposed(const RowShadow& tile) {
  RowShadow result;
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    for (unsigned half = 0; half < 2; ++half) {
      const unsigned from = (lane % 4 * 2 + half) * 4 + lane / 8;
      add(result, lane, (tile.bits[from] >> lane / 4 % 2 * 16 & UINT16_MAX) << half * 16, tile.origins[from]);
    }
  }
  return result;
}

}  // namespace rewarp::cpu
