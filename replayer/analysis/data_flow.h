#pragma once

#include "replayer/core/program.h"

namespace rewarp {

// As a run in that order starts them.
std::vector<VertexId> verticesInRecordedOrder(const Program& program);

// All of them, as a run in which all work ends at once does them.
std::vector<VertexId> verticesInRecordedOrder(const Program& program);

// Follows bytes through the recorded order, by footprints: work that reads any marked byte marks all that it writes.
//
// It errs towards descent. A coarse footprint may leave some of its bytes as they were, so only an exact write takes a
// mark away. Where memory is reached unseen, through arrays, textures and constants, or by a launch with no whole
// footprint, any later launch may have read it. The host's uploads descend from nothing, since replay takes them from
// the trace.
class DataFlow {
 public:
  // The bytes that are marked once each of these pieces of work has run.
  using Sources = std::map<VertexId, RangeSet>;

  // Launches that `seen` lacks may touch anything.
  DataFlow(const Program& program, const Footprints& seen);
  DataFlow(const DataFlow&) = delete;

  // Null for a launch whose footprint is not known.
  const Footprint* footprintOf(VertexId work) const;
  RangeSet writtenBy(VertexId work) const;
  RangeSet readBy(VertexId work) const;
  // The bytes that it hands to other ranks; or to the host, if replay checks them there and then.
  RangeSet downloadedBy(VertexId work) const;
  // In the order in which they run.
  std::vector<VertexId> launches() const;

  // The outputs that descend from the sources, each with one of those.
  std::map<OpId, VertexId> outputsOf(const Sources& sources) const;

  enum class Fate : std::uint8_t { Read, Overwritten, Kept };
  // What first becomes of the bytes themselves.
  Fate fateOf(const Sources& sources) const;

 private:
  struct Step {
    VertexId vertex = 0;
    const Footprint* footprint = nullptr;
    OpId output = 0;  // that is checked here
  };
  struct Marks;

  void follow(const Step& step, Marks& marks, std::map<OpId, VertexId>& outputs) const;

  const Program& program_;
  Footprints declared_;
  std::vector<Step> steps_;
  std::unordered_map<VertexId, const Footprint*> footprints_;
  RangeSet variables_;  // which may be constants
  RangeSet textures_;   // of linear memory
  bool hasSurfaces_ = false;
};

}  // namespace rewarp
