#include "replayer/run/inspector.h"

#include "replayer/run/float_experiment.h"
#include "replayer/run/packed_memory.h"
#include "replayer/run/substitution_experiment.h"

namespace rewarp {
namespace {

std::uint64_t hashOfHashes(const std::vector<std::uint64_t>& hashes) {
  return hash64({reinterpret_cast<const std::uint8_t*>(hashes.data()), hashes.size() * sizeof(std::uint64_t)});
}

}  // namespace

void Inspector::beforeRun(const RunContext& context, Engine& engine) {
  program_ = &context.program;
  engine_ = &engine;
  memory_ = engine.memory();
  running_.clear();
  affected_.reset();
  results_.clear();
  ofWork_.clear();
  for (std::size_t i = 0; i < inspections_.size() && memory_ != nullptr; ++i) {
    if (const auto id = context.program.find(inspections_[i].work)) ofWork_[*id].push_back(i);
  }
}

void Inspector::beforeVertex(VertexId id) {
  inspectAt(id, false);
  if (program_->isChoice(id) && traitsOf(program_->vertex(id).work).executes()) running_.insert(id);
}

void Inspector::afterVertex(VertexId id) {
  running_.erase(id);
  inspectAt(id, true);
}

void Inspector::inspectAt(VertexId id, bool isAfter) {
  const auto found = ofWork_.find(id);
  if (found == ofWork_.end()) return;
  for (const std::size_t index : found->second) {
    if (inspections_[index].isAfter == isAfter) inspect(index);
  }
}

void Inspector::inspect(std::size_t index) {
  const Inspection& inspection = inspections_[index];
  if (!holdsAll(*memory_, inspection.bytes)) return;
  switch (inspection.kind) {
    case Inspection::Kind::Fill:
      return memory_->fill(inspection.bytes, inspection.value);
    case Inspection::Kind::Read:
      return savePacked(*memory_, inspection.bytes, results_.emplace_back(InspectionResult{index}).bytes);
    case Inspection::Kind::Hash:
      return results_.push_back({.inspection = index, .hash = hashOfHashes(memory_->hash(inspection.bytes.ranges()))});
    case Inspection::Kind::HashEach:
      return hashEach(index);
    case Inspection::Kind::Substitute:
      return substitute(index);
    default:
      return inspectFloats(index);
  }
}

void Inspector::hashEach(std::size_t index) {
  std::vector<Range> ranges = inspections_[index].ranges;
  for (Range& range : ranges) {
    if (!memory_->holds(range)) range = {};
  }
  results_.push_back({.inspection = index, .hashes = memory_->hash(ranges)});
}

void Inspector::substitute(std::size_t index) {
  const Inspection& inspection = inspections_[index];
  const auto isHeld = [&](const Substitution::Overwrite& one) {
    return memory_->holds(Range::sized(one.address, one.bytes.size()));
  };
  if (!running_.empty() || affected_.value_or(inspection.work) != inspection.work ||
      !std::ranges::all_of(inspection.substitution.memory, isHeld))
    return;
  SubstitutionExperiment experiment(*program_, *engine_, program_->find(inspection.work).value(), inspection);
  InspectionResult& result = results_.emplace_back(InspectionResult{index});
  experiment.run(result);
  if (result.effect == Effect::Changes) affected_ = inspection.work;
}

void Inspector::inspectFloats(std::size_t index) {
  const Inspection& inspection = inspections_[index];
  if (!std::ranges::all_of(inspection.floats, [&](const Floats& floats) { return holdsAll(*memory_, floats.bytes); }))
    return;
  if (inspection.kind == Inspection::Kind::Scan) {
    results_.push_back({.inspection = index, .scans = memory_->scanFloats(inspection.floats, std::nullopt)});
  } else if (inspection.kind == Inspection::Kind::Replace) {
    memory_->scanFloats(inspection.floats, StandIn::Half);
  } else if (running_.empty()) {
    InspectionResult result{index};
    FloatExperiment experiment(*program_, *engine_, program_->find(inspection.work).value(), inspection);
    if (inspection.kind == Inspection::Kind::Attribute) {
      experiment.attribute(result);
    } else {
      experiment.flatten(result);
    }
    results_.push_back(std::move(result));
  }
}

}  // namespace rewarp
