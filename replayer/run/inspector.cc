#include "replayer/run/inspector.h"

namespace rewarp {

void Inspector::beforeRun(const RunContext& context, Engine& engine) {
  memory_ = engine.memory();
  results_.clear();
  ofWork_.clear();
  for (std::size_t i = 0; i < inspections_.size() && memory_ != nullptr; ++i) {
    if (const auto id = context.program.find(inspections_[i].work)) ofWork_[*id].push_back(i);
  }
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
  if (!std::ranges::all_of(inspection.bytes.ranges(), [&](Range range) { return memory_->holds(range); })) return;
  switch (inspection.kind) {
    case Inspection::Kind::Fill:
      return memory_->fill(inspection.bytes, inspection.value);
    case Inspection::Kind::Read:
      return results_.push_back({.inspection = index, .bytes = read(inspection.bytes)});
    case Inspection::Kind::Hash:
      return results_.push_back({.inspection = index, .hash = hash64(read(inspection.bytes))});
  }
}

Bytes Inspector::read(const RangeSet& bytes) {
  Bytes packed;
  for (const Range range : bytes.ranges()) {
    packed.resize(packed.size() + range.size());
    memory_->save(range, std::span(packed).last(range.size()));
  }
  return packed;
}

}  // namespace rewarp
