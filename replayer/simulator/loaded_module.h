#pragma once

#include "replayer/simulator/machine/grid.h"
#include "replayer/simulator/module.h"

namespace rewarp::cpu {

// A module on the device: its variables and their addresses.
class LoadedModule {
 public:
  // The next free addresses of the device's own.
  struct Areas {
    std::uint64_t variables = kVariableArea;
    std::uint64_t code = kCodeArea;
  };

  LoadedModule(std::shared_ptr<const Module> code, Areas& areas);

  // A variable that the PTX lacks is just memory. A managed one lies in an allocation, which has its first value too.
  void place(std::string_view name, Range range, bool managed);
  // Maps the variables that are not yet, with their first values.
  void materialize(Memory& memory);
  // Fills in the kernel, its parameters and its constants.
  void prepare(schema::Function::Reader function, ByteView parameters, Launch& launch);
  // Empty if the PTX has no such variable.
  Range findVariable(std::string_view name) const;
  void unload(Memory& memory) const;

 private:
  struct Placed {
    std::string name;
    Range range;
    Memory::Storage storage;  // once it is mapped
  };

  std::shared_ptr<const Module> code_;
  std::uint64_t codeAddress_;
  std::vector<std::uint64_t> addresses_;       // by symbol
  std::map<std::uint64_t, Placed> variables_;  // by symbol, and then those that the PTX lacks
};

}  // namespace rewarp::cpu
