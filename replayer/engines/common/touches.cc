#include "replayer/engines/common/touches.h"

#include "format/model/work_traits.h"
#include "replayer/core/observation_log.h"

namespace rewarp {
namespace {

void addAccess(Footprint& footprint, const DeclaredAccess& access) {
  if (access.place == schema::Place::Kind::STAGED) return;
  const Touch plain = access.writes() ? Touch::WRITE : Touch::READ;
  const Touch atomic = access.writes() ? Touch::ATOMIC_WRITE : Touch::ATOMIC_READ;
  access.region.forEachRun([&](Range run) { footprint[access.isAtomic() ? atomic : plain].add(run); });
}

// Empty unless the copy may read its source before earlier work of its stream has ended.
Footprint readAtCall(const Vertex& vertex) {
  Footprint footprint;
  if (!vertex.work.isCopy() || vertex.work.getCopy().getSourceOrder() == schema::Copy::SourceOrder::STREAM)
    return footprint;
  forEachDeclaredAccess(vertex.work, [&](const DeclaredAccess& access) {
    if (!access.writes()) access.region.forEachRun([&](Range run) { footprint[Touch::READ].add(run); });
  });
  return footprint;
}

// A change that a sync found was made before that sync returned.
VertexId placeOfChange(const Program& program, VertexId change) {
  const RecordedOp& found = *program.vertex(change).op;
  VertexId place = program.graph().find(found.id, kNoNode, Point::Submit).value_or(change);
  for (VertexId id = place; id > 0; --id) {
    const RecordedOp& earlier = *program.vertex(id).op;
    const Operation::Reader op = earlier.get();
    if (!earlier.isOfSameCall(found)) break;
    if (!op.isReturned() && !op.isQuery() && !op.isCallbackBegin()) continue;
    for (place = id - 1; program.vertex(place).point != Point::Submit;) --place;
    break;
  }
  return place;
}

}  // namespace

Footprint footprintOf(const Program& program, VertexId id) {
  const Work::Reader work = program.vertex(id).work;
  const Operation::Reader op = program.vertex(id).op->get();
  Footprint footprint;
  forEachDeclaredAccess(work, [&](const DeclaredAccess& access) { addAccess(footprint, access); });
  if (work.isAllocate() && program.vertex(id).point == Point::Start) {
    footprint[Touch::WRITE].add(Range::sized(work.getAllocate().getAddress(), work.getAllocate().getSize()));
  } else if (work.isFree()) {
    footprint[Touch::WRITE].add(program.graph().freedAt(id));
  } else if (op.isUnmap()) {
    footprint[Touch::WRITE].add(Range::sized(op.getUnmap().getAddress(), op.getUnmap().getSize()));
  } else if (op.isHostRead() && op.getHostRead().getSeen() != schema::Download::Seen::PAGE) {
    footprint[Touch::READ].add(Range::sized(op.getHostRead().getPlace().getAddress(), 1));
  } else if (work.isSharedChange()) {
    const Bytes both = program.trace().payload(op.getPayload());
    // As an atomic, so that a kernel may poll it.
    addChanges(footprint[Touch::ATOMIC_WRITE], work.getSharedChange(), ByteView(both).first(both.size() / 2),
               ByteView(both).last(both.size() / 2));
  }
  return footprint;
}

std::vector<Accessor> accessorsOf(const Program& program, const Footprints& seen, Footprints& others) {
  const auto isEmpty = [](const Footprint& footprint) {
    return std::ranges::all_of(footprint.touched, &RangeSet::empty);
  };
  std::vector<Accessor> accessors;
  for (VertexId id = 0; id < program.size(); ++id) {
    if (program.vertex(id).work.isCopy()) {
      if (Footprint early = readAtCall(program.vertex(id)); !isEmpty(early)) {
        const VertexId call = program.graph().find(program.vertex(id).op->id, kNoNode, Point::Submit).value_or(id);
        accessors.push_back({id, call, &others.distinct()[others.share(std::move(early))]});
      }
    }
    const Footprint* footprint = nullptr;
    if (program.vertex(id).work.isLaunch() || program.vertex(id).op->get().isHostWrite()) {
      footprint = seen.find(program.keyOf(id));
    } else if (Footprint own = footprintOf(program, id); !isEmpty(own)) {
      footprint = &others.distinct()[others.share(std::move(own))];
    }
    if (footprint == nullptr || isEmpty(*footprint)) continue;
    const bool isChange = program.vertex(id).work.isSharedChange();
    accessors.push_back({id, isChange ? placeOfChange(program, id) : id, footprint});
  }
  std::ranges::stable_sort(accessors, {}, &Accessor::at);
  return accessors;
}

}  // namespace rewarp
