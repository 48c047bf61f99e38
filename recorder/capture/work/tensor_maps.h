#pragma once

#include <unordered_set>

#include "driver/arguments.h"
#include "format/model/tensor_map.h"
#include "recorder/capture/core/journal.h"

namespace rewarp {

// What the arguments ask for. Their rank must be one that the function takes, and their arrays must be there.
TensorMap tensorMapOf(const cuTensorMapEncodeTiled_args& arguments);
TensorMap tensorMapOf(const cuTensorMapEncodeIm2col_args& arguments);
TensorMap tensorMapOf(const cuTensorMapEncodeIm2colWide_args& arguments);

// Tells the trace what the driver made of a tensor map's arguments, once for all maps that differ only in their
// address.
//
// The maps themselves reach a trace as parameters and uploads. These notes only let a reader check that it understands
// them. Triton encodes its maps anew for each launch, so the usual call must cost little and write nothing.
class TensorMapNotes {
 public:
  void note(Journal& journal, const TensorMap& meant, const CUtensorMap& encoded);

 private:
  std::unordered_set<std::uint64_t> shapes_;
  bool hasMisread_ = false;
  std::uint32_t lastNote_ = 0;
};

}  // namespace rewarp
