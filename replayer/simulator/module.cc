#include "replayer/simulator/module.h"

#include "format/base/error.h"
#include "format/model/names.h"
#include "replayer/simulator/decode/linker.h"
#include "replayer/simulator/decode/written_routine.h"
#include "replayer/simulator/instructions/table.h"

namespace rewarp::cpu {

Module::Module(const std::vector<ByteView>& parts, std::uint32_t architecture, Decoding decoding)
    : ParsedModule(parts, architecture, decoding), deviceArchitecture_(architecture) {}

Module::~Module() = default;

const Kernel& Module::kernel(std::string_view name) const {
  const std::lock_guard lock(mutex_);
  if (const auto known = kernels_.find(name); known != kernels_.end()) return *known->second;
  const std::string shown = shortKernelName(std::string(name));
  const Function* function = findFunction(name);
  if (problem().empty() && (function == nullptr || !function->isKernel)) {
    throw KernelRefusal(briefName(shown), "it has no PTX for this GPU",
                        fmt::format("Use --engine gpu, or build it with PTX for sm_{0} or older: nvcc -arch=sm_{0} or "
                                    "-lineinfo, or CUPY_COMPILE_WITH_PTX=1 for CuPy",
                                    deviceArchitecture_));
  }
  try {
    if (!problem().empty()) throw BadPtx(problem());
    auto linked = std::make_unique<Kernel>(Linker(*this, instructionSet()).link(*findDefinition(name)));
    linked->name = shown;
    return *kernels_.emplace(name, std::move(linked)).first->second;
  } catch (const BadPtx& error) {
    throw KernelRefusal(briefName(shown), error.what(), "Use --engine gpu");
  }
}

Listing listingOf(const Kernel& kernel) {
  Listing listing;
  Linker(*kernel.module, instructionSet(), &listing).link(kernel.symbol);
  return listing;
}

WrittenRoutine writtenRoutineOf(const Kernel& kernel, std::uint32_t routine) {
  return {*kernel.module, instructionSet(), kernel.routines.at(routine).symbol};
}

}  // namespace rewarp::cpu
