#include "replayer/debug/kernel_map.h"

#include <algorithm>
#include <unordered_set>

#include "replayer/simulator/machine/device_stack.h"

namespace rewarp::debug {
namespace {

constexpr std::size_t kDeepestInlining = 128;

bool isRegister(const cpu::Operand& operand, std::uint32_t number) {
  return operand.bank == cpu::Operand::Bank::Frame && operand.offset == number;
}

}  // namespace

KernelMap::KernelMap(const cpu::Kernel& decoded)
    : kernel(decoded), listing(listingOf(decoded)), starts_(decoded.code.size(), kSameLine), isTarget_(starts_.size()) {
  for (const std::uint32_t location : kernel.locationOfCode) {
    const bool isLocated = kernel.locations[location].line != 0;
    locations_.push_back(isLocated || locations_.empty() ? location : locations_.back());
    hasLines_ |= isLocated;
    hasOwnLines_ |= kernel.sourceOf(locations_.size() - 1).isOwn;
  }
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

std::vector<std::uint32_t> KernelMap::chainAt(std::uint32_t instruction) const {
  std::vector<std::uint32_t> chain = {locations_[instruction]};
  while (kernel.locations[chain.back()].inlinedAt != 0 && chain.size() < kDeepestInlining)
    chain.push_back(kernel.locations[chain.back()].inlinedAt);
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
  const auto lineOf = [&](std::uint32_t id) { return std::pair(kernel.locations[id].line, kernel.locations[id].file); };
  std::size_t level = std::ranges::mismatch(before, after, {}, lineOf, lineOf).in2 - after.begin();
  if (level == after.size() && !loops) return;
  for (level = std::min(level, after.size() - 1);
       loops && level > 0 && !kernel.locations[after[level]].isOwn && hasOwnLines_;)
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
    const cpu::Kernel::Location& location = kernel.locations[id];
    const auto inlined = listing.inlinedFunctions.find(id);
    const std::string_view symbol = frames.empty() ? listing.routines[listing.steps[instruction].routine].name
                                    : inlined == listing.inlinedFunctions.end() ? std::string_view("??")
                                                                                : inlined->second;
    frames.push_back(
        {cpu::nameOfFunction(symbol), location.file, location.line, location.isOwn || !hasOwnLines_, !frames.empty()});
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
    for (std::uint32_t id = locations_[shownAt(standing, call)]; id != 0; id = kernel.locations[id].inlinedAt) {
      if (kernel.locations[id].isOwn || !hasOwnLines_) return {kernel.locations[id].file, kernel.locations[id].line};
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
