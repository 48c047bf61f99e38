#include "replayer/analysis/flag_order.h"

#include "replayer/engines/common/touches.h"

namespace rewarp {
namespace {

bool shareFlags(const Footprint& a, const Footprint& b) {
  const auto tells = [](const Footprint& from, const Footprint& to) {
    return from[Touch::ATOMIC_WRITE].firstCommon(to[Touch::ATOMIC_READ]) ||
           from[Touch::ATOMIC_WRITE].firstCommon(to[Touch::ATOMIC_WRITE]);
  };
  return tells(a, b) || tells(b, a);
}

OperationRace withConflict(OperationRace race, Touch ofFirst, Touch ofSecond, Range bytes) {
  race.firstTouch = ofFirst;
  race.secondTouch = ofSecond;
  race.bytes = bytes;
  return race;
}

}  // namespace

DevicesOfWork::DevicesOfWork(const Program& program) : program_(program) {
  std::unordered_map<std::uint32_t, std::uint32_t> ofContexts;
  for (const RecordedOp& recorded : program.graph().operations()) {
    const Operation::Reader op = recorded.get();
    if (op.isContextCreate()) ofContexts[op.getContextCreate().getId()] = op.getContextCreate().getDevice();
    if (op.isStreamCreate()) ofStreams_[op.getStreamCreate().getId()] = ofContexts[op.getStreamCreate().getContext()];
  }
}

bool DevicesOfWork::differ(WorkKey one, WorkKey other) const {
  const auto find = [&](WorkKey work) {
    return ofStreams_.find(program_.vertex(program_.find(work).value_or(0)).op->get().getStream());
  };
  return find(one) != ofStreams_.end() && find(other) != ofStreams_.end() && find(one)->second != find(other)->second;
}

FlagOrder::FlagOrder(const Program& program, const Footprints& seen, const Observations& observed, bool seesVolatile)
    : program_(program),
      seen_(seen),
      observed_(observed),
      seesVolatile_(seesVolatile),
      aliases_(program),
      traits_(program) {}

const Footprint& FlagOrder::footprintOf(WorkKey work) const {
  const Footprint* seen = seen_.find(work);
  if (seen != nullptr && aliases_.empty()) return *seen;
  const auto [entry, isNew] = (seen != nullptr ? withTwins_ : declared_).try_emplace(work);
  if (isNew) {
    entry->second = seen != nullptr ? *seen : rewarp::footprintOf(program_, program_.find(work).value_or(0));
    for (RangeSet& touched : entry->second.touched) touched = aliases_.withTwins(touched);
  }
  return entry->second;
}

Guards FlagOrder::guardsOf(WorkKey work) const {
  const std::optional<Guards>& seen = observed_.at(work).guards;
  const auto withTwins = [&](const PlainAccesses& open) {
    return PlainAccesses{aliases_.withTwins(open.read), aliases_.withTwins(open.written)};
  };
  return seen ? Guards{withTwins(seen->unacquired), withTwins(seen->unreleased)} : Guards();
}

bool FlagOrder::polls(const Footprint& waiter, const Footprint& setter) const {
  const auto isSet = [&](Touch touch) {
    return waiter[touch].firstCommon(setter[Touch::WRITE]) || waiter[touch].firstCommon(setter[Touch::ATOMIC_WRITE]);
  };
  return isSet(Touch::ATOMIC_READ) || isSet(Touch::ATOMIC_WRITE) || (!seesVolatile_ && isSet(Touch::READ));
}

bool FlagOrder::leadsTo(WorkKey from, WorkKey to, const Signals& signals) const {
  const VertexId goal = program_.find(to).value_or(0);
  std::vector<std::array<bool, 2>> reached(program_.size());
  for (std::vector<Signal> open = {{program_.find(from).value_or(0)}}; !open.empty();) {
    const auto [id, hasWaited] = open.back();
    open.pop_back();
    if (id == goal && hasWaited) return true;
    if (std::exchange(reached[id].at(hasWaited), true)) continue;
    for (const VertexId next : program_.successors(id)) open.push_back({next, hasWaited});
    for (auto [signal, end] = signals.equal_range(id); signal != end; ++signal)
      open.push_back({signal->second.reader, hasWaited || signal->second.wasAwaited});
  }
  return false;
}

FlagOrder::Signals FlagOrder::signalsIn(std::span<const WorkSpan> spans) const {
  std::vector<const WorkSpan*> readers;
  for (const WorkSpan& one : spans) {
    if (one.span.waited) readers.push_back(&one);
  }
  if (readers.empty()) return {};
  // Work that passes a flag on need not have waited for it, if it came late.
  for (const WorkSpan& one : spans) {
    if (!one.span.waited && !footprintOf(one.work)[Touch::ATOMIC_READ].empty()) readers.push_back(&one);
  }
  Signals signals;
  for (std::size_t i = 0; i < readers.size(); ++i) {
    const WorkSpan& reader = *readers[i];
    for (const WorkSpan& setter : spans) {
      if (setter.span.begin > reader.span.end || &setter == &reader) continue;
      if (!polls(footprintOf(reader.work), footprintOf(setter.work))) continue;
      const bool wasAwaited = reader.span.waited && setter.span.end > reader.span.begin;
      signals.emplace(program_.find(setter.work).value_or(0),
                      Signal{program_.find(reader.work).value_or(0), wasAwaited});
      if (wasAwaited && std::ranges::count(readers, &setter) == 0) readers.push_back(&setter);
    }
  }
  return signals;
}

bool FlagOrder::madeOneWait(const OperationRace& race, std::span<const WorkSpan> spans) const {
  const Signals signals = signalsIn(spans);
  const auto eitherLeads = [&](const auto& isLeftOut) {
    for (const auto& [from, to] : {std::pair(race.first, race.second), std::pair(race.second, race.first)}) {
      Signals usable = signals;
      std::erase_if(usable, [&, from = from, to = to](const auto& signal) {
        return isLeftOut(program_.keyOf(signal.first) == from, program_.keyOf(signal.second.reader) == to);
      });
      if (leadsTo(from, to, usable)) return true;
    }
    return false;
  };
  if (signals.empty() || !eitherLeads([](bool, bool) { return false; })) return false;
  // The end of a launch releases all that it did, and its start acquires. Its own flags cover only a part.
  if (conflictOf(race, &Guards::unreleased) && !eitherLeads([](bool isOwnRelease, bool) { return isOwnRelease; }))
    return false;
  return !conflictOf(race, &Guards::unacquired) || eitherLeads([](bool, bool isOwnAcquire) { return isOwnAcquire; });
}

std::optional<OperationRace> FlagOrder::conflictOf(const OperationRace& race, PlainAccesses Guards::* part) const {
  if (!hasGuards(race.first) && !hasGuards(race.second)) return std::nullopt;
  const auto accessesOf = [&](WorkKey work) {
    if (hasGuards(work)) return guardsOf(work).*part;
    const Footprint& footprint = footprintOf(work);
    return footprint.hasFlags() ? PlainAccesses() : PlainAccesses{footprint[Touch::READ], footprint[Touch::WRITE]};
  };
  const PlainAccesses first = accessesOf(race.first);
  const PlainAccesses second = accessesOf(race.second);
  for (const auto& [ofFirst, ofSecond] : {std::pair(Touch::WRITE, Touch::WRITE), std::pair(Touch::WRITE, Touch::READ),
                                          std::pair(Touch::READ, Touch::WRITE)}) {
    const auto bytes =
        (writes(ofFirst) ? first.written : first.read).firstCommon(writes(ofSecond) ? second.written : second.read);
    if (bytes) return withConflict(race, ofFirst, ofSecond, *bytes);
  }
  return std::nullopt;
}

std::optional<OperationRace> FlagOrder::unguardedConflict(const OperationRace& race) const {
  if (!shareFlags(footprintOf(race.first), footprintOf(race.second))) return std::nullopt;
  const std::optional<OperationRace> late = conflictOf(race, &Guards::unreleased);
  return late ? late : conflictOf(race, &Guards::unacquired);
}

std::optional<WorkKey> FlagOrder::unfencedSetter(const OperationRace& race) const {
  if (race.early || !hasGuards(race.first) || !hasGuards(race.second)) return std::nullopt;
  for (const auto& [setter, waiter] : {std::pair(race.first, race.second), std::pair(race.second, race.first)}) {
    const Guards ofSetter = guardsOf(setter);
    const Guards ofWaiter = guardsOf(waiter);
    const bool awaitsWaiter =
        !ofSetter.unacquired.written.meets(race.bytes) &&
        footprintOf(setter)[Touch::ATOMIC_READ].firstCommon(footprintOf(waiter)[Touch::ATOMIC_WRITE]);
    const bool onlySets = ofSetter.unreleased.written.meets(race.bytes) && !awaitsWaiter;
    const bool awaits = !ofWaiter.unacquired.read.meets(race.bytes) && !ofWaiter.unacquired.written.meets(race.bytes);
    if (onlySets && awaits && footprintOf(waiter)[Touch::READ].meets(race.bytes) &&
        shareFlags(footprintOf(setter), footprintOf(waiter)))
      return setter;
  }
  return std::nullopt;
}

bool FlagOrder::isReadLater(WorkKey writer, WorkKey reader, std::uint64_t address) const {
  const std::optional<Guards>& ofWriter = observed_.at(writer).guards;
  const std::optional<Guards>& ofReader = observed_.at(reader).guards;
  if (!ofWriter || !ofReader) return false;
  std::vector<MappingAliases::Twin> views = aliases_.twinsOf(Range::sized(address, 1));
  views.push_back({Range::sized(address, 1)});
  std::uint64_t written = 0;
  std::uint64_t read = UINT64_MAX;
  for (const MappingAliases::Twin& view : views) {
    const std::uint64_t block = view.bytes.begin / Guards::kTimedBytes;
    if (ofWriter->lastWrites.contains(block)) written = std::max(written, ofWriter->lastWrites.at(block));
    if (ofReader->firstReads.contains(block)) read = std::min(read, ofReader->firstReads.at(block));
  }
  return written < read && read != UINT64_MAX;
}

bool FlagOrder::mayLearnOfEnd(WorkKey writer, WorkKey reader, std::span<const WorkSpan> spans) const {
  const auto endOf = [&](WorkKey work) {
    const Span* span = findSpan(spans, work);
    return span == nullptr ? UINT64_MAX : span->end;
  };
  const std::uint64_t written = endOf(writer);
  const std::uint64_t read = endOf(reader);
  return std::ranges::any_of(spans, [&](const WorkSpan& other) {
    return other.work != writer && other.work != reader && other.span.end > written && other.span.begin < read &&
           polls(footprintOf(reader), footprintOf(other.work));
  });
}

std::optional<UnfencedHandOver> FlagOrder::unfencedHandOver(const OperationRace& race,
                                                            std::span<const WorkSpan> spans) const {
  if (race.early || !hasGuards(race.first) || !hasGuards(race.second)) return std::nullopt;
  if (plainAccessToFlag(race)) return std::nullopt;  // that is the fault, and no fence would cure it
  for (const auto& [writer, reader] : {std::pair(race.first, race.second), std::pair(race.second, race.first)}) {
    const auto bytes = guardsOf(writer).unreleased.written.firstCommon(footprintOf(reader)[Touch::READ]);
    if (!bytes || guardsOf(reader).unacquired.read.meets(*bytes) || !polls(footprintOf(reader), footprintOf(writer)))
      continue;
    if (!isReadLater(writer, reader, bytes->begin) || mayLearnOfEnd(writer, reader, spans)) continue;
    const bool firstWrites = writer == race.first;
    return UnfencedHandOver{writer, withConflict(race, firstWrites ? Touch::WRITE : Touch::READ,
                                                 firstWrites ? Touch::READ : Touch::WRITE, *bytes)};
  }
  return std::nullopt;
}

bool FlagOrder::areBothLocked(const OperationRace& race) const {
  const auto isLocked = [&](WorkKey work, const Footprint& other) {
    if (!hasGuards(work)) return false;
    const Guards guards = guardsOf(work);
    return std::ranges::none_of(std::array{&guards.unacquired, &guards.unreleased}, [&](const PlainAccesses* open) {
      return open->read.firstCommon(other[Touch::WRITE]) || open->written.firstCommon(other[Touch::WRITE]) ||
             open->written.firstCommon(other[Touch::READ]);
    });
  };
  return isLocked(race.first, footprintOf(race.second)) && isLocked(race.second, footprintOf(race.first));
}

bool FlagOrder::mayHaveWaited(const OperationRace& race) const {
  return footprintOf(race.first).waited || footprintOf(race.second).waited;
}

bool FlagOrder::comesWithFlag(VertexId change, const Footprint& other) const {
  if (!program_.vertex(change).work.isSharedChange()) return false;
  const RecordedOp& found = *program_.vertex(change).op;
  const auto isOfCall = [&](VertexId id) {
    return id < program_.size() && program_.vertex(id).op->isOfSameCall(found);
  };
  VertexId id = change;
  while (id > 0 && isOfCall(id - 1)) --id;
  for (; isOfCall(id); ++id) {
    if (program_.vertex(id).work.isSharedChange() && shareFlags(footprintOf(program_.keyOf(id)), other)) return true;
  }
  return false;
}

bool FlagOrder::takeTurns(const OperationRace& race) const {
  const VertexId first = program_.find(race.first).value_or(0);
  const VertexId second = program_.find(race.second).value_or(0);
  if (comesWithFlag(first, footprintOf(race.second)) || comesWithFlag(second, footprintOf(race.first))) return true;
  if (!shareFlags(footprintOf(race.first), footprintOf(race.second))) return false;
  // The host's change to a shared buffer is known only as a whole, with its flag and its data in one.
  if (!program_.vertex(first).work.isLaunch() || !program_.vertex(second).work.isLaunch()) return true;
  return traits_.of(first).hasFences && traits_.of(second).hasFences;
}

std::optional<OperationRace> FlagOrder::plainAccessToFlag(const OperationRace& race) const {
  const bool areLaunches = seen_.find(race.first) != nullptr && seen_.find(race.second) != nullptr;
  if (!seesVolatile_ || !areLaunches) return std::nullopt;
  const Footprint& first = footprintOf(race.first);
  const Footprint& second = footprintOf(race.second);
  for (const Touch flag : {Touch::ATOMIC_WRITE, Touch::ATOMIC_READ}) {
    for (const auto& [ofFirst, ofSecond] : {std::pair(Touch::WRITE, flag), std::pair(flag, Touch::WRITE)}) {
      const auto bytes = first[ofFirst].firstCommon(second[ofSecond]);
      if (bytes) return withConflict(race, ofFirst, ofSecond, *bytes);
    }
  }
  return std::nullopt;
}

}  // namespace rewarp
