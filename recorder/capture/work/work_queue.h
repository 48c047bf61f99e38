#pragma once

#include "recorder/capture/core/chaos.h"
#include "recorder/capture/core/device_order.h"
#include "recorder/capture/core/turns.h"
#include "recorder/capture/snapshots/progress_marks.h"
#include "recorder/capture/snapshots/snapshots.h"

namespace rewarp {

// The way of a piece of work from a handler into the trace, past all who must hear of it.
//
// A handler first takes its turn on the stream. Work that touches memory is then described at entry, in `call.work`,
// since host memory must be looked at before the device can change it. It is committed only if the call succeeds. What
// the work orders is not decided here: committing an operation applies it to the recording's OperationOrder.
class WorkQueue {
 public:
  WorkQueue(Handles& handles, HostMemory& hostMemory, Snapshots& snapshots, ProgressMarks& marks, Chaos& chaos,
            DeviceOrder& deviceOrder)
      : handles_(handles),
        hostMemory_(hostMemory),
        snapshots_(snapshots),
        marks_(marks),
        chaos_(chaos),
        deviceOrder_(deviceOrder) {}

  // At entry of a call that queues work. Answers as Handles::stream does.
  std::optional<Handles::Stream> takeTurn(Call& call, CUstream handle, CUevent event = nullptr);
  void endTurn(Call& call) { turns_.end(call); }

  // At entry of a call that gives the stream work for the device. `forks` if that is a graph with parallel nodes.
  void announce(Call& call, std::uint32_t stream, bool forks = false);
  // Starts `call.work`.
  static Work::Builder begin(Call& call, std::uint32_t stream);
  // Announces it, looks at host memory, and has it submitted if the call succeeds.
  void queue(Call& call);
  // The same for `call.launch`. False, with nothing done, if somebody here needs it as a message.
  bool queuePackedLaunch(Call& call);

  // At entry: as Call::refuse, but it still counts as work of the stream. A process with no work gets no trace.
  static void refuse(Call& call, std::uint32_t stream, const std::string& reason);

  // Commits `call.work`.
  OpId submit(Call& call);
  // At entry instead, so that a call which never returns is in the trace, and at its true place in the stream.
  OpId submitBlocking(Call& call, schema::Blocking blocking);
  // For work that needs no look at memory.
  template <class Fill>
  OpId submit(Call& call, std::uint32_t stream, Fill fill) {
    Draft<Operation> op;
    op.root().setStream(stream);
    fill(op.root().initWork());
    return commit(call, op);
  }

 private:
  OpId commit(Call& call, Draft<Operation>& op);

  Handles& handles_;
  HostMemory& hostMemory_;
  Snapshots& snapshots_;
  ProgressMarks& marks_;
  Chaos& chaos_;
  DeviceOrder& deviceOrder_;
  Turns turns_;
};

}  // namespace rewarp
