#include "format/model/summary.h"

namespace rewarp {

void Summary::add(OpId id, Stamp stamp, Operation::Reader op) {
  ++operations;
  durationNs = std::max(durationNs, stamp.exit);
  payloadBytes += op.getPayload().getSize();
  if (op.getThread() != 0) threads.insert(op.getThread());
  downloads += op.isDownload();
  modules += op.isModuleLoad();
  lostPlaces += op.isLost();
  missedTurns += op.isMissedTurn();
  failedCalls += op.getResult() != 0 && !op.isQuery();
  if (op.isUnsupported()) {
    Unsupported& call = unsupported[op.getCall()];
    if (call.count++ == 0) call = {id, 1, text(op.getUnsupported())};
  }
  if (op.isWork() && op.getStream() != 0) streams += liveStreams_.insert(op.getStream()).second;
  if (op.isStreamDestroy()) liveStreams_.erase(op.getStreamDestroy());

  const bool whole = lostPlaces == 0;  // after a loss, definitions may be missing
  if (whole) objects_.apply(id, op);
  if (!op.isWork()) return;
  graphLaunches += op.getWork().isGraphLaunch();
  for (const Work::Reader work : whole ? objects_.expand(op.getWork()) : std::vector{op.getWork()}) {
    launches += work.isLaunch();
    copies += work.isCopy();
    if (work.isCollectives()) collectives += work.getCollectives().getCalls().size();
  }
}

}  // namespace rewarp
