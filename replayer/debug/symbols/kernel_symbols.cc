#include "replayer/debug/symbols/kernel_symbols.h"

#include "replayer/simulator/module.h"

namespace rewarp::debug {
namespace {

std::string explainBadDwarf(std::string_view problem) {
  return fmt::format("The DWARF of this function is malformed: {}", problem);
}

}  // namespace

KernelSymbols::KernelSymbols(const cpu::Kernel& kernel, const cpu::Listing& listing, DebugInfoCache& cache)
    : listing_(listing) {
  while (routines_.size() < kernel.routines.size()) routines_.push_back(readRoutine(kernel, routines_.size(), cache));
}

bool KernelSymbols::hasDebugInfo(const cpu::ParsedModule& module) {
  for (std::uint32_t unit = 0; unit < module.unitCount(); ++unit) {
    if (DebugInfo::isIn(module, unit)) return true;
  }
  return false;
}

KernelSymbols::Routine KernelSymbols::readRoutine(const cpu::Kernel& kernel, std::uint32_t index,
                                                  DebugInfoCache& cache) const try {
  const cpu::ParsedModule& module = *kernel.module;
  const std::uint32_t unit = module.symbols()[kernel.routines[index].symbol].unit;
  if (!DebugInfo::isIn(module, unit)) {
    // The PTX that machine code keeps of itself has the sections, but not what was in them.
    return {nullptr, module.sections(unit).contains(".debug_abbrev")
                         ? "This function was built with -G, but without PTX, which has the names of its variables. "
                           "Build it with PTX too, as -arch=sm_90 does"
                         : "This function was built without -G, which would add its local variables and parameters by "
                           "name, and all types. Until then, see `info args` and `info registers`"};
  }
  const DebugInfo& info = cache.of(module, unit);
  if (!info.problem.empty()) return {nullptr, explainBadDwarf(info.problem)};
  cpu::WrittenRoutine written = cpu::writtenRoutineOf(kernel, index);
  for (const auto& [label, step] : written.names.labels) {
    const auto function = info.functions.find(label);
    if (function == info.functions.end()) continue;
    return {std::make_unique<RoutineSymbols>(function->second, std::move(written), listing_.routines[index],
                                             kernel.routines[index].entry),
            {}};
  }
  return {nullptr, "The compiler has not described this function's variables"};
} catch (const Error& error) {
  return {nullptr, explainBadDwarf(error.what())};
}

}  // namespace rewarp::debug
