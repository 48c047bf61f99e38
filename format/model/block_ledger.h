#pragma once

#include <map>

#include "format/container/block_events.h"

namespace rewarp {

// Of the events of blocks so far, those that a trace needs to start here. These are the events of the live blocks, and
// of the freed ones that a graph may still point to.
class BlockLedger {
 public:
  void apply(const BlockEvent& event);
  // In order of time. `operations` has the nodes of the graphs that matter. So many more of the newest blocks that
  // lived during a capture are kept for graphs that are yet to come, and the rest is forgotten.
  std::vector<BlockEvent> state(std::span<const RecordedOp> operations, std::size_t spare);

 private:
  using Life = std::vector<BlockEvent>;

  std::map<std::pair<std::uint64_t, std::uint64_t>, Life> live_;  // by address and room
  std::vector<Life> captured_;                                    // and freed, in that order
  std::optional<BlockEvent> lastCapture_;
  std::optional<BlockEvent> lost_;
};

}  // namespace rewarp
