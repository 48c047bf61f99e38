#include "replayer/simulator/machine/device_stack.h"

#include "replayer/simulator/machine/grid.h"

#include <algorithm>

#include "format/model/names.h"
#include "replayer/simulator/ptx/parsed_module.h"

namespace rewarp::cpu {
namespace {

// Of a deeper stack, as in a recursion, the innermost frames are kept.
constexpr std::size_t kMostFrames = 64;

}  // namespace

// nvcc puts what is static into a namespace named after its file.
std::string nameOfFunction(std::string_view symbol) {
  const std::string name = briefName(shortKernelName(std::string(symbol)));
  return name.starts_with("_INTERNAL_") ? name.substr(std::min(name.find("::") + 2, name.size())) : name;
}

std::string nameOfArray(std::string_view symbol) {
  std::string name = demangle(std::string(symbol.substr(0, symbol.find_first_of("$.", 1))));
  if (const std::size_t scope = name.rfind("::"); scope != std::string::npos && name.back() != '>')
    name.erase(0, scope + 2);
  return name;
}

DeviceStack stackOf(const Kernel& kernel, std::span<const std::uint32_t> calls) {
  DeviceStack stack;
  for (const std::uint32_t call : calls) {
    const Kernel::Routine& routine =
        *std::prev(std::ranges::upper_bound(kernel.routines, call, {}, &Kernel::Routine::entry));
    const ParsedModule::Symbol& symbol = kernel.module->symbols()[routine.symbol];
    for (std::uint32_t id = kernel.shownLocationOfCode[call]; id != 0; id = kernel.locations[id].inlinedAt) {
      const Kernel::Location& at = kernel.locations[id];
      if (stack.size() == kMostFrames) return stack;
      if (at.line == 0 || at.file.empty()) continue;
      const std::string name = at.nameLabel.empty()
                                   ? std::string(symbol.function->name)
                                   : kernel.module->debugString(symbol.unit, at.nameLabel, at.nameOffset);
      stack.push_back({nameOfFunction(name), std::string(at.file), at.line, at.column});
    }
  }
  return stack;
}

ThreadSite threadSiteAt(const Launch& launch, std::uint64_t block, std::uint32_t thread,
                        std::span<const std::uint32_t> calls) {
  const Kernel::Location& location = launch.kernel->sourceOf(launch.kernel->ownAmong(calls));
  return {positionIn(launch.grid, block), positionIn(launch.block, thread), std::string(location.file), location.line,
          stackOf(*launch.kernel, calls)};
}

}  // namespace rewarp::cpu
