#include "replayer/gpu/replay.h"

#include <fmt/core.h>

#include "replayer/analysis/findings.h"
#include "replayer/gpu/gpu_engine.h"

namespace rewarp {

Report replayOnGpu(const Card& card, const Program& program, Scheduler& scheduler, const Patience& patience,
                   const std::function<void(OpId)>& onProgress) {
  std::uint64_t learntPointers = 0;
  bool usable = true;
  const auto runOnce = [&](Scheduler& order, Outputs& outputs) {
    GpuEngine engine(card, program, outputs);
    Run run = runProgram(program, engine, order, patience, onProgress);
    onProgress(0);
    learntPointers = engine.learntPointers();
    usable = run.end == Run::End::Finished;
    if (usable) engine.releaseAll();
    return run;
  };

  Outputs outputs(program.trace());
  const Run run = runOnce(scheduler, outputs);
  const Rounding rounding = explainRounding(program, run, outputs, card.architecture(), [&] {
    Outputs again(program.trace());
    if (usable) runOnce(*scriptedScheduler(program, run.decisions), again);
    return again.checked();
  });

  Report report = reportRun(program, run, outputs, rounding);
  report.schedule.engine = "gpu";
  if (learntPointers > 0) {
    report.notes.push_back(
        fmt::format("{} downloaded pointers to device code or heap moved, and count as equal", learntPointers));
  }
  const auto recordedOn = program.trace().header().getDevices();
  if (report.differing > 0 && recordedOn.size() > 0 && recordedOn[0].getName() != card.description().getName()) {
    report.notes.push_back(fmt::format("the trace was recorded on another kind of GPU ({}), which may round otherwise",
                                       text(recordedOn[0].getName())));
  }
  return report;
}

}  // namespace rewarp
