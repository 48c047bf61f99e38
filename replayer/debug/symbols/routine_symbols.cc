#include "replayer/debug/symbols/routine_symbols.h"

#include <charconv>

#include "format/base/error.h"

namespace rewarp::debug {
namespace {

constexpr std::size_t kMostAssignments = 16'000'000;

}  // namespace

RoutineSymbols::RoutineSymbols(const DebugInfo::Function& function, cpu::WrittenRoutine written,
                               const cpu::Listing::Routine& listed, std::uint32_t firstInstruction)
    : scopes(function),
      entry(firstInstruction),
      written_(std::move(written)),
      before_(written_.steps.size()),
      after_(written_.steps.size()),
      isDecoded_(written_.steps.size()) {
  const std::vector<cpu::RoutineDraft::Step>& steps = written_.steps;
  for (const std::uint32_t step : written_.stepOfCode) {
    if (step != kNone) isDecoded_[step] = true;
  }
  // It has the line of the function's head, and no column.
  while (prologueEnd_ < steps.size() && steps[prologueEnd_].location == steps.front().location &&
         written_.locations[steps.front().location].column == 0)
    ++prologueEnd_;
  findScopes();
  findRegisters(listed);
  for (const DebugScope& scope : scopes) {
    for (const DebugVariable& variable : scope.variables) track(variable);
  }

  const auto mattersNext = [&](std::uint32_t next) {
    return !before_[next].empty() || !isDecoded_[next] || next == stepOf(entry);
  };
  for (std::uint32_t index = 0; index < steps.size(); ++index) {
    const cpu::RoutineDraft::Step& step = steps[index];
    const bool leads = (step.target && mattersNext(*step.target)) || (step.fallsThrough && mattersNext(index + 1));
    matters_.push_back(leads || !after_[index].empty() ||
                       (index == stepOf(entry) && (step.target || step.fallsThrough)));
  }
}

std::uint32_t RoutineSymbols::stepAtLabel(std::string_view label) const {
  const auto found = written_.names.labels.find(label);
  return found == written_.names.labels.end() ? kNone : found->second;
}

// Of the scopes that hold a step, the one that began last is the innermost.
void RoutineSymbols::findScopes() {
  std::set<std::pair<std::uint32_t, std::uint32_t>> toBegin = {{0, 0}};  // steps and scopes
  for (std::uint32_t index = 1; index < scopes.size(); ++index)
    toBegin.emplace(stepAtLabel(scopes[index].begin), index);
  std::vector<std::pair<std::uint32_t, std::uint32_t>> open;  // scopes and their ends
  for (std::uint32_t step = 0; step < written_.steps.size(); ++step) {
    for (; !toBegin.empty() && toBegin.begin()->first == step; toBegin.erase(toBegin.begin())) {
      const std::uint32_t index = toBegin.begin()->second;
      const std::uint32_t end = stepAtLabel(scopes[index].end);
      if (index == 0 || end != kNone) open.emplace_back(index, index == 0 ? kNone : end);
    }
    while (open.back().second <= step) open.pop_back();
    scopeOfStep_.push_back(open.back().first);
  }
}

void RoutineSymbols::findRegisters(const cpu::Listing::Routine& listed) {
  for (const cpu::RoutineDraft::Register& one : listed.registers) {
    const std::uint32_t size = one.type == cpu::Type::Pred ? 1 : std::min(cpu::sizeOf(one.type), 8U);
    const auto number = static_cast<std::uint32_t>(&one - listed.registers.data());
    if (!one.name.empty() && one.place) registers_.try_emplace(one.name, Register{&one, number, size});
  }
  for (std::uint32_t step = 0; step < written_.steps.size(); ++step) {
    for (const cpu::Operand& operand : written_.steps[step].operands) {
      if (!operand.output) continue;
      const cpu::RoutineDraft::Register& written = listed.registers[operand.offset];
      const auto found = registers_.find(written.name);
      if (found != registers_.end() && found->second.listed == &written) found->second.writers.push_back(step);
    }
  }
}

void RoutineSymbols::add(std::vector<Assignment>& assignments, const Assignment& assignment) {
  if (++assignmentCount_ > kMostAssignments)
    fail(Status::BadFile, "a function has over {} assignments", kMostAssignments);
  assignments.push_back(assignment);
}

RoutineSymbols::Register* RoutineSymbols::track(const VariableLocation& location) {
  const auto found = location.usesRegister() ? registers_.find(location.name) : registers_.end();
  if (found == registers_.end()) return nullptr;
  Register& tracked = found->second;
  if (tracked.cell != kNone) return &tracked;
  tracked.cell = cellCount_++;
  for (const std::uint32_t step : tracked.writers) add(after_[step], {tracked.cell, 1, kNone, tracked.listed->place});
  return &tracked;
}

void RoutineSymbols::track(const DebugVariable& variable) {
  track(variable.location);
  if (variable.ranges.empty()) return;
  const std::uint32_t cell = cells_[&variable] = cellCount_++;
  // A range that begins where another ends comes later, and so counts.
  for (const DebugVariable::Range& range : variable.ranges) {
    if (const std::uint32_t end = stepAtLabel(range.end); end != kNone) add(before_[end], {cell, 0});
  }
  for (std::uint32_t index = 0; index < variable.ranges.size(); ++index) {
    const DebugVariable::Range& range = variable.ranges[index];
    const std::uint32_t begin = stepAtLabel(range.begin);
    const std::uint32_t end = stepAtLabel(range.end);
    if (begin == kNone) continue;
    const Register* source = track(range.location);
    const Assignment assignment{cell, index + 1, source != nullptr ? source->cell : kNone};
    add(before_[begin], assignment);
    if (source == nullptr) continue;
    // The compiler joins neighbouring ranges of one register, though each has an assignment.
    for (auto writer = std::ranges::lower_bound(source->writers, begin);
         writer != source->writers.end() && *writer < end; ++writer)
      add(after_[*writer], assignment);
  }
}

bool RoutineSymbols::isInLoop(std::uint32_t step) const {
  for (std::size_t later = step; later < written_.steps.size(); ++later) {
    if (written_.steps[later].target.value_or(kNone) <= step) return true;
  }
  return false;
}

bool RoutineSymbols::isLive(std::string_view name, std::uint32_t step) const {
  const auto found = registers_.find(name);
  if (found == registers_.end() || step == kNone) return false;
  std::vector<bool> isSeen(written_.steps.size());
  for (std::vector<std::uint32_t> open = {step}; !open.empty();) {
    const std::uint32_t at = open.back();
    open.pop_back();
    if (isSeen[at]) continue;
    isSeen[at] = true;
    const cpu::RoutineDraft::Step& next = written_.steps[at];
    bool overwrites = false;
    for (const cpu::Operand& operand : next.operands) {
      if (operand.bank != cpu::Operand::Bank::Frame || operand.offset != found->second.number) continue;
      if (!operand.output) return true;
      overwrites = !next.guard;
    }
    if (next.target && !overwrites) open.push_back(*next.target);
    if (next.fallsThrough && !overwrites) open.push_back(at + 1);
  }
  return false;
}

std::set<std::uint32_t> RoutineSymbols::linesAssigning(const DebugVariable& variable) const {
  std::set<std::uint32_t> lines;
  const auto addLineOf = [&](std::uint32_t step) {
    if (step < written_.steps.size()) lines.insert(written_.locations[written_.steps[step].location].line);
  };
  const auto addWriters = [&](const VariableLocation& location) {
    const auto found = location.usesRegister() ? registers_.find(location.name) : registers_.end();
    if (found != registers_.end()) std::ranges::for_each(found->second.writers, addLineOf);
  };
  addWriters(variable.location);
  for (const DebugVariable::Range& range : variable.ranges) {
    addLineOf(stepAtLabel(range.begin) - 1);
    addWriters(range.location);
  }
  return lines;
}

std::optional<std::uint32_t> RoutineSymbols::offsetInStack(std::string_view symbol) const {
  const auto found = written_.names.stack.find(symbol);
  return found == written_.names.stack.end() ? std::nullopt : std::optional(found->second);
}

bool RoutineSymbols::namesStack(Range bytes) const {
  return std::ranges::any_of(written_.steps, [&](const cpu::RoutineDraft::Step& step) {
    const std::size_t base = step.statement.find("%SP");
    const std::size_t digits =
        base == std::string_view::npos ? base : step.statement.find_first_not_of("%SPL+, ", base);
    std::uint64_t offset = 0;
    return digits != std::string_view::npos &&
           std::from_chars(step.statement.begin() + digits, step.statement.end(), offset).ec == std::errc() &&
           bytes.holds(offset);
  });
}

std::uint32_t RoutineSymbols::cellOf(const DebugVariable& variable) const {
  const auto found = cells_.find(&variable);
  return found == cells_.end() ? kNone : found->second;
}

std::uint32_t RoutineSymbols::cellOfRegister(std::string_view name) const {
  const auto found = registers_.find(name);
  return found == registers_.end() ? kNone : found->second.cell;
}

std::uint32_t RoutineSymbols::follow(std::uint32_t step, bool ran, bool isShown, Assignments& assignments) const {
  const auto take = [&](const std::vector<Assignment>& some) {
    for (const Assignment& assignment : some) assignments.push_back(&assignment);
  };
  const auto lineOf = [&](std::uint32_t at) {
    const cpu::Kernel::Location& location = written_.locations[written_.steps[at].location];
    return std::pair(location.line, location.file.data());
  };
  assignments.clear();
  std::uint32_t next = 0;
  if (step != kNone) {
    if (ran) take(after_[step]);
    next = ran ? written_.steps[step].target.value_or(step + 1) : step + 1;
  }
  std::pair<std::uint32_t, const char*> line;  // of the last steps that were dropped, and how many came before them
  std::size_t beforeLine = 0;
  for (take(before_[next]); !isDecoded_[next]; take(before_[next])) {
    const std::optional<std::uint32_t> target = written_.steps[next].target;
    if (target || isInPrologue(next)) {
      line = {};
    } else if (lineOf(next).first != 0 && lineOf(next) != line) {
      line = lineOf(next);
      beforeLine = assignments.size();
    }
    take(after_[next]);
    next = target.value_or(next + 1);
  }
  if (isShown && line.first != 0 && line == lineOf(next)) assignments.resize(beforeLine);
  return next;
}

}  // namespace rewarp::debug
