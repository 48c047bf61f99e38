#pragma once

#include <memory>

#include "replayer/debug/symbols/routine_symbols.h"

namespace rewarp::debug {

// The DWARF of a kernel and of all that it calls. With -rdc, only some of them may have any.
class KernelSymbols {
 public:
  KernelSymbols(const cpu::Kernel& kernel, const cpu::Listing& listing, DebugInfoCache& cache);

  static bool hasDebugInfo(const cpu::ParsedModule& module);

  // Null if the instruction's function has none.
  const RoutineSymbols* at(std::uint32_t instruction) const {
    return routines_[listing_.steps[instruction].routine].symbols.get();
  }
  // Why it has none: what the user can do about it, or what is wrong with it.
  const std::string& whyNoneAt(std::uint32_t instruction) const {
    return routines_[listing_.steps[instruction].routine].whyNone;
  }

 private:
  struct Routine {
    std::unique_ptr<RoutineSymbols> symbols;
    std::string whyNone;
  };

  Routine readRoutine(const cpu::Kernel& kernel, std::uint32_t index, DebugInfoCache& cache) const;

  const cpu::Listing& listing_;
  std::vector<Routine> routines_;
};

}  // namespace rewarp::debug
