#pragma once

#include <unordered_map>

#include "replayer/simulator/decode/instruction_set.h"
#include "replayer/simulator/decode/routine_draft.h"
#include "replayer/simulator/ptx/parsed_module.h"

namespace rewarp::cpu {

struct RoutineNames {
  std::unordered_map<std::string_view, std::uint32_t> labels;  // the step that follows each
  std::unordered_map<std::string_view, std::uint32_t> stack;   // offsets in the frame
};

// A function with its steps in the order of its text, before any is dropped or moved. DWARF speaks of this form.
struct WrittenRoutine {
  static constexpr std::uint32_t kNoStep = UINT32_MAX;

  WrittenRoutine(const ParsedModule& module, const InstructionSet& instructions, std::uint32_t symbol);

  std::vector<RoutineDraft::Step> steps;    // their registers are numbered as in a Listing
  std::vector<Kernel::Location> locations;  // that the steps name
  RoutineNames names;
  std::vector<std::uint32_t> stepOfCode;  // from the routine's entry on; kNoStep for a jump that decoding added
};

}  // namespace rewarp::cpu
