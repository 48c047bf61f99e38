#include "tools/reports/waits.h"

#include <fmt/format.h>

#include "format/model/collectives.h"
#include "format/model/names.h"
#include "format/model/work_traits.h"

namespace rewarp {

bool isDrawn(const Program& program, VertexId id) {
  const Vertex& vertex = program.vertex(id);
  return program.isChoice(id) || vertex.work.isFree() || vertex.work.isCallback();
}

std::string captionOf(const Program& program, VertexId id) {
  const Vertex& vertex = program.vertex(id);
  const Work::Reader work = vertex.work;
  if (work.isLaunch()) return briefName(program.kernelName(id));
  if (isCollective(work) && work.getCollectives().getCalls().size() > 0) {
    const auto calls = work.getCollectives().getCalls();
    return describeCollective(calls[0]) + (calls.size() > 1 ? fmt::format(" and {} more", calls.size() - 1) : "");
  }
  if (vertex.isHostWrite() || vertex.op->get().isHostRead()) return vertex.isHostWrite() ? "host write" : "host read";
  if (vertex.node == kNoNode) return program.trace().callName(vertex.op->get().getCall());
  return traitsOf(work).nodeName;
}

std::vector<Edge> waitsBetweenWork(const Program& program) {
  // Vertex 0 is a call, so it stands for none.
  const auto nearest = [&](auto order) {
    std::vector<VertexId> found(program.size());
    std::unordered_map<std::uint32_t, VertexId> ofStream;
    for (const VertexId id : order) {
      if (program.vertex(id).point == Point::Submit) continue;
      VertexId& seen = ofStream[program.vertex(id).op->get().getStream()];
      if (isDrawn(program, id)) seen = id;
      found[id] = seen;
    }
    return found;
  };
  const auto all = std::views::iota(VertexId{0}, static_cast<VertexId>(program.size()));
  const std::vector<VertexId> last = nearest(all);
  const std::vector<VertexId> next = nearest(all | std::views::reverse);

  std::vector<Edge> waits;
  for (const Edge& edge : program.graph().edges()) {
    const Vertex& source = program.vertex(edge.from);
    const bool toHost = edge.kind == EdgeKind::Sync || edge.kind == EdgeKind::CustomarySync;
    const bool joinsNodes = edge.kind == EdgeKind::Graph && isDrawn(program, edge.from) && isDrawn(program, edge.to);
    if (!toHost && !joinsNodes && edge.kind != EdgeKind::Event && edge.kind != EdgeKind::DefaultStream &&
        edge.kind != EdgeKind::Reuse)
      continue;
    // A graph launch's end is numbered before its nodes.
    const bool endsGraph = source.point == Point::Complete && source.node == kNoNode;
    const Edge moved{last[endsGraph ? program.verticesOf(source.op->id).back() : edge.from],
                     toHost ? edge.to : next[edge.to], edge.kind};
    if (moved.from != 0 && moved.to != 0 && moved.from != moved.to) waits.push_back(moved);
  }
  return waits;
}

}  // namespace rewarp
