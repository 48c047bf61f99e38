#pragma once

#include "replayer/engines/common/engine_base.h"
#include "replayer/engines/gpu/gpu_cache.h"
#include "replayer/engines/gpu/probes.h"

namespace rewarp {

// One run of a program on a real GPU.
//
// Recorded streams and events exist only as the graph's edges. Each piece of work gets an idle non-blocking stream when
// the runner starts it, and has ended when a query of that stream says so. Nothing is ever queued behind other work,
// and nothing waits for the whole device, so a kernel that hangs holds up only itself and the runner keeps control. For
// the same reason, stream memory operations are carried out by the host.
//
// What the host reads and writes goes through a stream of its own, which is synchronised after each copy. The engine
// trusts no other call of the driver to wait. Code and spare memory come from the GpuCache, which outlasts the run.
class GpuEngine final : public EngineBase {
 public:
  // Without a `pool`, kernels are neither watched nor delayed.
  GpuEngine(const GpuDevice& gpu, GpuCache& cache, const RunContext& context, ProbePool* pool);

  State poll(VertexId id) override;

  // Makes room for another run. This is no destructor, because it would wait for ever on a kernel that hangs.
  void releaseAll();
  std::optional<ThreadSite> whereIs(VertexId /*id*/) const override { return faulted_; }
  Stall explainHang() override;
  bool park(Duration limit) override;
  void unpark() override { memory_.unpark(); }

  bool holds(Range range) const override { return translation_.find(range) || memory_.isBacked(range); }
  void save(Range range, std::span<std::uint8_t> into) override { transfers_.moveAsIs(range, into, false); }
  void restore(Range range, std::span<std::uint8_t> from) override { transfers_.moveAsIs(range, from, true); }
  void fill(const RangeSet& bytes, std::uint8_t value) override { transfers_.fill(bytes, value); }
  Bytes read(Range range) override { return transfers_.read(range); }
  void read(schema::Place::Reader place, schema::Extent::Reader extent, const ByteSink& sink) override {
    transfers_.read(place, extent, sink);
  }
  std::vector<std::uint64_t> hash(std::span<const Range> ranges) override;
  std::vector<FloatScan> scanFloats(std::span<const Floats> all, std::optional<StandIn> standIn) override;
  Range findVariable(std::uint32_t module, const std::string& name) override;

 private:
  struct Busy {
    CUstream stream;
    std::chrono::steady_clock::time_point since;
    bool borrowed = false;  // from its primary
  };

  void write(Range range, const Source& source) override;
  void write(schema::Place::Reader place, schema::Extent::Reader extent, const Source& source) override;
  bool locateVariable(schema::Global::Reader variable) override;
  bool adopt(const SharedChange& change) override;
  void apply(Operation::Reader op) override;
  void startLaunch(VertexId id) override;
  void startWork(VertexId id) override;
  bool isAnyWorkRunning() const override { return !busyStreams_.empty(); }
  Source payloadOf(const RecordedOp& op) const override;

  // Whether all work has ended, or faulted, within the limit.
  bool awaitIdle(Duration limit);
  CUstream streamFor(VertexId id);
  void launch(VertexId id, CUstream stream, bool early, ByteView parameters = {});
  void startCopy(VertexId id, const Vertex& vertex);
  bool tryStep(schema::ValueStep::Reader step);

  const GpuDevice& gpu_;
  GpuCache& cache_;
  CUstream hostStream_;
  GpuMemory memory_;
  GpuArrays arrays_;
  GpuCode& code_;
  Transfers transfers_;
  std::optional<Probes> probes_;
  std::vector<CUstream> idleStreams_;
  std::unordered_map<VertexId, Busy> busyStreams_;
  std::unordered_map<VertexId, unsigned> valueStepsDone_;
  std::optional<ThreadSite> faulted_;
};

}  // namespace rewarp
