#include "replayer/simulator/values/bad_accesses.h"

#include <numeric>

namespace rewarp::cpu {
namespace {

// Groups that come too late for a set of their own share this one, and are not joined.
constexpr U32 kLastSet = causeSetOf(kNoOrigin) - 1;
constexpr std::size_t kMostReportsOfGroup = 64;
// No type is aligned to more unless it asks to be, so padding never fills so many aligned bytes.
constexpr U64 kWidestAlignment = 16;
// Fewer show no pattern.
constexpr std::size_t kFewestStructs = 3;

// Neighbouring undefined bytes that kernels have stored.
struct StoredRun {
  Range bytes;
  bool mayBePadding = true;
  bool mayBeMembers = true;
  bool isCopyOfGlobal = true;

  bool isPaddingOfStruct() const {
    return mayBePadding && roundUp(bytes.begin, kWidestAlignment) + kWidestAlignment > bytes.end;
  }
};

// Whether the range is made of rows that each end in one of these runs, as when a kernel has copied a pitched array.
bool arePaddingOfRows(std::span<const StoredRun> runs, Range range) {
  if (runs.size() < 2) return false;
  const U64 pitch = runs[0].bytes.end - range.begin;
  for (std::size_t row = 0; row < runs.size(); ++row) {
    if (runs[row].bytes.end != range.begin + (row + 1) * pitch || runs[row].bytes.size() != runs[0].bytes.size())
      return false;
  }
  return range.end - runs.back().bytes.end < pitch;
}

// Whether the range is an array of structs in which these runs end at one place, and never fill a struct: the payload
// of an optional or a union, or the rest of a short list. If the kernel makes all of them alike, it has rather
// forgotten one.
bool areUnsetMembers(std::span<const StoredRun> runs, Range range) {
  if (runs.size() < kFewestStructs) return false;
  U64 stride = range.size();
  for (const StoredRun& run : runs) stride = std::gcd(stride, run.bytes.end - runs.front().bytes.end);
  const bool areAlike = runs.size() * stride == range.size() && std::ranges::all_of(runs, [&](const StoredRun& run) {
                          return !run.isCopyOfGlobal && run.bytes.size() == runs.front().bytes.size();
                        });
  return !areAlike && std::ranges::all_of(runs, [&](const StoredRun& run) { return run.bytes.size() < stride; });
}

}  // namespace

U32 BadAccesses::setOfGroups(std::vector<U32> groups) {
  if (const auto known = setNumbers_.find(groups); known != setNumbers_.end()) return known->second;
  if (sets_.size() == kLastSet) return kLastSet;
  setNumbers_[groups] = sets_.size();
  sets_.push_back(std::move(groups));
  return sets_.size() - 1;
}

const BadAccesses::Place& BadAccesses::addPlace(const Kernel& kernel, BadAccess access) {
  const std::string name = access.cause == BadAccess::Cause::Register ? "" : access.name;
  const U32 group =
      groups_.try_emplace({&kernel, access.cause, access.site.file, access.site.line, name}, groups_.size())
          .first->second;
  return places_.emplace_back(Place{std::move(access), group, setOfGroups({group})});
}

Origin BadAccesses::add(const Record& record) {
  if (records_.size() == kMostRecords) return kNoOrigin;
  records_.push_back(record);
  return makeOrigin(record.place->set, records_.size() - 1);
}

Origin BadAccesses::join(Origin a, Origin b) {
  if (a > b) std::swap(a, b);
  const Origin computed = (a | b) & kComputed;
  if (causeSetOf(b) == kLastSet || records_.size() == kMostRecords) return a | computed;
  const auto [entry, isNew] = joins_.try_emplace({causeSetOf(a), causeSetOf(b)}, a);
  if (isNew) {
    std::vector<U32> groups;
    std::ranges::set_union(sets_[causeSetOf(a)], sets_[causeSetOf(b)], std::back_inserter(groups));
    if (const U32 set = setOfGroups(std::move(groups)); set == causeSetOf(b)) {
      entry->second = b;
    } else if (set != causeSetOf(a) && set != kLastSet) {
      records_.push_back({.mayBePadding = recordAt(a).mayBePadding && recordAt(b).mayBePadding,
                          .mayBeMember = recordAt(a).mayBeMember && recordAt(b).mayBeMember,
                          .joined = {a, b}});
      entry->second = makeOrigin(set, records_.size() - 1);
    }
  }
  const U32 set = causeSetOf(entry->second);
  return (set == causeSetOf(a) ? a : set == causeSetOf(b) ? b : entry->second) | computed;
}

void BadAccesses::noteComparison(Origin origin, U64 number) {
  if (number != 0) comparedWith_.try_emplace(recordAt(origin).place, number);
}

void BadAccesses::use(Origin origin, const Use& use) {
  std::vector<Origin> open{origin};
  std::set<U32> seen;
  while (!open.empty()) {
    const Origin next = open.back();
    open.pop_back();
    const Record& record = recordAt(next);
    if (record.place != nullptr) {
      report(record, use);
    } else if (recordOf(next) != 0 && seen.insert(causeSetOf(next)).second) {
      open.insert(open.end(), record.joined.begin(), record.joined.end());
    }
  }
}

void BadAccesses::report(const Record& record, const Use& use) {
  const LaunchFacts& launch = *record.launch;
  const Pointee* pointee = record.pointee != 0 ? &launch.pointees[record.pointee - 1] : nullptr;
  const bool isDoubtful = pointee != nullptr && !pointee->isUsed && pointee->doubtful.holds(record.address);
  const std::tuple doubt(record.place, &launch, record.pointee);
  auto& reported = reported_[record.place->group];
  if (isDoubtful ? doubtful_.contains(doubt)
                 : reported.size() == kMostReportsOfGroup || !reported.emplace(&launch, use.kind).second)
    return;
  BadAccess access = record.place->access;
  access.site.block = positionIn(launch.grid, record.block);
  access.site.thread = positionIn(launch.block, record.thread);
  access.bytes = Range::sized(record.address, record.size);
  if (access.cause == BadAccess::Cause::OutsideBlock) access.bounds = pointee->bytes;
  access.use = use.kind;
  access.usedBy = use.by;
  access.usedAt = use.address;
  if (comparedWith_.contains(record.place)) access.comparedWith = comparedWith_.at(record.place);
  if (use.thread) access.user = use.thread();
  if (isDoubtful) {
    doubtful_.emplace(doubt, std::move(access));
  } else {
    report_(launch.work, std::move(access));
  }
}

void BadAccesses::useStored(const GlobalShadow& memory, Range range, Use use) {
  const auto forEachByte = [&](Range bytes, auto visit) {
    memory.forEachStoredPage(bytes, [&](U64 begin, const ShadowBytes& page) {
      const Range part = bytes.clippedTo(Range::sized(begin, GlobalShadow::kPageBytes));
      for (U64 at = part.begin; at < part.end; ++at) {
        if (page.bits[at - begin] != 0 && page.originAt(at - begin) != kUnread) visit(at, page.originAt(at - begin));
      }
    });
  };
  std::vector<StoredRun> runs;
  forEachByte(range, [&](U64 address, Origin origin) {
    if (runs.empty() || runs.back().bytes.end != address) runs.push_back({{address, address}});
    StoredRun& run = runs.back();
    const Record& record = recordAt(origin);
    const bool isMoved = (origin & kComputed) == 0;
    ++run.bytes.end;
    run.mayBePadding &= isMoved && record.mayBePadding;
    run.mayBeMembers &= isMoved && record.mayBeMember;
    run.isCopyOfGlobal &= isMoved && record.place != nullptr && record.place->access.cause == BadAccess::Cause::Global;
  });
  std::erase_if(runs, [](const StoredRun& run) { return run.isPaddingOfStruct(); });
  std::vector<StoredRun> copies;
  std::ranges::copy_if(runs, std::back_inserter(copies), &StoredRun::isCopyOfGlobal);
  if (arePaddingOfRows(copies, range)) std::erase_if(runs, [](const StoredRun& run) { return run.isCopyOfGlobal; });
  std::vector<StoredRun> members;
  std::ranges::copy_if(runs, std::back_inserter(members), &StoredRun::mayBeMembers);
  if (areUnsetMembers(members, range)) std::erase_if(runs, [](const StoredRun& run) { return run.mayBeMembers; });
  std::set<std::tuple<const Place*, const LaunchFacts*, U32>> seen;
  Origin last = kNoOrigin;
  for (const StoredRun& run : runs) {
    forEachByte(run.bytes, [&](U64 address, Origin origin) {
      if (std::exchange(last, origin) == origin) return;
      const Record& record = recordAt(origin);
      use.address = address;
      if (seen.emplace(record.place, record.launch, causeSetOf(origin)).second) this->use(origin, use);
    });
  }
}

void BadAccesses::endLaunch() {
  joins_.clear();
  std::erase_if(doubtful_, [&](const auto& entry) {
    const auto& [place, launch, pointee] = entry.first;
    if (!launch->pointees[pointee - 1].isUsed) return false;
    report_(launch->work, entry.second);
    return true;
  });
}

}  // namespace rewarp::cpu
