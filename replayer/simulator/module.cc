#include "replayer/simulator/module.h"

#include "format/base/error.h"
#include "format/model/names.h"
#include "replayer/simulator/decode/linker.h"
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
    fail(Status::CannotRun,
         "the CPU engine cannot run the kernel {0}: it has no PTX for this GPU. Use --engine gpu, or build it with PTX "
         "for sm_{1} or older: nvcc -arch=sm_{1} or -lineinfo, or CUPY_COMPILE_WITH_PTX=1 for CuPy",
         briefName(shown), deviceArchitecture_);
  }
  try {
    if (!problem().empty()) throw BadPtx(problem());
    auto linked = std::make_unique<Kernel>(Linker(*this, instructionSet()).link(*findDefinition(name)));
    linked->name = shown;
    return *kernels_.emplace(name, std::move(linked)).first->second;
  } catch (const BadPtx& error) {
    fail(Status::CannotRun, "the CPU engine cannot run the kernel {}: {}. Use --engine gpu", briefName(shown),
         error.what());
  }
}

Listing listingOf(const Kernel& kernel) {
  Listing listing;
  Linker(*kernel.module, instructionSet(), &listing).link(kernel.symbol);
  return listing;
}

}  // namespace rewarp::cpu
