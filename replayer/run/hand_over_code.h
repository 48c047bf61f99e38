#pragma once

#include "replayer/engines/common/ptx_code.h"

namespace rewarp {

// The kernels of a trace that the CPU engine may be handed. A framework's modules are large and mostly lack PTX, so
// each is read only when one of its kernels is asked for.
class HandOverCode {
 public:
  explicit HandOverCode(const Program& program);

  // Whether a library of NVIDIA's, or PyTorch's own operators, first launched it. The program's author cannot change
  // such a kernel, and it may rely on more than PTX promises.
  bool isOfLibrary(std::uint32_t function) const;
  // Why the CPU engine cannot run it, such as "it has no PTX for this GPU". Empty if it can.
  const std::string& refusalOf(std::uint32_t function);
  // The first `most` functions that are of no library and that it can run.
  std::vector<std::uint32_t> ownFunctions(std::size_t most = SIZE_MAX);

  // Of the functions that were not refused.
  const PtxCode& code() const { return code_; }
  const RecordedOp& definitionOf(std::uint32_t function) const { return *defined(functions_, function, "function"); }
  const RecordedOp& loadOf(std::uint32_t module) const { return *defined(loads_, module, "module"); }

 private:
  const TraceReader& trace_;
  PtxCode code_;
  std::map<std::uint32_t, const RecordedOp*> loads_;
  std::map<std::uint32_t, const RecordedOp*> functions_;
  std::set<std::uint32_t> readModules_;
  std::map<std::uint32_t, std::string> refusals_;
};

// For a trace that the CPU engine refuses as a whole: how to get at those of its kernels that it can run. Empty if
// there is none.
std::string routeToOwnKernels(const Program& program);

}  // namespace rewarp
