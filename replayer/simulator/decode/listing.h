#pragma once

#include <map>
#include <string>

#include "format/base/range_map.h"
#include "replayer/simulator/decode/routine_draft.h"
#include "replayer/simulator/machine/kernel.h"

namespace rewarp::cpu {

// What decoding knows of a kernel, and running it does not need: the names and the text behind its instructions.
struct Listing {
  struct Routine {
    std::string_view name;
    std::vector<RoutineDraft::Register> registers;
  };
  struct Step {
    RoutineDraft::Step draft;  // its operands are numbers of registers, and its target counts from the kernel's start
    std::uint32_t routine = 0;
  };
  struct Shared {
    std::string_view name;
    Range bytes;  // empty if the launch gives its size
    std::uint64_t alignment = 1;
  };

  std::vector<Routine> routines;
  std::vector<Step> steps;  // one for each instruction
  std::vector<Shared> shared;
  std::map<std::uint32_t, std::uint32_t> sharedOfConstant;  // by the offset of a row that has an address in one
  std::map<std::uint32_t, std::string> inlinedFunctions;    // by location, where the PTX names them
};

}  // namespace rewarp::cpu
