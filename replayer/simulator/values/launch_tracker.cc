#include "replayer/simulator/values/launch_tracker.h"

#include "replayer/simulator/values/warp_tracker.h"

namespace rewarp::cpu {
namespace {

using Cause = BadAccess::Cause;

Range fromStartOfShared(Range bytes) { return {bytes.begin - kReservedSharedBytes, bytes.end - kReservedSharedBytes}; }

}  // namespace

struct LaunchTracker::BlockState {
  ShadowBytes shared;
  std::deque<WarpTracker> warps;
};

LaunchTracker::LaunchTracker(ValueTracker& tracker, Grid& grid, ValueTracker::LaunchOrders given)
    : run(tracker),
      orders(std::move(given)),
      kernel(*grid.launch.kernel),
      rules(run.kernels_.try_emplace(&kernel, kernel).first->second.rules),
      trail(orders.watch.nonFiniteAt.empty() ? nullptr : std::make_unique<NonFiniteTrail>(orders.watch.nonFiniteAt)),
      memory(trail ? trail->memory : run.memory),
      findsUnwritten(orders.watch.uninitialised && !trail),
      grid_(grid),
      known_(run.kernels_.at(&kernel)),
      ownFacts_{orders.work, grid.launch.grid, grid.launch.block, {}} {
  // What this launch writes goes unseen by the others.
  if (trail) run.memory.define({0, UINT64_MAX});
  if (orders.watch.bounds && !trail) findPointees();
}

LaunchTracker::~LaunchTracker() = default;

Range LaunchTracker::boundsOf(const Listing::Shared& array) const {
  return array.bytes.empty() ? Range::sized(array.bytes.begin, grid_.launch.dynamicSharedBytes) : array.bytes;
}

void LaunchTracker::findPointees() {
  for (const Listing::Shared& array : rules.listing.shared) {
    const bool hasRoom = pointees().size() + 1 < kAnyPointer;
    if (hasRoom) pointees().push_back({boundsOf(array), array.name});
    tagOfSource.push_back(hasRoom ? pointees().size() : kAnyPointer);
    families |= kOfArrays;
  }
  const Bytes& parameters = grid_.launch.parameters;
  for (const Kernel::ParameterRow& row : kernel.parameterRows) {
    const bool isWide = row.size == sizeof(U64) && row.at + sizeof(U64) <= parameters.size();
    tagOfSource.push_back(isWide ? tagOfParameter(loadUnaligned<U64>(&parameters[row.at])) : kNoPointer);
  }
  if (orders.findPointee) families |= kOfParameters;
}

Tag LaunchTracker::tagOfParameter(U64 value) {
  if (!orders.findPointee) return kNoPointer;
  const auto [entry, isNew] = tagOfPointer_.try_emplace(value, kNoPointer);
  if (!isNew) return entry->second;
  const Pointee pointee = orders.findPointee(value);
  if (pointee.bytes.empty()) return kNoPointer;
  if (pointees().size() + 1 >= kAnyPointer) return entry->second = kAnyPointer;
  pointees().push_back(pointee);
  return entry->second = pointees().size();
}

void LaunchTracker::startBlock(Block& block) {
  std::unique_ptr<BlockState>& state = blocks_[&block];
  if (!state) {
    state = std::make_unique<BlockState>();
    for (Warp& warp : block.warps) warp.values = &state->warps.emplace_back(*this, warp, state->shared);
  }
  state->shared.reset(block.shared.size(), 0);
  if (findsUnwritten) state->shared.markUnwritten(kReservedSharedBytes, block.shared.size() - kReservedSharedBytes);
  for (WarpTracker& warp : state->warps) warp.restart();
}

ShadowBytes& LaunchTracker::sharedOf(const Block& block) { return blocks_.at(&block)->shared; }

void LaunchTracker::endLaunch() {
  if (trail) {
    if (auto results = trail->results(grid_.launch, rules); !results.empty())
      orders.observation().nonFinite = std::move(results);
    return;
  }
  if (orders.storesAreOutputs) run.accesses.useStored(memory, {0, UINT64_MAX}, {BadAccess::Use::Store, orders.work});
  run.accesses.endLaunch();
  memory.dropDefinedPages();
  if (memory.takeLoss() || hasLost_) orders.observation().lostValues = true;
}

BadAccess LaunchTracker::describe(const Warp& warp, const Instruction& instruction, unsigned lane,
                                  const Source& source) const {
  BadAccess access;
  access.cause = source.cause;
  access.site = warp.site(lane, instruction);
  access.site.stack = warp.stack(instruction);
  access.instruction = warp.ownSite(instruction);
  access.isAtomic = instruction.ordering.updates;
  access.isAsync = instruction.ordering.agent != Agent::Thread;
  const Listing::Shared* holder = rules.arrayAt(source.address);
  if (source.cause == Cause::Register) {
    access.name = rules.nameOfRegister(&instruction - kernel.code.data(), source.operand);
  } else if (source.cause == Cause::Shared && holder != nullptr) {
    access.name = holder->name;
    access.bounds = fromStartOfShared(boundsOf(*holder));
  } else if (source.cause == Cause::OutsideArray) {
    const Pointee& array = facts_->pointees[source.pointee - 1];
    access.name = array.name;
    access.bounds = fromStartOfShared(array.bytes);
    if (holder != nullptr) access.neighbour = holder->name;
  }
  return access;
}

Origin LaunchTracker::addOrigin(const Warp& warp, const Instruction& instruction, unsigned lane, const Source& source) {
  if (facts_ == &ownFacts_) facts_ = &run.accesses.keep(ownFacts_);
  const bool isInShared = source.cause == Cause::Shared || source.cause == Cause::OutsideArray;
  // The size of dynamic shared memory is part of what is said of it.
  const U64 holder = isInShared ? addressOf(rules.arrayAt(source.address)) : source.operand.value_or(UINT32_MAX);
  const RationKey key(&instruction - kernel.code.data(), warp.ownSite(instruction), source.cause, holder,
                      source.pointee | U64{grid_.launch.dynamicSharedBytes} << 8);
  if (lastRation_ == nullptr || lastRation_->first != key) lastRation_ = &*rations_.try_emplace(key).first;
  Ration& ration = lastRation_->second;
  if (ration.place == nullptr) {
    const BadAccesses::Place*& place = known_.places[key];
    if (place == nullptr) place = &run.accesses.addPlace(kernel, describe(warp, instruction, lane, source));
    ration.place = place;
  }
  Origin& first = ration.first[source.mayBePadding ? 1 : 0];
  if (first != kNoOrigin && ration.taken >= run.accesses.ration()) return first;
  ++ration.taken;
  const Origin origin = run.accesses.add({ration.place, facts_, warp.block.number,
                                          source.address - (isInShared ? kReservedSharedBytes : 0),
                                          static_cast<U16>(warp.index * kLanes + lane), static_cast<U8>(source.size),
                                          source.pointee, source.mayBePadding, source.mayBeMember});
  hasLost_ |= origin == kNoOrigin;
  first = std::min(first, origin);
  return origin;
}

bool LaunchTracker::refills(const Warp& warp, const Instruction& instruction, Cause cause) const {
  const std::optional<Refill>& refill = orders.watch.refill;
  if (!refill || refill->cause != cause || refill->instruction >= kernel.code.size()) return false;
  const Kernel::Location& asked = kernel.sourceOf(refill->instruction);
  const Kernel::Location& own = kernel.sourceOf(warp.ownSite(instruction));
  return asked.line == own.line && asked.file == own.file;
}

}  // namespace rewarp::cpu
