#pragma once

#include "replayer/diff/alignment.h"

namespace rewarp::diff {

// Tells whether two kernels of one name have the same instructions. A module is unpacked only if its bytes differ from
// the other's, and then once.
class CodeComparison {
 public:
  explicit CodeComparison(const Both<const Program*>& programs);

  bool differs(Both<VertexId> launches);

 private:
  std::uint64_t hashOfKernel(int side, schema::Function::Reader function);

  Both<const Program*> programs_;
  Both<std::unordered_map<std::uint32_t, const RecordedOp*>> loads_;                 // by module
  Both<std::unordered_map<std::uint32_t, std::vector<std::uint32_t>>> functionsOf_;  // likewise
  Both<std::unordered_map<std::uint32_t, std::uint64_t>> hashes_;                    // by function
};

}  // namespace rewarp::diff
