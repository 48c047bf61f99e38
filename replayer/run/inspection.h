// What a run is asked to do with memory between its pieces of work, and what it finds there.
#pragma once

#include "format/model/footprint.h"
#include "replayer/core/floats.h"

namespace rewarp {

// Other input for a launch.
struct Substitution {
  struct Overwrite {
    std::uint64_t address = 0;
    Bytes bytes{};
  };

  Bytes parameters{};  // none leaves them as they are
  std::vector<Overwrite> memory{};
};

struct Inspection {
  enum class Kind : std::uint8_t {
    Fill,  // with `value`
    Read,
    Hash,
    HashEach,  // of `ranges`, with 0 for one that is not the trace's
    // An experiment before a launch, which may write `bytes`: does `substitution` change what it writes? Once one does,
    // those of later launches are left out.
    Substitute,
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
  std::vector<Range> ranges{};
  Substitution substitution{};
};

// What other input does to a launch.
enum class Effect : std::uint8_t {
  None,
  Varies,   // none, beyond what the launch varies by itself
  Changes,  // its result
  Fails,    // it faults or does not end
};

// There is none for a fill or a replacement, nor if the run does not get there or the bytes are not all the trace's.
struct InspectionResult {
  std::size_t inspection = 0;  // its place in the request
  Bytes bytes{};               // packed
  std::uint64_t hash = 0;
  std::vector<FloatScan> scans{};
  std::optional<std::size_t> cause{};  // among the inputs; none if the launch needs none of them for its numbers
  std::vector<std::uint64_t> hashes{};
  Effect effect{};
  RangeSet changed{};  // the first of the bytes that it changes
};

}  // namespace rewarp
