#include "replayer/analysis/missing_wait.h"

#include <algorithm>

namespace rewarp {
namespace {

bool isDoneByHost(const Vertex& vertex) { return vertex.point == Point::Submit || vertex.isHostWrite(); }

SourceLine lineInPath(const CallPaths::Path& path, std::size_t depth) {
  return depth < path.size() ? path[depth].at : SourceLine();
}

SourceLine instantiationOf(const Program& program, CallPaths& paths, VertexId node) {
  const std::uint32_t graph = program.vertex(node).op->get().getWork().getGraphLaunch();
  for (VertexId id = node; id-- > 0;) {
    const Operation::Reader op = program.vertex(id).op->get();
    if (op.isGraphCreate() && op.getGraphCreate().getId() == graph) return lineInPath(paths.of(id), 0);
  }
  return {};
}

}  // namespace

bool freesMemory(const Vertex& vertex) { return vertex.work.isFree() || vertex.op->get().isUnmap(); }

std::array<VertexId, 2> intendedOrderOf(const Program& program, const OperationRace& race) {
  std::array sides = {program.find(race.first).value_or(0), program.find(race.second).value_or(0)};
  if (race.early) return sides;
  std::ranges::sort(sides);
  const Vertex& a = program.vertex(sides[0]);
  const Vertex& b = program.vertex(sides[1]);
  const bool isReversedInGraph = a.op == b.op && a.work.isFree() != b.work.isAllocate();
  if (isReversedInGraph || (a.work.isSharedChange() && !isDoneByHost(b))) std::swap(sides[0], sides[1]);
  return sides;
}

VertexId callBeforeWrite(const Program& program, VertexId work, VertexId write) {
  const OpId since = std::max(program.vertex(write).op->get().getSince(), program.vertex(work).op->id);
  return program.graph().find(since, kNoNode, Point::Submit).value_or(work);
}

bool isCuredByWait(const Program& program, VertexId from, VertexId to) {
  const Vertex& a = program.vertex(from);
  const Vertex& b = program.vertex(to);
  if (a.op == b.op) return a.node != b.node;
  return isDoneByHost(b) || a.op->get().getStream() != b.op->get().getStream();
}

MissingWait missingWaitOf(const Program& program, CallPaths& paths, VertexId from, VertexId to) {
  using Kind = MissingWait::Kind;
  if (program.vertex(from).op == program.vertex(to).op && program.vertex(from).node != kNoNode)
    return {Kind::GraphEdge, from, to, {}, instantiationOf(program, paths, from)};
  const auto [inFrom, inTo] = paths.responsibleFrames(from, to);
  const VertexId waiter = program.vertex(to).isHostWrite() ? callBeforeWrite(program, from, to) : to;
  MissingWait wait{isDoneByHost(program.vertex(to)) ? Kind::Host : Kind::Stream, from, to,
                   lineInPath(paths.of(from), inFrom), lineInPath(paths.of(waiter), inTo)};
  if (wait.recordAt == wait.waitAt || waiter != to) return wait;
  // A function's last call may leave no frame. The line of its caller then spans both sides, and is no place for a fix.
  if (passesThrough(paths.of(from), wait.waitAt)) wait.waitAt = {};
  if (passesThrough(paths.of(to), wait.recordAt)) wait.recordAt = {};
  return wait;
}

}  // namespace rewarp
