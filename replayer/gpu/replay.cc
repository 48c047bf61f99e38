#include "replayer/gpu/replay.h"

#include <fmt/core.h>

#include "replayer/analysis/findings.h"
#include "replayer/gpu/gpu_engine.h"

namespace rewarp {

Report replayOnGpu(const Card& card, const Program& program, const MakeScheduler& makeScheduler,
                   const Patience& patience, const std::function<void(OpId)>& onProgress) {
  std::uint64_t learntPointers = 0;
  bool usable = true;
  HostSignals signals(program);
  const auto runOnce = [&](const MakeScheduler& makeOrder, Outputs& outputs) {
    for (std::optional<Run> run;; outputs.clear()) {
      GpuEngine engine(card, program, outputs, signals);
      try {
        run = runProgram(program, engine, *makeOrder(), patience, onProgress);
      } catch (const GpuEngine::StartOver&) {
        run.reset();
      }
      onProgress(0);
      learntPointers = engine.learntPointers();
      usable = !run || run->end == Run::End::Finished;
      if (usable) engine.releaseAll();
      if (run) return std::move(*run);
    }
  };

  Outputs outputs(program.trace());
  const Run run = runOnce(makeScheduler, outputs);
  const Rounding rounding = explainRounding(program, run, outputs, card.architecture(), [&] {
    Outputs again(program.trace());
    if (usable) runOnce([&] { return scriptedScheduler(program, run.decisions); }, again);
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
