// What a run is asked to do with memory between its pieces of work, and what it finds there.
#pragma once

#include "format/model/footprint.h"

namespace rewarp {

struct Inspection {
  enum class Kind : std::uint8_t {
    Fill,  // with `value`
    Read,
    Hash,
  };

  Kind kind{};
  WorkKey work;
  bool isAfter = false;  // the work, and not before it
  RangeSet bytes;
  std::uint8_t value = 0;
};

// There is none for a fill, nor if the run does not get there or the bytes are not all the trace's.
struct InspectionResult {
  std::size_t inspection = 0;  // its place in the request
  Bytes bytes{};               // packed
  std::uint64_t hash = 0;
};

}  // namespace rewarp
