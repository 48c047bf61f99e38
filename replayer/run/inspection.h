// What a run is asked to do with memory between its pieces of work, and what it finds there.
#pragma once

#include "format/model/footprint.h"
#include "replayer/core/floats.h"

namespace rewarp {

struct Inspection {
  enum class Kind : std::uint8_t {
    Fill,  // with `value`
    Read,
    Hash,
    // The rest look at `floats`.
    Scan,
    Replace,  // those of their classes, by a half
    // These two are experiments before a launch, which may write `bytes`. The first floats are the target, some of its
    // output, and the others are input.
    //
    // Which input do the target's numbers of its classes come from? The inputs stand by falling likelihood. The scans
    // are of the target: from the input as it is, and from input in which the numbers of its classes are replaced.
    Attribute,
    // Two scans of the target: from input in which those are halves, and zeros.
    Flatten,
  };

  Kind kind{};
  WorkKey work;
  bool isAfter = false;  // the work, and not before it
  RangeSet bytes;
  std::uint8_t value = 0;
  std::vector<Floats> floats{};
};

// There is none for a fill or a replacement, nor if the run does not get there or the bytes are not all the trace's.
struct InspectionResult {
  std::size_t inspection = 0;  // its place in the request
  Bytes bytes{};               // packed
  std::uint64_t hash = 0;
  std::vector<FloatScan> scans{};
  std::optional<std::size_t> cause{};  // among the inputs; none if the launch needs none of them for its numbers
};

}  // namespace rewarp
