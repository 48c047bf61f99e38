#include "replayer/gpu/replay.h"

#include <fmt/core.h>

#include "replayer/analysis/findings.h"
#include "replayer/cpu/ptx_code.h"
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
      } catch (const HostSignals::StartOver&) {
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
  const auto rerun = [&](const MakeScheduler& makeOrder) {
    Outputs again(program.trace());
    if (usable) runOnce(makeOrder, again);
    return again.checked();
  };
  const auto findCauses = [&] {
    RoundingCauses causes{findFirstAtomics(program, run, card.architecture()), std::nullopt};
    if (program.trace().header().getEngine() == "cpu")
      causes.inexact = PtxCode(program.trace()).roundingCauses(program, run).inexact;
    return causes;
  };
  const Rounding rounding =
      explainRounding(program, run, outputs,
                      {findCauses, [&] { return rerun([&] { return scriptedScheduler(program, run.decisions); }); },
                       [&] { return rerun(recordedOrder); }});

  Report report = reportRun(program, run, outputs, rounding, learntPointers);
  report.schedule.engine = "gpu";
  const auto recordedOn = program.trace().header().getDevices();
  if (report.differing > 0 && recordedOn.size() > 0 && recordedOn[0].getName() != card.description().getName()) {
    report.notes.push_back(fmt::format("the trace was recorded on another kind of GPU ({}), which may round otherwise",
                                       text(recordedOn[0].getName())));
  }
  return report;
}

}  // namespace rewarp
