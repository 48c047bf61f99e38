#pragma once

#include "replayer/engine.h"
#include "replayer/gpu/code.h"
#include "replayer/gpu/transfers.h"
#include "replayer/host_signals.h"
#include "replayer/outputs.h"

namespace rewarp {

// One run of a program on a card. Recorded streams and events exist only as the graph's edges: each piece of work gets
// an idle stream, and the runner starts it when its turn has come.
class GpuEngine final : public Engine {
 public:
  GpuEngine(const Card& card, const Program& program, Outputs& outputs, HostSignals& signals);

  void start(VertexId id) override;
  State poll(VertexId id) override;

  // Makes room for another run. This is no destructor, because it would wait for ever on a kernel that hangs.
  void releaseAll();
  std::uint64_t learntPointers() const { return translation_.learnt(); }

 private:
  struct Busy {
    CUstream stream;
    std::chrono::steady_clock::time_point since;
  };

  CUstream createStream() const;
  CUstream streamFor(VertexId id);
  void apply(const RecordedOp& op);
  void startWork(VertexId id, const Vertex& vertex);
  void startCopy(VertexId id, const Vertex& vertex);
  void check(const RecordedOp& download, schema::Place::Reader place, schema::Extent::Reader extent);
  bool adoptSharedChange(VertexId id);
  bool tryStep(schema::ValueStep::Reader step);
  Transfers::Source payloadOf(const RecordedOp& op) const;

  const Card& card_;
  const Program& program_;
  Outputs& outputs_;
  HostSignals& signals_;
  CUstream hostStream_;
  Translation translation_;
  GpuMemory memory_;
  GpuArrays arrays_;
  GpuCode code_;
  Transfers transfers_;
  std::vector<CUstream> idleStreams_;
  std::unordered_map<VertexId, Busy> busyStreams_;
  std::unordered_map<VertexId, unsigned> valueStepsDone_;
};

}  // namespace rewarp
