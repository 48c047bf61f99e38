#pragma once

#include "replayer/backend.h"
#include "replayer/cpu/machine/device.h"
#include "replayer/cpu/ptx_code.h"
#include "replayer/translation.h"

namespace rewarp {

// One run of a program on the software GPU.
class CpuEngine final : public Engine {
 public:
  CpuEngine(const Backend::Bench& bench, const PtxCode& code, cpu::Device::Options options);

  void start(VertexId id) override;
  State poll(VertexId id) override;
  bool isExact() const override { return true; }
  Duration now() const override { return device_.now(); }
  bool pass(Duration waited) override;
  std::optional<cpu::ThreadSite> whereIs(VertexId id) const override;
  std::uint64_t learntPointers() const override { return translation_.learnt(); }

 private:
  void apply(VertexId id);
  Bytes read(Range range);
  void startWork(VertexId id, const Vertex& vertex);
  void startLaunch(VertexId id, Work::Reader work);
  void check(const RecordedOp& download, schema::Place::Reader place, schema::Extent::Reader extent);
  bool adoptSharedChange(VertexId id);
  cpu::Device::Source payloadOf(const RecordedOp& op) const;

  const Program& program_;
  const PtxCode& code_;
  Outputs& outputs_;
  HostSignals& signals_;
  Observer& observer_;
  cpu::Device device_;
  Translation translation_;
  std::unordered_multimap<std::uint32_t, schema::Global::Reader> globals_;  // by module
  std::unordered_map<VertexId, Duration> launchedAt_;
  std::optional<cpu::ThreadSite> faulted_;
  bool stuck_ = false;
};

}  // namespace rewarp
