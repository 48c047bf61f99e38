// Experiments inside one run. Two runs of a job that drifts never have the same input for any later kernel, so work is
// compared with its control right where it stands: memory is put back, and the work is done again.
#pragma once

#include "format/model/footprint.h"

namespace rewarp {

struct ControlledWork {
  WorkKey work;
  RangeSet downloaded{};  // if it only shows these bytes to the host, they are its result
};

struct Control {
  enum class Kind : std::uint8_t {
    Repeat,   // does one launch vary by itself?
    Shuffle,  // or else with the order of its threads?
    Compare,  // does the work, as the run's rules order it, give what it gives plainly?
    Refill,   // does one launch write something else if `refilled` holds other bytes?
  };

  Kind kind{};
  std::vector<ControlledWork> works;  // in the control's order; the run must start nothing else between them
  RangeSet written;                   // by any of them
  RangeSet refilled{};
};

// How far two results lie apart.
enum class Spread : std::uint8_t {
  None,
  Slight,  // as floats that were added in another order might
  Gross,
};

struct ControlResult {
  std::size_t control = 0;     // its place in the request
  Spread natural{};            // between plain executions
  Spread steered{};            // between a plain one, and one that was shuffled, refilled or followed the rules
  bool isPermutation = false;  // the same bytes were written, in other places
  RangeSet changed{};          // the first of them
  bool changesDownload = false;

  bool varies() const { return natural != Spread::None || steered != Spread::None; }
};

// Says in `result` how two results differ, each of which is the packed bytes of `ranges`.
void noteChanges(const RangeSet& ranges, ByteView first, ByteView second, ControlResult& result);

}  // namespace rewarp
