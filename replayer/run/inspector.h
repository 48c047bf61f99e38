#pragma once

#include "replayer/run/inspection.h"
#include "replayer/schedule/run_observer.h"

namespace rewarp {

// Makes a run's inspections. Those of one place are made in the order of the request.
class Inspector final : public RunObserver {
 public:
  // `results` outlasts a run that faults.
  Inspector(std::span<const Inspection> inspections, std::vector<InspectionResult>& results)
      : inspections_(inspections), results_(results) {}

  void beforeRun(const RunContext& context, Engine& engine) override;
  void beforeVertex(VertexId id) override;
  void afterVertex(VertexId id) override;

 private:
  void inspectAt(VertexId id, bool isAfter);
  void inspect(std::size_t index);
  void inspectFloats(std::size_t index);
  void hashEach(std::size_t index);
  void substitute(std::size_t index);

  std::span<const Inspection> inspections_;
  std::vector<InspectionResult>& results_;
  std::unordered_map<VertexId, std::vector<std::size_t>> ofWork_;
  const Program* program_ = nullptr;
  Engine* engine_ = nullptr;
  MemoryView* memory_ = nullptr;
  std::set<VertexId> running_;
  std::optional<WorkKey> affected_;  // by a substitution
};

}  // namespace rewarp
