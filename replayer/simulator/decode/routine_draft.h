#pragma once

#include <optional>
#include <vector>

#include "replayer/simulator/machine/kernel.h"
#include "replayer/simulator/ptx/syntax.h"

namespace rewarp::cpu {

// A function's instructions before they have their places. An operand's offset is still the number of a register.
struct RoutineDraft {
  // What a step does that only serves the one which does its statement's work.
  enum class Helper : std::uint8_t {
    None,
    Resizes,  // cuts or extends a register
    Offsets,  // adds a constant to an address
  };
  struct Step {
    Instruction instruction;
    std::vector<Operand> operands;
    std::optional<Operand> guard;
    std::uint32_t location = 0;
    std::optional<std::uint32_t> target;  // the step that it may branch to
    bool fallsThrough = true;
    bool copies = false;  // its second operand to its first
    std::string_view statement{};
    Helper helper{};
  };
  struct Register {
    Width width{};
    bool temporary = false;  // lives within one statement
    std::string_view name{};
    Type type{};
    std::optional<Operand> place{};  // its row, or the constant that stands for it
    bool mayBeUnset = false;         // some way through the code reads it before any write
  };
  // Steps that are entered only at the first.
  struct BasicBlock {
    std::uint32_t begin = 0;
    std::uint32_t end = 0;
    std::vector<std::uint32_t> successors;
    std::vector<std::uint32_t> predecessors;
  };

  std::vector<BasicBlock> basicBlocks() const;

  std::vector<Step> steps;  // the last does not fall through
  std::vector<Register> registers;
};

// Drops each copy of a constant to a register that nothing else writes: its readers read the constant.
void forwardConstants(RoutineDraft& draft);

// Puts each block after all that lead to it, loops aside, and each loop before its exits. Lanes that parted then meet
// again if those at the lowest address always go first. Drops what is never reached.
void orderBlocks(RoutineDraft& draft, Handler jump);

// For each step, its location, or one nearby if that has no line. Location 0 if the routine has none at all.
std::vector<std::uint32_t> shownLocations(const RoutineDraft& draft, const Kernel& kernel);

// Gives each register a row, sharing rows among those that are never live together. Returns the size of the frame.
std::uint32_t assignRows(RoutineDraft& draft);

}  // namespace rewarp::cpu
