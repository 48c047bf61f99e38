#pragma once

#include "replayer/core/run_context.h"
#include "replayer/simulator/device.h"
#include "replayer/simulator/values/value_tracker.h"

namespace rewarp {

// Tells a ValueTracker what a run does to memory outside kernels, and what its outputs are.
//
// Memory of the device is undefined when it is allocated, or handed out by a pool, and all other memory is defined.
// So is whatever another process or a second mapping can reach, since not all writes to that are seen.
class ValueChecks {
 public:
  explicit ValueChecks(const RunContext& context);

  static bool areWanted(const WatchList& list);

  // See `CpuEngine::borrowsMemory`.
  void borrowMemory() { borrowsMemory_ = true; }
  // Before the engine does what the vertex says.
  void before(VertexId id);
  // Once that has not faulted.
  void afterWork(VertexId id);
  void follow(VertexId launch, cpu::Device::LaunchPlan& plan);
  void noteWrite(schema::Place::Reader place, schema::Extent::Reader extent);
  void noteDownload(OpId download, schema::Place::Reader place, schema::Extent::Reader extent);

 private:
  void noteCall(const RecordedOp& recorded);
  void addMemory(Range range, bool isOfDevice, bool isExempt);
  void removeMemory(Range range);
  void handOutUpTo(OpId time);
  void copy(schema::Copy::Reader copy, OpId time);
  cpu::Pointee pointeeOf(VertexId launch, std::uint64_t address) const;

  const Program& program_;
  ObservationLog& observations_;
  cpu::ValueTracker tracker_;
  bool findsUnwritten_;
  bool borrowsMemory_ = false;
  bool storesAreOutputs_ = false;
  std::set<std::uint64_t> sharedAllocations_;
  std::set<std::uint32_t> exemptPhysicals_;
  std::set<std::uint32_t> hostPhysicals_;
  RangeMap<bool> deviceMemory_;
  std::size_t blocksHandedOut_ = 0;
};

}  // namespace rewarp
