// From addresses to the shadows of their bytes.
#include "replayer/simulator/instructions/windows.h"
#include "replayer/simulator/values/warp_tracker.h"

namespace rewarp::cpu {
namespace {

// Up to this many bytes are quicker to look at as a whole than lane by lane.
constexpr U64 kLongestScan = 512;
constexpr U64 kMostPagesOfWarp = 8;

// With a size that the compiler knows, for the common ones.
template <class Visit>
void withSize(U32 size, Visit visit) {
  if (size == 4) return visit(std::integral_constant<U32, 4>());
  if (size == 16) return visit(std::integral_constant<U32, 16>());
  visit(size);
}

}  // namespace

WarpTracker::Spot WarpTracker::spotOf(Space space, U64 address) {
  if (space == Space::Generic && (space = spaceOfGeneric(address)) != Space::Global) address %= kAreaBytes;
  if (space != Space::Shared) return {space, address};
  const Block* owner = ownerOfShared(warp_.block, address);
  return {space, address & kSharedOffsetMask,
          owner == &warp_.block ? &shared_
          : owner != nullptr    ? &launch_.sharedOf(*owner)
                                : nullptr};
}

void WarpTracker::growLocal() {
  if (!local_.empty() && local_.front().bits.size() >= warp_.stackStride()) return;
  local_.resize(kLanes);
  storedTags_.resize(kLanes);
  for (ShadowBytes& stack : local_) stack.growTo(warp_.stackStride(), launch_.findsUnwritten ? UINT8_MAX : 0);
  for (std::vector<Tag>& tags : storedTags_) tags.resize(warp_.stackStride() / sizeof(U32));
}

WarpTracker::Stretch WarpTracker::stretchAt(const Spot& spot, unsigned lane, bool makes) {
  if (spot.space == Space::Global) {
    const U64 at = spot.offset % GlobalShadow::kPageBytes;
    return {makes ? launch_.memory.make(spot.offset) : launch_.memory.find(spot.offset), at,
            GlobalShadow::kPageBytes - at};
  }
  ShadowBytes* bytes = spot.shared;
  if (spot.space == Space::Local) {
    growLocal();
    bytes = &local_[lane];
  }
  if (bytes == nullptr || spot.offset >= bytes->bits.size()) return {nullptr, 0, UINT64_MAX};
  return {bytes, spot.offset, bytes->bits.size() - spot.offset};
}

REWARP_VECTOR WarpTracker::Accesses WarpTracker::accessesOf(unsigned operand, Space space, U64 offset, U32 size,
                                                            Mask lanes) {
  Accesses all;
  const Operand base = (*instruction_)[operand];
  if (base.width == Width::Wide) {
    const Row<U64>& row = warp_.read<U64>(base);
    const U64 first = row[firstLane(lanes)];
    S64 least = 0;
    S64 most = 0;
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      const auto distance = static_cast<S64>((row[lane] - first) & -U64{(lanes & kLaneBit[lane]) != 0});
      all.addresses[lane] = row[lane] + offset;
      least = std::min(least, distance);
      most = std::max(most, distance);
    }
    all.lowest = first + offset + least;
    all.highest = first + offset + most;
  } else {
    const Row<U32>& row = warp_.read<U32>(base);
    U32 least = UINT32_MAX;
    U32 most = 0;
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      const U32 address = row[lane] + static_cast<U32>(offset);
      const U32 taken = -U32{(lanes & kLaneBit[lane]) != 0};
      all.addresses[lane] = address;
      least = std::min(least, address | ~taken);
      most = std::max(most, address & taken);
    }
    all.lowest = least;
    all.highest = most;
  }
  all.lanes = lanes;
  all.space = space;
  all.size = size;
  all.tags = tagsOf(operand, constantTags_);
  return all;
}

REWARP_VECTOR Mask WarpTracker::suspectReads(const Accesses& all) {
  Mask suspect = all.tags != nullptr ? outsideLanes(all) : 0;
  const Spot spot = spotOf(all.space, all.lowest);
  const U64 distance = all.highest - all.lowest;
  if (launch_.trail && (spot.space == Space::Global || distance >= kSharedOffsetMask)) return all.lanes;
  if (spot.space != Space::Local && distance < kSharedOffsetMask) {
    const Stretch stretch = stretchAt(spot, 0, false);
    if (stretch.bytes != nullptr && distance + all.size <= stretch.size) {
      const U8* const bits = &stretch.bytes->bits[stretch.at];
      if (distance <= kLongestScan && areZero(bits, distance + all.size)) return suspect;
      withSize(all.size, [&](auto size) {
        forEachLane(all.lanes, [&](unsigned lane) {
          suspect |= areZero(bits + (all.addresses[lane] - all.lowest), size) ? 0 : kLaneBit[lane];
        });
      });
      return suspect;
    }
    const bool isNear = spot.space == Space::Global && distance < kMostPagesOfWarp * GlobalShadow::kPageBytes;
    if (isNear && stretch.bytes == nullptr &&
        (distance + all.size <= stretch.size || isDefined(Space::Global, {all.lowest, all.highest + all.size}, 0)))
      return suspect;
  }
  forEachLane(all.lanes, [&](unsigned lane) {
    if (!isDefined(all.space, Range::sized(all.addresses[lane], all.size), lane)) suspect |= kLaneBit[lane];
  });
  return suspect;
}

REWARP_VECTOR void WarpTracker::define(const Accesses& all, Mask lanes) {
  const Spot spot = spotOf(all.space, all.lowest);
  const U64 distance = all.highest - all.lowest;
  if (spot.space != Space::Local && distance < kSharedOffsetMask && !launch_.trail) {
    const Stretch stretch = stretchAt(spot, 0, false);
    if (distance + all.size <= stretch.size) {
      if (stretch.bytes == nullptr) return;
      U8* const bits = &stretch.bytes->bits[stretch.at];
      if (distance <= kLongestScan && areZero(bits, distance + all.size)) return;
      return withSize(all.size, [&](auto size) {
        forEachLane(lanes, [&](unsigned lane) { std::memset(bits + (all.addresses[lane] - all.lowest), 0, size); });
      });
    }
  }
  forEachLane(lanes, [&](unsigned lane) { define(all.space, Range::sized(all.addresses[lane], all.size), lane); });
}

void WarpTracker::define(Space space, Range bytes, unsigned lane) {
  Spot spot = spotOf(space, bytes.begin);
  if (launch_.trail && spot.space == Space::Global)
    launch_.trail->noteStore(bytes, recordHere(NonFiniteStep::Kind::Stored, lane));
  for (U64 left = bytes.size(), size = 0; left != 0; left -= size, spot.offset += size) {
    const Stretch stretch = stretchAt(spot, lane, false);
    size = std::min(left, stretch.size);
    if (stretch.bytes != nullptr) std::memset(&stretch.bytes->bits[stretch.at], 0, size);
  }
}

bool WarpTracker::isDefined(Space space, Range bytes, unsigned lane) {
  Spot spot = spotOf(space, bytes.begin);
  for (U64 left = bytes.size(), size = 0; left != 0; left -= size, spot.offset += size) {
    const Stretch stretch = stretchAt(spot, lane, false);
    size = std::min(left, stretch.size);
    if (stretch.bytes != nullptr && !areZero(&stretch.bytes->bits[stretch.at], size)) return false;
  }
  return true;
}

U8* WarpTracker::bytesAt(const Access& access) {
  const LaneWindow window = windowAt(warp_, access.space, access.address, Use::Read, 0);
  if (!window.holds(access.address, access.size)) return nullptr;
  return window.at(access.address) + std::size_t{access.lane} * window.laneStride;
}

WarpTracker::Piece WarpTracker::readPiece(const Access& access, bool refillsMemory) {
  Piece piece;
  const Spot spot = spotOf(access.space, access.address);
  if (const Stretch stretch = stretchAt(spot, access.lane, false); stretch.bytes != nullptr) {
    for (U64 at = 0; at < std::min<U64>(access.size, stretch.size); ++at) {
      piece.bits[at] = stretch.bytes->bits[stretch.at + at];
      piece.origins[at] = stretch.bytes->originAt(stretch.at + at);
    }
  }
  if (launch_.trail && spot.space == Space::Global) markLoaded(access, piece);
  if (const Range inside = insideOf(access); inside.size() != access.size) {
    const Origin origin = addOutside(access);
    for (U32 at = 0; at < access.size; ++at) {
      if (inside.holds(at)) continue;
      piece.bits[at] = origin != kNoOrigin ? UINT8_MAX : 0;
      piece.origins[at] = origin;
    }
  }
  nameUnwritten(access, spot, piece, refillsMemory);
  return piece;
}

void WarpTracker::nameUnwritten(const Access& access, const Spot& spot, Piece& piece, bool refillsMemory) {
  Mask unwritten = 0;
  bool hasDefined = false;
  for (U32 at = 0; at < access.size; ++at) {
    hasDefined |= piece.bits[at] == 0;
    if (piece.bits[at] != 0 && piece.origins[at] == kUnread) unwritten |= kLaneBit[at];
  }
  if (unwritten == 0) return;
  const Cause cause = spot.space == Space::Global   ? Cause::Global
                      : spot.space == Space::Shared ? Cause::Shared
                                                    : Cause::Local;
  const bool isOfLastOwner =
      cause == Cause::Global &&
      launch_.run.isHandedOutAfter(Range::sized(spot.offset, access.size), launch_.orders.work.operation);
  // A loop of memcpy() moves padding byte by byte.
  const bool mayBePadding = hasDefined || launch_.rules.mayLoadPadding(launch_.kernel, own_ - code_) ||
                            (rule_->size == 1 && cause != Cause::Shared);
  const bool mayBeMember = cause != Cause::Shared && (mayBePadding || cause == Cause::Local ||
                                                      launch_.rules.mayLoadMember(launch_.kernel, own_ - code_));
  const U32 first = std::countr_zero(unwritten);
  const U32 size = std::bit_width(unwritten) - first;
  const Origin origin =
      isOfLastOwner || !launch_.findsUnwritten
          ? kNoOrigin
          : addOrigin(access.lane, {cause, spot.offset + first, size, kNoPointer, mayBePadding, mayBeMember});
  U8* const bytes = refillsMemory && launch_.refills(warp_, *own_, cause) ? bytesAt(access) : nullptr;
  forEachLane(unwritten, [&](unsigned at) {
    piece.origins[at] = origin;
    if (origin == kNoOrigin) piece.bits[at] = 0;
    if (bytes != nullptr && origin != kNoOrigin) bytes[at] = launch_.orders.watch.refill->bits >> at % sizeof(U32) * 8;
  });
}

void WarpTracker::writePiece(const Access& access, const Piece& piece) {
  define(access.space, Range::sized(access.address, access.size), access.lane);
  if (piece.isDefined()) return;
  const Stretch stretch = stretchAt(spotOf(access.space, access.address), access.lane, true);
  for (U64 at = 0; stretch.bytes != nullptr && at < std::min<U64>(access.size, stretch.size); ++at) {
    if (piece.bits[at] != 0) stretch.bytes->set(stretch.at + at, piece.bits[at], piece.origins[at]);
  }
}

void WarpTracker::unpack(const Piece& piece, unsigned at, unsigned size, RowShadow& into, unsigned lane,
                         unsigned shift) {
  for (unsigned byte = 0; byte < size; ++byte) {
    if (piece.bits[at + byte] != 0)
      add(into, lane, U64{piece.bits[at + byte]} << (shift + 8 * byte), piece.origins[at + byte]);
  }
}

void WarpTracker::pack(Piece& piece, unsigned at, unsigned size, const RowShadow& from, unsigned lane, unsigned shift) {
  for (unsigned byte = 0; byte < size; ++byte) {
    piece.bits[at + byte] = from.bits[lane] >> (shift + 8 * byte);
    piece.origins[at + byte] = from.origins[lane];
  }
}

void WarpTracker::copyLocal(Mask lanes, U32 from, U32 to, U32 size) {
  growLocal();
  forEachLane(lanes, [&](unsigned lane) {
    ShadowBytes& stack = local_[lane];
    for (U32 at = 0; at < size; ++at) stack.set(to + at, stack.bits[from + at], stack.originAt(from + at));
    std::vector<Tag>& tags = storedTags_[lane];
    for (U32 at = 0; at < size; at += sizeof(U32)) tags[(to + at) / sizeof(U32)] = tags[(from + at) / sizeof(U32)];
  });
}

void WarpTracker::noteWrite(const Instruction& instruction, unsigned lane, Space space, Range bytes) {
  const Instruction& own = warp_.gathered != nullptr ? *warp_.gathered : instruction;
  if (rules_[&own - code_].reachesMemory()) return;
  own_ = &own;
  define(space, bytes, lane);
}

void WarpTracker::noteAllocation(Range bytes) {
  if (launch_.findsUnwritten) launch_.memory.markUnwritten(bytes);
}

}  // namespace rewarp::cpu
