#pragma once

#include <set>

#include "replayer/debug/symbols/debug_info.h"
#include "replayer/simulator/decode/listing.h"
#include "replayer/simulator/decode/written_routine.h"

namespace rewarp::debug {

// One function's DWARF, joined to its decoded instructions: which scope each is in, and what each does to variables.
//
// A variable in a register cannot just be read when the user asks. The engine gives the row of a dead register to
// another. And DWARF's list of a variable's registers goes by the order of the text, not by the way that a thread took:
// in an else branch it names the register that the if branch set. So the start of each range in that list is taken for
// what it was in the compiler, an assignment, and an AssignmentTracker carries them out as threads pass. Each register
// that DWARF names, and each variable with a list, has a cell there.
class RoutineSymbols {
 public:
  static constexpr std::uint32_t kNone = cpu::WrittenRoutine::kNoStep;

  struct Assignment {
    std::uint32_t cell = 0;
    // 0 for none. Of a variable, one more than the index of its range; of a register, 1.
    std::uint32_t tag = 0;
    std::uint32_t fromCell = kNone;
    std::optional<cpu::Operand> fromRow{};
  };
  using Assignments = std::vector<const Assignment*>;

  // Throws Status::BadFile past a limit.
  RoutineSymbols(const DebugInfo::Function& function, cpu::WrittenRoutine written, const cpu::Listing::Routine& listed,
                 std::uint32_t firstInstruction);

  const DebugInfo::Function& scopes;
  const std::uint32_t entry;

  // kNone for a jump that decoding added.
  std::uint32_t stepOf(std::uint32_t instruction) const { return written_.stepOfCode[instruction - entry]; }
  // The innermost.
  std::uint32_t scopeOf(std::uint32_t step) const { return scopeOfStep_[step]; }
  // There the parameters have yet to come to where DWARF says they are.
  bool isInPrologue(std::uint32_t step) const { return step < prologueEnd_; }
  bool isInLoop(std::uint32_t step) const;
  // Whether a thread at that step may yet read what the register holds now.
  bool isLive(std::string_view name, std::uint32_t step) const;
  std::set<std::uint32_t> linesAssigning(const DebugVariable& variable) const;
  std::optional<std::uint32_t> offsetInStack(std::string_view symbol) const;
  // Whether some statement names one of those bytes of the frame's local variables, as [%SP+8] does.
  bool namesStack(Range bytes) const;

  std::uint32_t cellCount() const { return cellCount_; }
  // These two give kNone if it has none.
  std::uint32_t cellOf(const DebugVariable& variable) const;
  std::uint32_t cellOfRegister(std::string_view name) const;
  // In bytes; a predicate has one.
  std::uint32_t sizeOfRegister(std::string_view name) const { return registers_.at(name).size; }

  // False if `follow` would give nothing for this step, and it neither is nor leads to the first.
  bool matters(std::uint32_t step) const { return matters_[step]; }
  // Gives the assignments of a step, or of the entry for kNone, and of all that decoding dropped behind it. `ran` is
  // what its guard said. Returns the step that runs next. A thread that is shown there has not begun that step's line,
  // so `isShown` leaves out what was dropped from the line's start.
  std::uint32_t follow(std::uint32_t step, bool ran, bool isShown, Assignments& assignments) const;

 private:
  struct Register {
    const cpu::RoutineDraft::Register* listed = nullptr;
    std::uint32_t number = 0;
    std::uint32_t size = 0;
    std::vector<std::uint32_t> writers{};
    std::uint32_t cell = kNone;
  };

  std::uint32_t stepAtLabel(std::string_view label) const;
  void findScopes();
  void findRegisters(const cpu::Listing::Routine& listed);
  Register* track(const VariableLocation& location);
  void track(const DebugVariable& variable);
  void add(std::vector<Assignment>& assignments, const Assignment& assignment);

  const cpu::WrittenRoutine written_;
  std::vector<std::uint32_t> scopeOfStep_;
  std::uint32_t prologueEnd_ = 0;
  std::unordered_map<std::string_view, Register> registers_;
  std::unordered_map<const DebugVariable*, std::uint32_t> cells_;
  std::uint32_t cellCount_ = 0;
  std::size_t assignmentCount_ = 0;
  // All by step.
  std::vector<std::vector<Assignment>> before_;
  std::vector<std::vector<Assignment>> after_;
  std::vector<bool> isDecoded_;
  std::vector<bool> matters_;
};

}  // namespace rewarp::debug
