#pragma once

#include "replayer/core/program.h"

namespace rewarp {

// Tells from its PTX whether a kernel can speak to the host while it runs: by a volatile store, or by a store, atomic
// or fence with the scope of the system. A kernel without PTX may.
class SystemScope {
 public:
  explicit SystemScope(const Program& program) : program_(program) {}

  bool isUsedBy(VertexId launch);

 private:
  const Program& program_;
  std::unordered_map<std::uint32_t, bool> byFunction_;
  std::unordered_map<std::uint32_t, std::string> ptx_;  // by module
};

}  // namespace rewarp
