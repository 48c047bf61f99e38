#pragma once

#include "replayer/engines/common/engine_base.h"
#include "replayer/engines/common/ptx_code.h"
#include "replayer/simulator/device.h"

namespace rewarp {

class ValueChecks;

// One run of a program on the software GPU.
class CpuEngine final : public EngineBase {
 public:
  CpuEngine(const RunContext& context, const PtxCode& code, cpu::Device::Options options);
  ~CpuEngine() override;

  // For one that runs single launches on another engine's memory. All of that counts as defined, and what a launch
  // stores there as its output.
  void borrowsMemory();

  State poll(VertexId id) override;
  bool isExact() const override { return true; }
  Duration now() const override { return device_.now(); }
  bool pass(Duration waited) override;
  std::optional<ThreadSite> whereIs(VertexId id) const override;
  bool isStuck() const override { return stuck_; }
  std::uint64_t quietSteps() const override { return device_.quietInstructions(); }
  Stall explainHang() override;

  bool holds(Range range) const override { return device_.isAllocated(actualRange(range)); }
  void save(Range range, std::span<std::uint8_t> into) override;
  void restore(Range range, std::span<std::uint8_t> from) override;
  Bytes read(Range range) override;
  void read(schema::Place::Reader place, schema::Extent::Reader extent, const ByteSink& sink) override;
  Range findVariable(std::uint32_t module, const std::string& name) override;

  // For a debugger.
  cpu::Device& device() { return device_; }
  const PtxCode& code() const { return code_; }

 private:
  void perform(VertexId id) override;
  void write(Range range, const Source& source) override;
  void write(schema::Place::Reader place, schema::Extent::Reader extent, const Source& source) override;
  bool locateVariable(schema::Global::Reader variable) override;
  bool adopt(const SharedChange& change) override;
  void afterLearningPointers() override { device_.numberFunctions(translation_.smallPointers()); }
  void beforeDownload(const RecordedOp& download, schema::Place::Reader place, schema::Extent::Reader extent) override;
  void apply(Operation::Reader op) override;
  void startLaunch(VertexId id) override;
  void startWork(VertexId id) override;
  bool isAnyWorkRunning() const override { return device_.anyRunning(); }

  bool areOnePointer(std::uint64_t then, std::uint64_t now) const;
  void noteWrites(VertexId id);
  Source translated(Source source) const;
  Range actualRange(Range recorded) const;
  Bytes readUntranslated(Range range);
  [[noreturn]] void rethrow(const cpu::Fault& fault);

  const PtxCode& code_;
  std::unique_ptr<ValueChecks> values_;  // null unless values are checked. The device's launches refer to it
  cpu::Device device_;
  std::unordered_multimap<std::uint32_t, schema::Global::Reader> globals_;  // by module
  std::unordered_map<VertexId, Duration> launchedAt_;
  std::optional<ThreadSite> faulted_;
  bool stuck_ = false;
  bool tracesWrites_;
};

}  // namespace rewarp
