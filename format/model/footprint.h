#pragma once

#include <array>
#include <deque>
#include <unordered_map>

#include "format/base/range_set.h"
#include "format/container/trace_reader.h"

namespace rewarp {

// An operation, or one node of a graph launch. Unlike a vertex, it means the same in every order of the host's calls.
struct WorkKey {
  OpId operation = 0;
  std::int32_t node = kNoNode;

  auto operator<=>(const WorkKey&) const = default;
};

using Touch = schema::Footprint::Touch;
using GridWait = schema::Footprint::GridWait;

// The bytes that one piece of work touched.
struct Footprint {
  static constexpr std::size_t kTouches = 11;

  RangeSet& operator[](Touch touch) { return touched.at(static_cast<std::size_t>(touch)); }
  const RangeSet& operator[](Touch touch) const { return touched.at(static_cast<std::size_t>(touch)); }
  bool operator==(const Footprint&) const = default;
  bool hasFlags() const { return !(*this)[Touch::ATOMIC_READ].empty() || !(*this)[Touch::ATOMIC_WRITE].empty(); }
  std::uint64_t hashOfBytes() const;

  std::array<RangeSet, kTouches> touched;
  bool coarse = false;
  bool waited = false;
  GridWait gridWait{};
};

// A loop touches the same bytes at each turn, so equal footprints are kept once.
class Footprints {
 public:
  // Its place in `distinct`.
  std::size_t share(Footprint footprint);
  const std::deque<Footprint>& distinct() const { return distinct_; }

  void set(WorkKey work, Footprint footprint) {
    places.insert_or_assign(places.end(), work, share(std::move(footprint)));
  }
  const Footprint* find(WorkKey work) const;
  // If the work has a footprint.
  void markWaited(WorkKey work);

  std::map<WorkKey, std::size_t> places;

 private:
  std::deque<Footprint> distinct_;
  std::unordered_multimap<std::uint64_t, std::size_t> placesByHash_;
};

Footprints savedFootprints(const TraceReader& trace);
// Writes the same trace with these footprints, in place of any that it had.
void saveFootprints(const TraceReader& trace, const Footprints& footprints, std::unique_ptr<Output> output);

}  // namespace rewarp
