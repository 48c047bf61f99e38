// What the race detector wants to know of instructions beyond what they do. It is read from the code, so it may err:
// it decides what a report says and where a search looks first, never what races.
#pragma once

#include <string_view>

#include "replayer/simulator/decode/instruction_set.h"
#include "replayer/simulator/decode/routine_draft.h"

namespace rewarp::cpu {

// Each has one for each step. The draft's blocks must be ordered, and its registers still numbers.
std::vector<StrongUse> strongUses(const RoutineDraft& draft, const Kernel& kernel);
std::vector<Spread> branchSpreads(const RoutineDraft& draft, const Kernel& kernel);
// `entry` is where the routine will stand in the kernel's code.
std::vector<Kernel::Flow> flowsOf(const RoutineDraft& draft, const InstructionSet& instructions, std::uint32_t entry);

// Such as "atom.global.add.u32".
std::string_view opcodeOf(const RoutineDraft::Step& step);
// Whether an opcode has that word between its dots.
bool hasWord(std::string_view opcode, std::string_view word);
// An access, barrier or call, which the compiler cannot move at will.
bool isPinned(const RoutineDraft::Step& step);
// The low half, if the code itself gives the value.
std::optional<std::uint32_t> literalOf(Operand operand, const Kernel& kernel);

}  // namespace rewarp::cpu
