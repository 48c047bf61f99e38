#pragma once

#include "replayer/gpu/card.h"
#include "replayer/translation.h"

namespace rewarp {

// A program's modules and kernels. All are loaded before anything runs: loading waits for running kernels, and a card
// that cannot take one should say so at once.
class GpuCode {
 public:
  GpuCode(const Card& card, const Program& program, Translation& translation);

  void addGlobal(schema::Global::Reader global);
  // The device's addresses; empty if there is none.
  Range findVariable(std::uint32_t module, const std::string& name) const;
  void forgetGlobals(std::uint32_t module);
  // An `early` one starts at the trigger of the stream's last launch.
  void launch(schema::Launch::Reader launch, CUstream stream, bool early) const;
  CUmodule module(std::uint32_t id) const { return modules_.at(id).module; }
  CUfunction function(std::uint32_t id) const { return functions_.at(id); }
  void releaseAll();

 private:
  struct Module {
    CUlibrary library = nullptr;
    CUmodule module = nullptr;
    std::vector<Range> globals;
  };

  void loadModule(std::uint32_t id, const RecordedOp& op);
  void loadFunction(schema::Function::Reader function);
  void requireResident(VertexId id) const;

  const Card& card_;
  const Driver& driver_;
  const Program& program_;
  Translation& translation_;
  std::unordered_map<std::uint32_t, Module> modules_;
  std::unordered_map<std::uint32_t, CUfunction> functions_;
};

}  // namespace rewarp
