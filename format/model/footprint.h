#pragma once

#include <array>

#include "format/model/range_set.h"
#include "format/trace_reader.h"

namespace rewarp {

// An operation, or one node of a graph launch. Unlike a vertex, it means the same in every order of the host's calls.
struct WorkKey {
  OpId operation = 0;
  std::int32_t node = kNoNode;

  auto operator<=>(const WorkKey&) const = default;
};

using Touch = schema::Footprint::Touch;

// The bytes that one piece of work touched.
struct Footprint {
  static constexpr std::size_t kTouches = 8;

  RangeSet& operator[](Touch touch) { return touched.at(static_cast<std::size_t>(touch)); }
  const RangeSet& operator[](Touch touch) const { return touched.at(static_cast<std::size_t>(touch)); }

  std::array<RangeSet, kTouches> touched;
  bool coarse = false;
  bool waited = false;
};

using Footprints = std::map<WorkKey, Footprint>;

Footprints savedFootprints(const TraceReader& trace);
// Writes the same trace with these footprints, in place of any that it had.
void saveFootprints(const TraceReader& trace, const Footprints& footprints, std::unique_ptr<Output> output);

}  // namespace rewarp
