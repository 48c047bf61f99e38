// griddepcontrol. It matters only where a schedule starts a dependent launch early, or the launch is watched.
#include "replayer/simulator/checks/race_detector.h"
#include "replayer/simulator/instructions/families.h"

namespace rewarp::cpu {
namespace {

void letDependentsStart(Warp& warp, const Instruction& instruction, Mask lanes) {
  warp.block.triggered = true;
  if (warp.grid.holdsAtTrigger(warp.block)) warp.retry(instruction, lanes);
}

void awaitPrimary(Warp& warp, const Instruction& instruction, Mask lanes) {
  if (warp.grid.primary != nullptr) return warp.retry(instruction, lanes);
  if (GridWait* seen = warp.grid.gridWait)
    *seen = std::max(*seen, warp.block.triggered ? GridWait::AFTER_TRIGGER : GridWait::BEFORE_TRIGGER);
  if (isWatched(warp)) raceDetectorOf(warp).causality.awaitPrimary(warp, lanes);
}

}  // namespace

void addDependentLaunchInstructions(InstructionTable& table) {
  table.add("griddepcontrol", [](Decoder& decoder) {
    if (decoder.isWatched()) decoder.emit(decoder.take("wait") ? awaitPrimary : letDependentsStart, {});
    decodeIgnored(decoder);
  });
}

}  // namespace rewarp::cpu
