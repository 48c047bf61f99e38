#include "replayer/analysis/data_flow.h"

#include "format/model/region.h"
#include "replayer/engines/common/mapping_aliases.h"
#include "replayer/schedule/run_observer.h"

namespace rewarp {
namespace {

using PlaceKind = schema::Place::Kind;

constexpr std::array kReadingTouches = {Touch::READ, Touch::ATOMIC_READ, Touch::ATOMIC_WRITE, Touch::GUESSED_READ};
constexpr std::array kWritingTouches = {Touch::WRITE, Touch::ATOMIC_WRITE};

RangeSet unionOf(const Footprint* footprint, std::span<const Touch> touches) {
  RangeSet bytes;
  for (const Touch touch : touches) {
    if (footprint != nullptr) bytes.add((*footprint)[touch]);
  }
  return bytes;
}

std::optional<VertexId> markIn(const RangeMap<VertexId>& marks, const RangeSet& bytes) {
  if (marks.empty()) return std::nullopt;
  for (const Range range : bytes.ranges()) {
    if (const auto found = marks.overlapping(range); !found.empty()) return found.front().value;
  }
  return std::nullopt;
}

// The output that is checked when the vertex runs, or null.
const RecordedOp* outputAt(const Program& program, VertexId id) {
  const Vertex& vertex = program.vertex(id);
  const Operation::Reader op = vertex.op->get();
  if (vertex.work.isCopy() && vertex.work.getCopy().getTo().getKind() == PlaceKind::STAGED)
    return program.downloadOf(vertex.op->id);
  const bool isCheck = vertex.point == Point::Submit && (op.isDownload() || op.isHostRead());
  return isCheck && checkOf(op).getPlace().getKind() != PlaceKind::STAGED ? vertex.op : nullptr;
}

}  // namespace

std::vector<VertexId> verticesInRecordedOrder(const Program& program) {
  struct Lister final : RunObserver {
    void beforeVertex(VertexId id) override { order.push_back(id); }
    std::vector<VertexId> order;
  } lister;
  IdleEngine engine;
  runProgram(program, engine, *recordedOrder(), {}, {.observer = &lister});
  return std::move(lister.order);
}

// Each holds the source that the data descends from.
struct DataFlow::Marks {
  RangeMap<VertexId> bytes;
  std::optional<VertexId> unseen;      // where any launch, or a copy from an array, may read it
  std::optional<VertexId> everywhere;  // a launch with no footprint has had it
  std::optional<VertexId> first;
};

DataFlow::DataFlow(const Program& program, const Footprints& seen) : program_(program) {
  for (const Accessor& accessor : MappingAliases(program).extend(accessorsOf(program, seen, declared_), declared_))
    footprints_[accessor.work] = accessor.shared;
  for (const VertexId id : verticesInRecordedOrder(program)) {
    const Vertex& vertex = program.vertex(id);
    const Operation::Reader op = vertex.op->get();
    if (op.isGlobal()) variables_.add(Range::sized(op.getGlobal().getAddress(), op.getGlobal().getSize()));
    if (op.isTextureCreate()) {
      textures_.add(Range::sized(op.getTextureCreate().getAddress(), op.getTextureCreate().getSize()));
      hasSurfaces_ |= op.getTextureCreate().getSurface();
    }
    if (vertex.work.isLaunch()) footprints_.try_emplace(id, seen.find(program.keyOf(id)));
    const RecordedOp* output = outputAt(program, id);
    if (footprints_.contains(id) || output != nullptr || vertex.work.isCopy())
      steps_.push_back({id, footprintOf(id), output == nullptr ? 0 : output->id});
  }
}

const Footprint* DataFlow::footprintOf(VertexId work) const {
  const auto found = footprints_.find(work);
  return found == footprints_.end() ? nullptr : found->second;
}

RangeSet DataFlow::writtenBy(VertexId work) const { return unionOf(footprintOf(work), kWritingTouches); }

RangeSet DataFlow::readBy(VertexId work) const {
  RangeSet bytes = unionOf(footprintOf(work), kReadingTouches);
  bytes.add(downloadedBy(work));
  return bytes;
}

RangeSet DataFlow::downloadedBy(VertexId work) const {
  if (program_.vertex(work).work.isCollectives()) return unionOf(footprintOf(work), kReadingTouches);
  const RecordedOp* output = outputAt(program_, work);
  if (output == nullptr) return {};
  if (program_.vertex(work).work.isCopy()) return unionOf(footprintOf(work), kReadingTouches);
  RangeSet bytes;
  const auto check = checkOf(output->get());
  Region::of(check.getPlace(), check.getExtent()).forEachRun([&](Range run) { bytes.add(run); });
  return bytes;
}

std::vector<VertexId> DataFlow::launches() const {
  std::vector<VertexId> found;
  for (const Step& step : steps_) {
    if (program_.vertex(step.vertex).work.isLaunch()) found.push_back(step.vertex);
  }
  return found;
}

void DataFlow::follow(const Step& step, Marks& marks, std::map<OpId, VertexId>& outputs) const {
  const Work::Reader work = program_.vertex(step.vertex).work;
  std::optional<VertexId> source = markIn(marks.bytes, readBy(step.vertex));
  if (!source && (work.isLaunch() || (work.isCopy() && work.getCopy().getFrom().getKind() == PlaceKind::ARRAY)))
    source = marks.unseen;
  if (!source && work.isLaunch()) source = markIn(marks.bytes, textures_);
  if (work.isLaunch() && step.footprint == nullptr && !marks.everywhere) marks.everywhere = marks.first;
  if (!source) source = marks.everywhere;

  const RangeSet written = writtenBy(step.vertex);
  if (!source) {
    if (step.footprint == nullptr || step.footprint->coarse) return;
    for (const Range range : (*step.footprint)[Touch::WRITE].ranges()) marks.bytes.erase(range);
    return;
  }
  if (step.output != 0) outputs[step.output] = *source;
  for (const Range range : written.ranges()) marks.bytes.assign(range, *source);
  const bool isUnseen = work.isCopy()
                            ? work.getCopy().getTo().getKind() == PlaceKind::ARRAY || written.firstCommon(variables_)
                            : work.isLaunch() && hasSurfaces_;
  if (isUnseen && !marks.unseen) marks.unseen = source;
}

std::map<OpId, VertexId> DataFlow::outputsOf(const Sources& sources) const {
  std::map<OpId, VertexId> outputs;
  Marks marks;
  std::vector<VertexId> waiters;
  for (const Step& step : steps_) {
    if (marks.first) follow(step, marks, outputs);
    if (step.footprint != nullptr && step.footprint->waited) waiters.push_back(step.vertex);
    if (const auto source = sources.find(step.vertex); source != sources.end()) {
      for (const Range range : source->second.ranges()) marks.bytes.assign(range, step.vertex);
      marks.first = marks.first.value_or(step.vertex);
      if (program_.vertex(step.vertex).work.isLaunch() && step.footprint == nullptr) marks.everywhere = marks.first;
      if (hasSurfaces_ && !marks.unseen) marks.unseen = step.vertex;
    }
    // A launch that waited may have read what was written after it began.
    std::erase_if(waiters, [&](VertexId waiter) {
      const std::optional<VertexId> source = markIn(marks.bytes, readBy(waiter));
      const RangeSet written = source ? writtenBy(waiter) : RangeSet();
      for (const Range range : written.ranges()) marks.bytes.assign(range, source.value_or(0));
      return source.has_value();
    });
  }
  return outputs;
}

DataFlow::Fate DataFlow::fateOf(const Sources& sources) const {
  RangeMap<VertexId> marks;
  for (const Step& step : steps_) {
    const auto source = sources.find(step.vertex);
    if (source != sources.end()) {
      for (const Range range : source->second.ranges()) marks.assign(range, step.vertex);
    } else if (!marks.empty()) {
      if (markIn(marks, readBy(step.vertex))) return Fate::Read;
      // That memory is freed in the end does not make a result worthless.
      if (program_.vertex(step.vertex).work.isFree()) continue;
      const RangeSet written = writtenBy(step.vertex);
      for (const Range range : written.ranges()) marks.erase(range);
    }
  }
  return marks.empty() ? Fate::Overwritten : Fate::Kept;
}

}  // namespace rewarp
