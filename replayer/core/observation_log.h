#pragma once

#include "replayer/core/observation.h"
#include "replayer/core/program.h"

namespace rewarp {

struct WatchList {
  Watch all;
  std::map<WorkKey, Watch> instead{};

  bool any() const { return all.any() || !instead.empty(); }
};

using Observations = std::map<WorkKey, Observation>;

// What one run watches, and what it has seen.
class ObservationLog {
 public:
  ObservationLog(const Program& program, const WatchList& list) : program_(program), list_(list) {}

  bool watchesAny() const { return list_.any(); }
  bool slowsKernels() const {
    return list_.all.slows() ||
           std::ranges::any_of(list_.instead, [](const auto& entry) { return entry.second.slows(); });
  }
  const WatchList& list() const { return list_; }
  const Watch& watchOf(VertexId id) const;
  Observation& of(VertexId id) { return seen[program_.keyOf(id)]; }
  // Before it is made. The recorder stores whole blocks, but only the bytes that change were surely written.
  void noteHostWrite(VertexId id, const std::function<Bytes(Range)>& read);
  // For work that has ended: moves its footprint from `seen` to `footprints`.
  void settle(VertexId id);
  void settleAll();
  void forgetAll() {
    seen.clear();
    footprints = {};
  }

  Observations seen;
  Footprints footprints;

 private:
  Observations::iterator settle(Observations::iterator entry);

  const Program& program_;
  const WatchList& list_;
};

// Adds the bytes that differ, and the few that lie between the changed bytes of neighbouring numbers.
void addChanges(RangeSet& changes, std::uint64_t address, ByteView before, ByteView after);

}  // namespace rewarp
