#include "replayer/diff/recording.h"

#include "format/model/thresholds.h"
#include "replayer/engines/common/touches.h"

namespace rewarp::diff {

Recording::Recording(std::string name, const Program& program, const ReplayOptions& options, MakeExecutor makeExecutor)
    : name_(std::move(name)),
      program_(program),
      options_(options),
      makeExecutor_(std::move(makeExecutor)),
      variation_(program, *this, options_),
      order_(verticesInRecordedOrder(program)),
      positions_(program.size(), order_.size()),
      downloads_(downloadsByCopy(program)) {
  for (std::size_t i = 0; i < order_.size(); ++i) positions_[order_[i]] = i;
  listMemory();
}

void Recording::listMemory() {
  const auto addVariable = [&](schema::Global::Reader variable) {
    memory_.add(rangeOfBlock(variable));
    variables_[variable.getModule()].add(rangeOfBlock(variable));
  };
  for (const Vertex& vertex : program_.graph().vertices()) {
    const Operation::Reader op = vertex.op->get();
    if (vertex.work.isAllocate()) memory_.add(allocations_.emplace_back(rangeOfBlock(vertex.work.getAllocate())));
    if (op.isMap()) memory_.add(allocations_.emplace_back(rangeOfBlock(op.getMap())));
    if (op.isGlobal()) addVariable(op.getGlobal());
    if (op.isMemory()) {
      for (const auto variable : op.getMemory().getGlobals()) addVariable(variable);
    }
    if (op.isTextureCreate()) {
      textures_.insert(op.getTextureCreate().getHandle());
      textureMemory_.add(rangeOfBlock(op.getTextureCreate()));
    }
    hasArrays_ |= op.isArrayCreate();
  }
}

std::vector<Outcome> Recording::runAll(const std::vector<RunRequest>& requests) {
  if (takesTurns_) rival_->executor_.reset();
  if (!executor_) executor_ = makeExecutor_();
  std::vector<Outcome> outcomes = executor_->runAll(requests);
  const auto isRefused = [](const Outcome& outcome) {
    return outcome.error && outcome.error->status == Status::CannotRun;
  };
  const bool mayLackRoom = options_.capabilities().usesGpu && rival_ != nullptr && rival_->executor_;
  if (mayLackRoom && std::ranges::any_of(outcomes, isRefused)) {
    takesTurns_ = rival_->takesTurns_ = true;
    return runAll(requests);
  }
  runs_ += requests.size();
  for (Outcome& outcome : outcomes) {
    if (outcome.error) outcome.error->message = program_.trace().file().path() + ": " + outcome.error->message;
  }
  return outcomes;
}

void Recording::watch() {
  RunRequest request{.schedule = {}, .watch = {{Watch::Grain::Coarse}}};
  if (const auto standIn = program_.find({program_.peerData().firstStandIn()}))
    request.stopsBefore = program_.keyOf(*standIn);
  first_ = run(request);
  for (const auto& [work, span] : first_.spans) {
    if (span.waited) first_.footprints.markWaited(work);
    const VertexId id = program_.find(work).value_or(0);
    if (span.end == UINT64_MAX && (!failing_ || positionOf(id) < positionOf(*failing_))) failing_ = id;
  }
  variation_.noteRecordedOrder(first_);
  variation_.useFootprints(first_.footprints);
}

bool Recording::finishes(VertexId step) const {
  const Span* span = findSpan(first_.spans, program_.keyOf(step));
  return span != nullptr && span->end != UINT64_MAX;
}

bool Recording::waits(VertexId id) const {
  const Span* span = findSpan(first_.spans, program_.keyOf(id));
  return span != nullptr && span->waited;
}

Footprint Recording::footprintOf(VertexId id) const {
  const Vertex& vertex = program_.vertex(id);
  if (!vertex.work.isLaunch()) return rewarp::footprintOf(program_, id);
  const Footprint* seen = finishes(id) ? first_.footprints.find(program_.keyOf(id)) : nullptr;
  return seen == nullptr ? Footprint() : *seen;
}

RangeSet Recording::writtenBy(VertexId id) const {
  const Footprint footprint = footprintOf(id);
  RangeSet bytes = footprint[Touch::WRITE];
  bytes.add(footprint[Touch::ATOMIC_WRITE]);
  return bytes;
}

RangeSet Recording::readBy(VertexId id) const {
  const Footprint footprint = footprintOf(id);
  RangeSet bytes;
  for (const Touch touch : {Touch::READ, Touch::ATOMIC_READ, Touch::ATOMIC_WRITE, Touch::GUESSED_READ})
    bytes.add(footprint[touch]);
  if (const Work::Reader work = program_.vertex(id).work; work.isLaunch()) {
    const auto module = program_.graph().objects().function(work.getLaunch().getFunction()).getModule();
    if (variables_.contains(module)) bytes.add(variables_.at(module));
    bytes.add(textureMemory_);
  }
  return bytes;
}

RangeSet Recording::named(const RangeSet& bytes) const { return bytes.commonWith(memory_); }

bool Recording::mayBeAddress(std::uint64_t word) const {
  constexpr std::uint64_t kNear = thresholds::kNearMemory;
  if (isNamed(word)) return true;
  return word > 2 * kNear && word < UINT64_MAX - kNear && memory_.meets({word - kNear, word + kNear});
}

const RecordedOp* Recording::downloadOf(VertexId copy) const {
  return downloads_.contains(copy) ? downloads_.at(copy) : nullptr;
}

std::vector<std::optional<InspectionResult>> Recording::inspect(std::vector<Inspection> inspections) {
  std::vector<std::optional<InspectionResult>> results(inspections.size());
  if (inspections.empty()) return results;
  std::size_t last = 0;
  for (const Inspection& inspection : inspections)
    last = std::max(last, positionOf(program_.find(inspection.work).value()));
  RunRequest request{.schedule = {}, .inspections = std::move(inspections)};
  for (std::size_t next = last + 1; next < order_.size() && !request.stopsBefore; ++next) {
    if (program_.isChoice(order_[next])) request.stopsBefore = program_.keyOf(order_[next]);
  }
  // Measuring how the outputs differ from the recording is of no use here.
  for (const UnequalOutput& output : first_.unequal) request.drifting.insert(output.id);
  for (InspectionResult& result : run(request).inspected) results.at(result.inspection) = std::move(result);
  return results;
}

}  // namespace rewarp::diff
