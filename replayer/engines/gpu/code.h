#pragma once

#include "replayer/core/translation.h"
#include "replayer/engines/gpu/first_values.h"
#include "replayer/engines/gpu/sanitizer.h"

namespace rewarp {

// A program's modules and kernels, for run after run. All are loaded before anything runs: loading waits for running
// kernels, and a GPU that cannot take one should say so at once.
class GpuCode {
 public:
  using Patches = std::map<std::uint32_t, Sanitizer::Reach>;  // by module

  GpuCode(const GpuDevice& gpu, const Program& program);

  // Makes each module as good as newly loaded. It may keep its patches if they are the `wanted` ones.
  void beginRun(const Patches& wanted, CUstream stream);
  std::uint64_t runs() const { return runs_; }
  std::optional<Sanitizer::Reach>& patchesOf(std::uint32_t module) { return modules_.at(module).patches; }

  void addGlobal(schema::Global::Reader global, Translation& translation);
  // The device's addresses; empty if there is none.
  Range findVariable(std::uint32_t module, const std::string& name) const;
  void forgetGlobals(std::uint32_t module, Translation& translation);
  // An `early` one starts at the trigger of the stream's last launch.
  void launch(schema::Launch::Reader launch, ByteView arguments, const Translation& translation, CUstream stream,
              bool early) const;
  CUmodule module(std::uint32_t id) const { return modules_.at(id).module; }
  CUfunction function(std::uint32_t id) const { return functions_.at(id).loaded; }

 private:
  struct Module {
    const RecordedOp* load = nullptr;
    std::vector<std::uint32_t> functions;
    CUlibrary library = nullptr;
    CUmodule module = nullptr;
    std::optional<Sanitizer::Reach> patches;
    std::optional<FirstValues> firstValues;
    std::vector<Range> globals;
  };
  struct Function {
    schema::Function::Reader described;
    std::map<std::uint32_t, std::int64_t> attributes{};
    CUfunction loaded = nullptr;
  };

  void load(Module& module);
  void load(Function& function, CUmodule module) const;
  void requireResident(VertexId id) const;

  const GpuDevice& gpu_;
  const Driver& driver_;
  const Program& program_;
  std::map<std::uint32_t, Module> modules_;
  std::unordered_map<std::uint32_t, Function> functions_;
  std::uint64_t runs_ = 0;
};

}  // namespace rewarp
