#include "replayer/values/shadows.h"

#include <fmt/core.h>

#include "format/base/words.h"
#include "format/model/blocks.h"
#include "format/model/names.h"
#include "format/model/work_traits.h"
#include "replayer/analysis/reachability.h"
#include "replayer/analysis/sites.h"
#include "replayer/values/fresh_buffers.h"
#include "replayer/values/shadow_words.h"

namespace rewarp {
namespace {

// A large number in every type; -1 or a NaN; a large negative one; and a small one.
constexpr std::array<std::uint64_t, 4> kRefills = {0x4b4b4b4b4b4b4b4b, UINT64_MAX, 0xcbcbcbcbcbcbcbcb, 1};
constexpr std::size_t kMostRefilledBugs = 8;
constexpr std::size_t kMostRefilledBranches = 24;
// Fewer unwritten bytes may be the padding of a struct, unless they are the only ones in a download of several.
constexpr std::uint64_t kLeastUnwrittenRun = 16;
constexpr std::uint64_t kLeastDownloadOfArray = 64;

struct ShadowBug {
  VertexId launch = 0;
  const BadAccess* access = nullptr;  // the one that shows it best
  std::string key;
  std::set<VertexId> launches{};
};

// A write says more than a read, and an output more than a branch.
bool showsBetter(const BadAccess& one, const BadAccess& other) {
  const auto rankOf = [](const BadAccess& access) {
    return access.use == BadAccess::Use::Write     ? 0
           : access.use <= BadAccess::Use::Store   ? 1
           : access.use == BadAccess::Use::Address ? 2
                                                   : 3;
  };
  return rankOf(one) < rankOf(other);
}

// Two accesses are one bug if they share a key: they are at one line, or it is the same memory. The first is the same
// in every run.
std::vector<std::string> keysOfBadAccess(const Program& program, VertexId launch, const BadAccess& access) {
  using enum BadAccess::Cause;
  const std::string kernel = program.kernelName(launch);
  const std::string kind = access.isOutOfBounds() ? "bounds" : "uninitialised";
  const Block* block = access.cause == Global || access.cause == OutsideBlock
                           ? program.blocks().meantBy(program.vertex(launch),
                                                      access.cause == Global ? access.bytes.begin : access.bounds.begin)
                           : nullptr;
  const std::string owner = block != nullptr ? fmt::format(" {} {}", block->site, block->pythonSite) : "";
  const std::string place = access.site.file.empty()
                                ? fmt::format("{} {}", kernel, access.cause == Register ? "" : access.name)
                                : fmt::format("{}:{}", access.site.file, access.site.line);
  // An overrun is the kernel's, whichever tensor it meets.
  std::vector keys = {
      fmt::format("{} {} {}{}", kind, static_cast<int>(access.cause), place, access.cause == Global ? owner : "")};
  if (access.cause == Shared || access.cause == OutsideArray)
    keys.push_back(fmt::format("{} {} {}", kind, kernel, access.name));
  if (access.cause == OutsideBlock) keys.push_back(fmt::format("{} {}{}", kind, kernel, owner));
  if (access.cause == Global && block != nullptr)
    keys.push_back(fmt::format("block {} {:#x}", block->madeAt, block->bytes.begin));
  if (access.cause != Global || block != nullptr) return keys;
  if (const auto allocation = allocationHolding(program, access.bytes.begin, program.vertex(launch).op->id))
    keys.push_back(fmt::format("allocation {}", *allocation));
  return keys;
}

// A read that has only come before its write is a race, and a lane may be absent by a misuse that is found as that.
bool isFoundInsideLaunch(const BadAccess& access, const Observation& seen) {
  using enum BadAccess::Cause;
  const auto isHere = [&](const ThreadSite& site) {
    return site.line == access.site.line && site.file == access.site.file;
  };
  if (access.cause == AbsentLane)
    return std::ranges::any_of(seen.undefinedUses,
                               [&](const UndefinedUse& use) { return isHere(use.threads.front()); });
  if (access.cause != Shared && access.cause != Global) return false;
  // Volatile accesses never race, but may depend on their order all the same.
  const auto hasRead = [&](const auto& level) { return level.second.contains(access.instruction); };
  if (!access.isAtomic && std::ranges::any_of(seen.contested, hasRead)) return true;
  return std::ranges::any_of(seen.threadRaces, [&](const ThreadRace& race) {
    const bool isSameRead =
        (isHere(race.first.site) && race.second.writes) || (isHere(race.second.site) && race.first.writes);
    return race.shared == (access.cause == Shared) && isSameRead &&
           (!race.shared || access.bounds.holds(race.bytes.begin));
  });
}

// Work that writes the bytes, and that might have run before the launch.
std::optional<VertexId> unorderedWriterOf(const Program& program, const Footprints& footprints, VertexId launch,
                                          Range bytes) {
  std::vector<bool> writes;
  for (const Footprint& footprint : footprints.distinct())
    writes.push_back(footprint[Touch::WRITE].meets(bytes) || footprint[Touch::ATOMIC_WRITE].meets(bytes));
  const Block* block = program.blocks().meantBy(program.vertex(launch), bytes.begin);
  std::vector<VertexId> chosen{launch};
  for (const auto& [work, place] : footprints.places) {
    const auto writer = writes[place] ? program.find(work) : std::nullopt;
    const bool isOfSameOwner = block == nullptr || work.node != kNoNode || block->isLiveAt(work.operation);
    if (writer && writer != launch && isOfSameOwner && !traitsOf(program.vertex(*writer).work).managesMemory())
      chosen.push_back(*writer);
  }
  if (chosen.size() == 1) return std::nullopt;
  const Reachability order(program, chosen);
  const auto found = std::ranges::find_if(
      chosen, [&](VertexId other) { return !order.precedes(other, launch) && !order.precedes(launch, other); });
  return found != chosen.end() ? std::optional(*found) : std::nullopt;
}

std::vector<ShadowBug> shadowBugsOf(const CheckContext& context, const Outcome& outcome) {
  std::vector<ShadowBug> bugs;
  std::map<std::string, std::size_t> byKey;
  for (const auto& [work, seen] : outcome.seen) {
    for (const BadAccess& access : seen.badAccesses) {
      if (!context.wants(access.isOutOfBounds() ? Analysis::Bounds : Analysis::Uninitialised) ||
          isFoundInsideLaunch(access, seen))
        continue;
      const VertexId launch = context.program.find(work).value();
      const std::vector<std::string> keys = keysOfBadAccess(context.program, launch, access);
      const auto known = std::ranges::find_if(keys, [&](const std::string& key) { return byKey.contains(key); });
      const std::size_t index = known != keys.end() ? byKey[*known] : bugs.size();
      if (index == bugs.size()) bugs.push_back({launch, &access, keys.front()});
      for (const std::string& key : keys) byKey.try_emplace(key, index);
      ShadowBug& bug = bugs[index];
      bug.launches.insert(launch);
      if (!showsBetter(access, *bug.access)) continue;
      bug.launch = launch;
      bug.access = &access;
    }
  }
  return bugs;
}

enum class RefillEffect : std::uint8_t { None, Unknown, Differs };

RefillEffect compareEnds(const Outcome& plain, const Outcome& refilled) {
  using enum RefillEffect;
  if (refilled.error || refilled.handOvers.empty() != plain.handOvers.empty()) return Unknown;
  if (refilled.handOvers.empty()) {
    if (plain.report.digest != refilled.report.digest || plain.hungOrFaulted() != refilled.hungOrFaulted())
      return Differs;
    return plain.report.unchecked > 0 || plain.hungOrFaulted() ? Unknown : None;
  }
  // A launch on trial that does not get to its end has no result to compare.
  const HandOverResult& trial = refilled.handOvers.front();
  const auto first = std::ranges::find(plain.handOvers, trial.launch, &HandOverResult::launch);
  if (first == plain.handOvers.end() || !first->shortfall.empty() || !trial.shortfall.empty()) return Unknown;
  return first->hash == trial.hash ? None : Differs;
}

RefillEffect tryRefillsOf(const CheckContext& context, const ShadowBug& bug) {
  RunRequest request;
  Watch& watch = request.watch.instead[context.program.keyOf(bug.launch)];
  watch.uninitialised = !bug.access->isOutOfBounds();
  watch.bounds = bug.access->isOutOfBounds();
  std::vector<std::uint64_t> refills(kRefills.begin(), kRefills.end());
  if (bug.access->comparedWith != 0) refills.insert(refills.begin(), bug.access->comparedWith);
  // A rank that is replayed alone receives the recorded bytes, whatever it sends.
  RefillEffect effect = bug.access->use == BadAccess::Use::Collective ? RefillEffect::Unknown : RefillEffect::None;
  for (const std::uint64_t bits : refills) {
    watch.refill = {bug.access->cause, bug.access->instruction, bits};
    effect = std::max(effect, compareEnds(context.watched, context.executor.tryRun(request)));
    if (effect == RefillEffect::Differs) break;
  }
  return effect;
}

// Work that was meant to write all of a buffer may have fallen short, and clearing the buffer would only hide that.
void addPartialWriter(const CheckContext& context, const ShadowBug& bug, Finding& finding) {
  const Program& program = context.program;
  const Vertex& reader = program.vertex(bug.launch);
  const std::uint64_t address = bug.access->bytes.begin;
  const Block* block = program.blocks().meantBy(reader, address);
  const auto allocation = allocationHolding(program, address, reader.op->id);
  if (block == nullptr && !(allocation && program.vertex(*allocation).work.isAllocate())) return;
  const Range buffer = block != nullptr ? block->bytes : rangeOfBlock(program.vertex(*allocation).work.getAllocate());
  const OpId madeAt = block != nullptr ? block->madeAt : program.vertex(*allocation).op->id;
  RangeSet written;
  std::optional<VertexId> last;
  for (const VertexId work : workInOrder(context)) {
    if (work == bug.launch) break;
    if (program.vertex(work).op->id < madeAt) continue;
    const RangeSet own = useBy(context, work).written.commonWith(RangeSet::of(buffer));
    if (!own.empty()) last = work;
    written.add(own);
  }
  if (!last || written.meets(bug.access->bytes)) return;
  const std::string writer = siteOf(program, *last).description;
  std::get<UninitialisedDetails>(finding.details)
      .facts.push_back(
          fmt::format("written: {} of its {}, last by {}", written.size(), counted(buffer.size(), "byte"), writer));
  finding.fix = fmt::format(
      "check the size or grid of {}, which leaves these bytes out. If that is as meant, do not read them here, or "
      "clear them first",
      program.describe(*last));
}

// The host may well leave such bytes alone, as it does with the tail of a list.
void noteUnwrittenDownload(const CheckContext& context, CheckResult& result) {
  const Program& program = context.program;
  // Another process's writes are not seen.
  if (std::ranges::any_of(program.graph().vertices(), [](const Vertex& vertex) { return vertex.work.isShare(); }))
    return;
  const std::vector<VertexId> order = workInOrder(context);
  const std::vector<FreshBuffer> buffers = freshBuffersOf(context, order);
  bool isNoted = false;
  forEachUnwrittenRead(context, order, buffers, {}, [&](const UnwrittenRead& read) {
    if (isNoted || !program.vertex(read.work).work.isCopy()) return;
    const std::vector<Range>& runs = read.bytes.ranges();
    const bool isLong = std::ranges::any_of(runs, [](Range run) { return run.size() >= kLeastUnwrittenRun; });
    const std::uint64_t all = useBy(context, read.work).read.size();
    isNoted = isLong || read.bytes.size() == all || (runs.size() == 1 && all >= kLeastDownloadOfArray);
    if (!isNoted) return;
    result.notes.push_back(fmt::format("{} downloads {} that nothing wrote, from {}",
                                       siteOf(program, read.work).description, counted(read.bytes.size(), "byte"),
                                       allocationFor(program, runs.front().begin, program.keyOf(read.work))));
  });
}

}  // namespace

void checkShadows(const CheckContext& context, CheckResult& result) {
  const Outcome& outcome = context.watched;
  const Program& program = context.program;
  std::size_t refilled = 0;
  std::size_t branches = 0;
  for (const ShadowBug& bug : shadowBugsOf(context, outcome)) {
    const BadAccess& access = *bug.access;
    if (const auto writer = access.cause == BadAccess::Cause::Global
                                ? unorderedWriterOf(program, outcome.footprints, bug.launch, access.bytes)
                                : std::nullopt) {
      result.notes.push_back(fmt::format(
          "{} reads bytes before {} writes them. Nothing orders the two, so that is a race for `rewarp fuzz`",
          program.describe(bug.launch), program.describe(*writer)));
      continue;
    }
    const bool isBranch = access.use == BadAccess::Use::Branch;
    const bool isWrite = access.use == BadAccess::Use::Write;
    const bool isTried = !isWrite && (isBranch ? branches++ < kMostRefilledBranches : refilled++ < kMostRefilledBugs);
    const RefillEffect effect = isWrite   ? RefillEffect::Differs
                                : isTried ? tryRefillsOf(context, bug)
                                          : RefillEffect::Unknown;
    Finding finding = describeBadAccess(program, bug.launch, access);
    // sinf() branches on its argument also for a result that is dropped, and CUB's scans subtract what they have added.
    if (effect == RefillEffect::None && access.use != BadAccess::Use::Address) {
      result.notes.push_back(
          fmt::format("{}, but other bits there change no output: {}", finding.summary, access.site.describe()));
      continue;
    }
    finding.key = bug.key;
    finding.occurrences.count = bug.launches.size();
    finding.certainty = effect == RefillEffect::Differs ? Certainty::Confirmed : Certainty::Possible;
    if (access.cause == BadAccess::Cause::Global) addPartialWriter(context, bug, finding);
    result.findings.push_back(std::move(finding));
  }
  if (context.wants(Analysis::Uninitialised) && context.engine().seesEveryAccess && result.findings.empty())
    noteUnwrittenDownload(context, result);
  const auto lost = std::ranges::find_if(outcome.seen, [](const auto& entry) { return entry.second.lostValues; });
  if (lost != outcome.seen.end()) {
    result.gaps.push_back(fmt::format("some undefined values, from {} on: there were too many to follow",
                                      program.describe(program.find(lost->first).value())));
  }
}

}  // namespace rewarp
