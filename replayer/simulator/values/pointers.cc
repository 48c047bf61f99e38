// Which array or block each pointer derives from, and whether an access stays within that.
#include "replayer/simulator/values/warp_tracker.h"

namespace rewarp::cpu {
namespace {

// What is left of a pointer under a lower mask is its misalignment, and may be added to any.
constexpr U64 kWidestMisalignment = 1024;

Tag sumOf(Tag a, Tag b) { return (a | b) | -Tag{a != kNoPointer && b != kNoPointer}; }

Tag lost(Tag tag) { return -Tag{tag != kNoPointer}; }

// A pointer that came through memory has no tag. So a number that is taken from one must be seen to be no pointer.
Tag differenceOf(Tag a, Tag b, bool isOffset) {
  if (b == kNoPointer) return isOffset ? a : lost(a);
  return a == b && a != kAnyPointer ? kNoPointer : kAnyPointer;
}

Tag masked(Tag tag, U64 mask, U64 topBit) {
  return mask < kWidestMisalignment ? kNoPointer : (mask & topBit) != 0 ? tag : lost(tag);
}

}  // namespace

const WarpTracker::Tags* WarpTracker::tagsOf(unsigned index, Tags& room) const {
  const OperandRule& operand = operands_[index];
  if ((operand.families & launch_.families) == 0) return nullptr;
  if (operand.source == OperandRule::kNoSource) return &frame_->tags[operand.row];
  room.fill(launch_.tagOfSource[operand.source]);
  return &room;
}

REWARP_VECTOR WarpTracker::Tags WarpTracker::derivedTags() {
  const auto input = [&](unsigned index) {
    Tags room{};
    const Tags* tags = tagsOf(index, room);
    return tags != nullptr ? *tags : room;
  };
  Tags result{};
  const auto each = [&](auto derive) {
    const Tags a = input(1);
    const Tags b = input(2);
    for (unsigned lane = 0; lane < kLanes; ++lane) result[lane] = derive(a[lane], b[lane], lane);
    return result;
  };
  const bool isWide = (*instruction_)[0].width == Width::Wide;
  switch (rule_->pointer) {
    case Pointer::Keeps:
      return input(1);
    case Pointer::Adds:
      return each([](Tag a, Tag b, unsigned) { return sumOf(a, b); });
    case Pointer::MultipliesAndAdds:
      return each([added = input(3)](Tag a, Tag b, unsigned lane) -> Tag { return added[lane] | lost(a | b); });
    case Pointer::Selects:
      return each([first = warp_.test((*instruction_)[3])](Tag a, Tag b, unsigned lane) {
        return (first & kLaneBit[lane]) != 0 ? a : b;
      });
    case Pointer::Subtracts:
      return each(
          [from = valuesOf(1), taken = valuesOf(2), isConstant = operands_[2].row == 0](Tag a, Tag b, unsigned lane) {
            return differenceOf(a, b,
                                from[lane] > UINT32_MAX ? taken[lane] + UINT32_MAX < U64{2} * UINT32_MAX : isConstant);
          });
    case Pointer::Masks:
      return each(
          [first = valuesOf(1), second = valuesOf(2), top = U64{1} << (isWide ? 63 : 31)](Tag a, Tag b, unsigned lane) {
            return b == kNoPointer   ? masked(a, second[lane], top)
                   : a == kNoPointer ? masked(b, first[lane], top)
                                     : kAnyPointer;
          });
    case Pointer::Loses:
      for (unsigned index = 0; index < operandCount(); ++index) {
        const Tags tags = isOutput(index) ? Tags{} : input(index);
        for (unsigned lane = 0; lane < kLanes; ++lane) result[lane] |= lost(tags[lane]);
      }
      return result;
    default:
      return result;
  }
}

REWARP_VECTOR void WarpTracker::followPointers(Mask lanes) {
  if (rule_->pointer >= Pointer::Loads) return moveStoredTags(lanes);
  const Tags result = derivedTags();
  for (unsigned index = 0; index < operandCount(); ++index) {
    if (!isOutput(index) || operands_[index].families == 0) continue;
    Tags& tags = frame_->tags[operands_[index].row];
    if (lanes == kAllLanes) {
      tags = result;
      continue;
    }
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      const Tag taken = -Tag{(lanes & kLaneBit[lane]) != 0};
      tags[lane] = (result[lane] & taken) | (tags[lane] & ~taken);
    }
  }
}

// Pointers keep their tags on the stack, which is also how arguments and results travel. A parameter gets one anew.
[[gnu::noinline]] void WarpTracker::moveStoredTags(Mask lanes) {
  const Accesses all = accessesOf(0, rule_->space, instruction_->immediate, rule_->size, lanes);
  const Bytes& parameters = warp_.grid.launch.parameters;
  growLocal();
  for (unsigned index = 1; index < operandCount(); ++index) {
    const bool stores = rule_->pointer == Pointer::Stores;
    if (!stores && operands_[index].families == 0) continue;
    Tags room;
    const Tags* stored = stores && rule_->size >= sizeof(U32) ? tagsOf(index, room) : nullptr;
    forEachLane(lanes, [&](unsigned lane) {
      const Spot spot = spotOf(all.space, all.addresses[lane] + (index - 1) * rule_->size);
      std::vector<Tag>& stack = storedTags_[lane];
      const U64 word = spot.offset / sizeof(U32);
      const bool isOnStack = spot.space == Space::Local && word + rule_->size / sizeof(U64) < stack.size();
      if (stores && isOnStack) {
        stack[word + rule_->size / sizeof(U64)] = kNoPointer;
        stack[word] = stored != nullptr ? (*stored)[lane] : kNoPointer;
      } else if (!stores) {
        const bool isParameter = spot.space == Space::Param && rule_->size == sizeof(U64) &&
                                 Window{0, parameters.size()}.holds(spot.offset, sizeof(U64));
        frame_->tags[operands_[index].row][lane] =
            isOnStack     ? stack[word]
            : isParameter ? launch_.tagOfParameter(loadUnaligned<U64>(&parameters[spot.offset]))
                          : kNoPointer;
      }
    });
  }
}

Range WarpTracker::insideOf(const Access& access) {
  if (access.tag == kNoPointer || access.tag == kAnyPointer || access.size == 0) return {0, access.size};
  Pointee& pointee = launch_.pointees()[access.tag - 1];
  const Spot spot = spotOf(access.space, access.address);
  if (spot.space != (pointee.name.empty() ? Space::Global : Space::Shared)) return {0, access.size};
  const Range inside = pointee.bytes.clippedTo(Range::sized(spot.offset, access.size));
  if (inside.empty()) return {};
  pointee.isUsed = true;
  return {inside.begin - spot.offset, inside.end - spot.offset};
}

REWARP_VECTOR Mask WarpTracker::outsideLanes(const Accesses& all) {
  const Tags& tags = *all.tags;
  const Tag first = tags[firstLane(all.lanes)];
  const auto same = static_cast<Mask>(
      _mm256_movemask_epi8(_mm256_cmpeq_epi8(__m256i(loadOctet(tags.data())), _mm256_set1_epi8(first))));
  if (const U64 distance = all.highest - all.lowest; (all.lanes & ~same) == 0 && distance < INT32_MAX) {
    const Access whole{0, all.space, all.lowest, static_cast<U32>(distance + all.size), first};
    if (insideOf(whole).size() == whole.size) return 0;
  }
  Mask outside = 0;
  forEachLane(all.lanes,
              [&](unsigned lane) { outside |= insideOf(all.of(lane)).size() != all.size ? kLaneBit[lane] : 0; });
  return outside;
}

// It names the first run of bytes that is outside.
Origin WarpTracker::addOutside(const Access& access) {
  const Range inside = insideOf(access);
  const Spot spot = spotOf(access.space, access.address);
  const Range outside = inside.empty()      ? Range{0, access.size}
                        : inside.begin != 0 ? Range{0, inside.begin}
                                            : Range{inside.end, access.size};
  return addOrigin(access.lane, {spot.space == Space::Shared ? Cause::OutsideArray : Cause::OutsideBlock,
                                 spot.offset + outside.begin,
                                 static_cast<U32>(std::min<U64>(outside.size(), kWidestAccess)), access.tag});
}

void WarpTracker::checkWrite(const Access& access) {
  // One that is about to fault is reported as that.
  if (bytesAt(access) == nullptr) return;
  if (const Origin origin = addOutside(access); origin != kNoOrigin) use(origin, access.lane, BadAccess::Use::Write);
}

}  // namespace rewarp::cpu
