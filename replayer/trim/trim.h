// Cuts a trace down to a range, one operation or a finding. A trimmed trace is a snapshot and a range: the trace is
// replayed up to the cut, the engine's memory is saved there, and the operations that made each live object stand in
// for all that came before.
//
// Which memory a kernel needs cannot be read from the trace, since pointers may lie anywhere. So trimming guesses, by
// following every word that looks like a pointer, and checks the guess by replaying the new trace. Those checks run in
// worker processes: this one's engine still holds the trace's addresses, and a check may well hang or fault.
#pragma once

#include "replayer/run/replay_session.h"
#include "replayer/trim/excerpt.h"

namespace rewarp {

struct TrimJob {
  const TraceReader& trace;
  std::string output;
  ReplayOptions replayOptions;
  std::function<void(OpId)> onProgress;
  std::function<void(std::string)> onStage;  // is told each as it begins, such as "writing the new trace"
};

// With all memory.
void trimToRange(const TrimJob& job, const Cut& asked);
// With the memory that it touches; or, if that cannot be seen, all that it can reach.
void trimToOperation(const TrimJob& job, OpId operation);

struct TrimmedFinding {
  Finding finding;
  Schedule schedule;  // for the new trace
};
// To the first hang or fault that the schedule shows, or else to its first finding. It tries ever more memory, and then
// more operations, until the new trace shows the same. Throws Status::CannotRun if none does.
TrimmedFinding trimToFinding(const TrimJob& job, const Schedule& schedule);

}  // namespace rewarp
