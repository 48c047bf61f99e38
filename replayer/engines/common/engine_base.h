#pragma once

#include "replayer/core/engine.h"
#include "replayer/core/run_context.h"
#include "replayer/engines/common/shared_change.h"

namespace rewarp {

// All that replay does in the same way on every engine. An engine adds its memory, its objects and its kinds of work.
//
// Much of a trace is not work for a device, but what the recorder saw of the host: the memory at a snapshot, the host's
// writes, the bytes of each download, and changes to memory that host and kernels share. This class puts those bytes
// back or checks them, by reading and writing the engine's memory. It also owns the Translation, because checking a
// download is how pointers that moved are learnt.
class EngineBase : public Engine, public MemoryView {
 public:
  // An Error that comes out of this names the operation.
  void start(VertexId id) final;
  std::uint64_t learntPointers() const final { return translation_.learnt(); }
  MemoryView* memory() final { return this; }
  void fill(const RangeSet& bytes, std::uint8_t value) override;
  std::vector<std::uint64_t> hash(std::span<const Range> ranges) override;
  std::vector<FloatScan> scanFloats(std::span<const Floats> all, std::optional<StandIn> standIn) override;

 protected:
  using Source = std::function<void(const ByteSink&)>;

  EngineBase(const RunContext& context, Translation::Judge areOnePointer);

  // Sorts the vertex out into the calls below. An engine may wrap it.
  virtual void perform(VertexId id);

  // Memory. As in MemoryView, addresses and pointers are the recorded ones.
  using MemoryView::write;
  virtual void write(schema::Place::Reader place, schema::Extent::Reader extent, const Source& source) = 0;
  // Makes a variable of a snapshot known to the translation. False if this engine's code has none of that name and
  // size: another GPU may run other code, and PTX may lack a variable that the machine code has.
  virtual bool locateVariable(schema::Global::Reader variable) = 0;
  // Calls `change.adoptInto` on the engine's bytes, and returns its answer. A change that is made early may find them
  // not yet allocated, and then returns true.
  virtual bool adopt(const SharedChange& change) = 0;
  virtual void afterLearningPointers() {}
  virtual void beforeDownload(const RecordedOp& /*download*/, schema::Place::Reader /*place*/,
                              schema::Extent::Reader /*extent*/) {}

  // What a call does besides work and the above: modules, variables, mappings, arrays and the like.
  virtual void apply(Operation::Reader op) = 0;
  virtual void startLaunch(VertexId id) = 0;
  // Any other work, but for shared changes and copies into pageable memory.
  virtual void startWork(VertexId id) = 0;
  virtual bool isAnyWorkRunning() const = 0;

  // The operation's bytes, as they were recorded.
  virtual Source payloadOf(const RecordedOp& op) const;
  // For work that has ended; see HostSignals.
  void noteDuration(VertexId id, Duration took) { signals_.noteDuration(id, took); }

  const Program& program_;
  ObservationLog& observations_;
  Translation translation_;

 private:
  void performCall(VertexId id);
  void performWork(VertexId id);
  void restoreSnapshot(Operation::Reader op);
  void checkDownload(const RecordedOp& download, schema::Place::Reader place, schema::Extent::Reader extent);
  bool makeSharedChange(VertexId id);

  Outputs& outputs_;
  HostSignals& signals_;
};

}  // namespace rewarp
