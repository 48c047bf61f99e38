#pragma once

#include "replayer/analysis/operation_races.h"
#include "replayer/analysis/system_scope.h"

namespace rewarp {

// Which of the host's reads of a kernel's output need no sync, because a flag in host memory orders them.
//
// A flag is what a stream memory operation writes, or a volatile or atomic write of a kernel that uses the scope of the
// system. Reading one is no race. Once the host has read in a flag's page, it may know that the flag's writer is done,
// and all the work before that. So its later reads race with none of that work.
//
// Where the recorder cannot have seen the host poll, it is taken to have: in registered memory, and in a recording from
// a GPU. Where the engine does not show which writes are volatile, each write of such a kernel may be a flag.
class PolledFlags {
 public:
  PolledFlags(const Program& program, const Footprints& seen, bool showsVolatile);

  bool order(const OperationRace& race);

 private:
  // The bytes of host memory that the work may set as flags.
  RangeSet flagsOf(VertexId id, const Footprint& footprint, const RangeMap<bool>& hostMemory);
  void markKnown(VertexId work, OpId from);

  const Program& program_;
  bool showsVolatile_;
  SystemScope systemScope_;
  std::unordered_multimap<VertexId, VertexId> predecessors_;
  std::vector<OpId> knownAfter_;  // by vertex: the host may know it done after this operation. Empty with no such reads
};

}  // namespace rewarp
