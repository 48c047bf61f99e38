#pragma once

#include "replayer/analysis/call_paths.h"
#include "replayer/analysis/operation_races.h"

namespace rewarp {

// The edge that would order a race between operations, and the lines where the program would make it.
struct MissingWait {
  enum class Kind : std::uint8_t {
    Stream,     // one stream waits for an event of another
    Host,       // the host waits
    GraphEdge,  // between two nodes of one graph
  };

  Kind kind{};
  VertexId from = 0;
  VertexId to = 0;
  // Each is empty if it is not known. The wait stands before `waitAt`. But no line is known of a host write, so there
  // it stands behind the call that precedes the write. For a graph, `waitAt` is where that is instantiated.
  SourceLine recordAt{};
  SourceLine waitAt{};
};

// The two sides, with the one first that should come first. The program most likely meant the order in which it made
// the calls. Within a graph, which has no such order, memory is allocated first and freed last.
std::array<VertexId, 2> intendedOrderOf(const Program& program, const OperationRace& race);

// False for two pieces of one stream's work, such as the copies of a batch.
bool isCuredByWait(const Program& program, VertexId from, VertexId to);

// For two sides in that order.
MissingWait missingWaitOf(const Program& program, CallPaths& paths, VertexId from, VertexId to);

bool freesMemory(const Vertex& vertex);

// Of a host write by which `work` is overtaken: the last call that is known to precede the write.
VertexId callBeforeWrite(const Program& program, VertexId work, VertexId write);

}  // namespace rewarp
