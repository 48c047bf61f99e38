#include "replayer/analysis/polled_flags.h"

#include "format/container/blocking.h"
#include "replayer/engines/common/capabilities.h"
#include "replayer/engines/common/touches.h"

namespace rewarp {
namespace {

constexpr std::uint64_t kHostPage = 4 * kKiB;
constexpr OpId kNeverKnown = UINT64_MAX;

bool isSharedRead(Operation::Reader op) {
  return op.isHostRead() && op.getHostRead().getSeen() != schema::Download::Seen::BYTES;
}

}  // namespace

PolledFlags::PolledFlags(const Program& program, const Footprints& seen, bool showsVolatile)
    : program_(program), showsVolatile_(showsVolatile), systemScope_(program) {
  if (std::ranges::none_of(program.graph().operations(), isSharedRead, &RecordedOp::get)) return;
  knownAfter_.assign(program.size(), kNeverKnown);
  for (const Edge& edge : program.graph().edges()) predecessors_.emplace(edge.to, edge.from);

  const bool seesPolls = showsVolatile && capabilitiesOf(recordingEngineOf(program.trace())).seesEveryAccess;
  RangeMap<bool> hostMemory;                                // whether the host's reads of it are seen
  std::map<std::uint64_t, std::vector<VertexId>> unpolled;  // by the page of a flag
  for (VertexId id = 0; id < program.size(); ++id) {
    const Vertex& vertex = program.vertex(id);
    if (vertex.work.isAllocate() && onHost(vertex.work.getAllocate().getKind())) {
      const auto allocation = vertex.work.getAllocate();
      hostMemory.assign(Range::sized(allocation.getAddress(), allocation.getSize()),
                        seesPolls && allocation.getKind() == schema::Allocation::Kind::PINNED);
    } else if (isSharedRead(vertex.op->get())) {
      const auto writers = unpolled.extract(vertex.op->get().getHostRead().getPlace().getAddress() / kHostPage);
      if (!writers) continue;
      for (const VertexId writer : writers.mapped()) markKnown(writer, vertex.op->id);
    } else if (vertex.work.isValues() || (vertex.work.isLaunch() && seen.find(program.keyOf(id)) != nullptr)) {
      const RangeSet flags = vertex.work.isValues() ? flagsOf(id, footprintOf(program, id), hostMemory)
                                                    : flagsOf(id, *seen.find(program.keyOf(id)), hostMemory);
      for (const Range range : flags.ranges()) {
        if (!hostMemory.gaps(range, std::identity()).empty()) {
          markKnown(id, vertex.op->id);
          break;
        }
        for (std::uint64_t page = range.begin / kHostPage; page <= (range.end - 1) / kHostPage; ++page) {
          if (unpolled[page].empty() || unpolled[page].back() != id) unpolled[page].push_back(id);
        }
      }
    }
  }
}

RangeSet PolledFlags::flagsOf(VertexId id, const Footprint& footprint, const RangeMap<bool>& hostMemory) {
  RangeSet flags;
  for (const Touch touch : {Touch::ATOMIC_WRITE, Touch::WRITE}) {
    if (touch == Touch::WRITE && showsVolatile_) continue;
    for (const Range range : footprint[touch].ranges()) {
      for (const auto& buffer : hostMemory.overlapping(range)) flags.add(range.clippedTo(buffer.range));
    }
  }
  return flags.empty() || program_.vertex(id).work.isValues() || systemScope_.isUsedBy(id) ? flags : RangeSet();
}

// The operations come in rising order, so what is marked already has an earlier one, and so have its predecessors.
void PolledFlags::markKnown(VertexId work, OpId from) {
  for (std::vector<VertexId> open = {work}; !open.empty();) {
    const VertexId id = open.back();
    open.pop_back();
    if (knownAfter_[id] != kNeverKnown) continue;
    knownAfter_[id] = from;
    for (auto [edge, end] = predecessors_.equal_range(id); edge != end; ++edge) open.push_back(edge->second);
  }
}

bool PolledFlags::order(const OperationRace& race) {
  if (knownAfter_.empty()) return false;
  VertexId read = program_.find(race.first).value_or(0);
  VertexId writer = program_.find(race.second).value_or(0);
  Touch touch = race.secondTouch;
  if (!isSharedRead(program_.vertex(read).op->get())) {
    std::swap(read, writer);
    touch = race.firstTouch;
  }
  if (!isSharedRead(program_.vertex(read).op->get())) return false;
  const Vertex& vertex = program_.vertex(writer);
  // The host's own write does not race with its read.
  if (vertex.isHostWrite() || knownAfter_[writer] < program_.vertex(read).op->id) return true;
  return touch == Touch::ATOMIC_WRITE && (!vertex.work.isLaunch() || systemScope_.isUsedBy(writer));
}

}  // namespace rewarp
