#include "replayer/debug/kernel_map.h"

#include <algorithm>
#include <unordered_set>

#include "format/model/names.h"
#include "replayer/simulator/machine/device_stack.h"

namespace rewarp::debug {
namespace {

constexpr std::size_t kDeepestInlining = 128;

bool isRegister(const cpu::Operand& operand, std::uint32_t number) {
  return operand.bank == cpu::Operand::Bank::Frame && operand.offset == number;
}

}  // namespace

KernelMap::KernelMap(const cpu::Kernel& decoded, DebugInfoCache& debugInfo)
    : kernel(decoded),
      listing(listingOf(decoded)),
      symbols(kernel, listing, debugInfo),
      starts_(decoded.code.size(), kSameLine),
      isTarget_(starts_.size()) {
  findPlaces();
  for (std::uint32_t index = 0; index < starts_.size(); ++index) {
    const cpu::RoutineDraft::Step& step = listing.steps[index].draft;
    if (step.fallsThrough) followEdge(index, index + 1);
    if (step.target) {
      followEdge(index, *step.target);
      isTarget_[*step.target] = true;
    }
  }
  for (std::uint32_t routine = 0; routine < listing.routines.size(); ++routine) {
    starts_[kernel.routines[routine].entry] = 0;
    isTarget_[kernel.routines[routine].entry] = true;
    for (const auto& one : listing.routines[routine].registers) registers_.try_emplace({routine, one.name}, &one);
  }
  for (std::uint32_t index = 0; index < starts_.size(); ++index) {
    const char* const statement = listing.steps[index].draft.statement.data();
    const bool goesOn = !isTarget_[index] && statement == listing.steps[index - 1].draft.statement.data();
    if (goesOn || statement == nullptr) starts_[index] = kInside;
  }
}

void KernelMap::findPlaces() {
  for (const cpu::Kernel::Location& location : kernel.locations) places_.push_back({location});
  for (const auto& [location, function] : listing.inlinedFunctions) places_[location].inlinedFunction = function;
  for (std::uint32_t index = 0; index < kernel.code.size(); ++index) {
    const cpu::Kernel::Location& location = kernel.locations[kernel.locationOfCode[index]];
    const bool isEntry = kernel.routines[listing.steps[index].routine].entry == index;
    const RoutineSymbols* routine = symbols.at(index);
    const std::uint32_t step = routine != nullptr ? routine->stepOf(index) : 0;
    if ((location.line == 0 || step == RoutineSymbols::kNone) && index > 0 && (!isEntry || routine == nullptr)) {
      locations_.push_back(locations_.back());
    } else if (routine == nullptr) {
      locations_.push_back(kernel.locationOfCode[index]);
    } else {
      locations_.push_back(addPlace(*routine, routine->scopeOf(step), location));
    }
    hasLines_ |= location.line != 0;
    hasOwnLines_ |= kernel.sourceOf(index).isOwn;
  }
}

// With -G, a .loc does not say where its function is inlined. Only the scopes of DWARF do.
std::uint32_t KernelMap::addPlace(const RoutineSymbols& routine, std::uint32_t scope,
                                  const cpu::Kernel::Location& location) {
  SourcePlace place{location, {}, scope};
  place.location.inlinedAt = 0;
  while (scope != 0 && !routine.scopes[scope].isInlined) scope = routine.scopes[scope].parent;
  if (const DebugScope& inlined = routine.scopes[scope]; inlined.isInlined) {
    std::uint32_t& call = callOfScope_[&inlined];
    if (call == 0)
      call = addPlace(routine, inlined.parent,
                      {inlined.callFile, inlined.callLine, 0, !isToolkitHeader(inlined.callFile)});
    place.location.inlinedAt = call;
    place.inlinedFunction = inlined.function;
  }
  places_.push_back(place);
  return places_.size() - 1;
}

std::set<std::pair<std::string_view, std::uint32_t>> KernelMap::lines() const {
  std::set<std::pair<std::string_view, std::uint32_t>> all;
  std::vector<bool> isSeen(places_.size());
  for (const std::uint32_t innermost : locations_) {
    for (std::uint32_t id = innermost; id != 0 && !isSeen[id]; id = locationAt(id).inlinedAt) {
      isSeen[id] = true;
      all.emplace(locationAt(id).file, locationAt(id).line);
    }
  }
  return all;
}

std::vector<std::uint32_t> KernelMap::chainAt(std::uint32_t instruction) const {
  std::vector<std::uint32_t> chain = {locations_[instruction]};
  while (locationAt(chain.back()).inlinedAt != 0 && chain.size() < kDeepestInlining)
    chain.push_back(locationAt(chain.back()).inlinedAt);
  std::ranges::reverse(chain);
  return chain;
}

void KernelMap::followEdge(std::uint32_t from, std::uint32_t to) {
  // What has no line of its own, or is only the engine's, is passed over.
  const auto isUnlocated = [&](std::uint32_t at) {
    return kernel.locations[kernel.locationOfCode[at]].line == 0 || listing.steps[at].draft.statement.empty();
  };
  const bool loops = to <= from;
  while (to != from + 1 && isUnlocated(to) && listing.steps[to].draft.fallsThrough) ++to;
  if (isUnlocated(to)) return;
  const std::vector<std::uint32_t> before = chainAt(from);
  const std::vector<std::uint32_t> after = chainAt(to);
  const auto lineOf = [&](std::uint32_t id) { return std::pair(locationAt(id).line, locationAt(id).file); };
  std::size_t level = std::ranges::mismatch(before, after, {}, lineOf, lineOf).in2 - after.begin();
  if (level == after.size() && !loops) return;
  // A loop in the toolkit's code counts for the line that calls it. Not so with -G, which unrolls none of them.
  const bool countsForCaller = loops && hasOwnLines_ && symbols.at(to) == nullptr;
  for (level = std::min(level, after.size() - 1); countsForCaller && level > 0 && !locationAt(after[level]).isOwn;)
    --level;
  starts_[to] = std::min<std::size_t>(starts_[to], level);
}

std::optional<std::uint32_t> KernelMap::startLevel(std::uint32_t instruction) const {
  if (!hasLines_ && startsStatement(instruction)) return 0;
  return starts_[instruction] < kSameLine ? std::optional<std::uint32_t>(starts_[instruction]) : std::nullopt;
}

std::vector<SourceFrame> KernelMap::framesAt(std::uint32_t instruction) const {
  std::vector<SourceFrame> frames;
  for (const std::uint32_t id : chainAt(instruction)) {
    const cpu::Kernel::Location& location = locationAt(id);
    const std::string_view symbol =
        frames.empty() ? listing.routines[listing.steps[instruction].routine].name : places_[id].inlinedFunction;
    std::string& name = functionNames_[symbol];
    if (name.empty()) name = cpu::nameOfFunction(symbol);
    frames.push_back(
        {name, location.file, location.line, location.isOwn || !hasOwnLines_, !frames.empty(), 0, places_[id].scope});
  }
  return frames;
}

std::uint32_t KernelMap::shownAt(const cpu::Warp::LaneState& standing, std::size_t call) {
  const bool hasRun = standing.state == cpu::Warp::LaneState::State::AtBarrier && call + 1 == standing.calls.size();
  return standing.calls[call].instruction - (hasRun ? 1 : 0);
}

std::vector<SourceFrame> KernelMap::framesOf(const cpu::Warp::LaneState& standing) const {
  std::vector<SourceFrame> frames;
  for (std::size_t call = 0; call < standing.calls.size(); ++call) {
    for (SourceFrame& frame : framesAt(shownAt(standing, call))) frames.emplace_back(std::move(frame)).call = call;
  }
  return frames;
}

std::pair<std::string_view, std::uint32_t> KernelMap::ownLineOf(const cpu::Warp::LaneState& standing) const {
  for (std::size_t call = standing.calls.size(); call-- > 0;) {
    for (std::uint32_t id = locations_[shownAt(standing, call)]; id != 0; id = locationAt(id).inlinedAt) {
      if (locationAt(id).isOwn || !hasOwnLines_) return {locationAt(id).file, locationAt(id).line};
    }
  }
  return {{}, shownAt(standing, standing.calls.size() - 1)};
}

const cpu::RoutineDraft::Register* KernelMap::findRegister(std::uint32_t instruction, std::string_view name) const {
  const auto found = registers_.find({listing.steps[instruction].routine, name});
  return found == registers_.end() ? nullptr : found->second;
}

bool KernelMap::isReadLater(std::uint32_t instruction, std::uint32_t number) const {
  const auto [known, isNew] = readLater_.try_emplace({instruction, number}, false);
  std::unordered_set<std::uint32_t> seen;
  for (std::vector<std::uint32_t> open = {instruction}; isNew && !open.empty() && !known->second;) {
    const std::uint32_t at = open.back();
    open.pop_back();
    if (!seen.insert(at).second) continue;
    const cpu::RoutineDraft::Step& step = listing.steps[at].draft;
    bool overwrites = false;
    known->second = step.guard && isRegister(*step.guard, number);
    for (const cpu::Operand& operand : step.operands) {
      if (!isRegister(operand, number)) continue;
      if (operand.output) {
        overwrites = true;
      } else {
        known->second = true;
      }
    }
    if (overwrites && !step.guard) continue;
    if (step.target) open.push_back(*step.target);
    if (step.fallsThrough) open.push_back(at + 1);
  }
  return known->second;
}

// A register that will be read again still has its row. So has one that was just set, until another is given the row.
bool KernelMap::holds(std::uint32_t instruction, const cpu::RoutineDraft::Register& wanted) const {
  if (!wanted.place || wanted.place->bank == cpu::Operand::Bank::Constants) return wanted.place.has_value();
  const auto& all = listing.routines[listing.steps[instruction].routine].registers;
  const auto number = static_cast<std::uint32_t>(&wanted - all.data());
  std::uint32_t at = instruction;
  while (!isTarget_[at]) {
    const cpu::RoutineDraft::Step& step = listing.steps[--at].draft;
    for (const cpu::Operand& operand : step.operands) {
      if (!operand.output || all[operand.offset].place->offset != wanted.place->offset) continue;
      if (operand.offset != number) return false;
      if (!step.guard) return true;
    }
  }
  return isReadLater(at, number) || isReadLater(instruction, number);
}

}  // namespace rewarp::debug
