#include "replayer/cpu/replay.h"

#include <cstdio>

#include "format/model/names.h"
#include "replayer/analysis/findings.h"
#include "replayer/cpu/cpu_engine.h"

namespace rewarp {
namespace {

// The text comes from a trace, so only its line ends and tabs may steer the terminal.
void printFromKernel(std::string_view text) {
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of("\n\t"), text.size());
    std::fputs((printable(text.substr(0, end)) + std::string(text.substr(end, 1))).c_str(), stderr);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
}

// The same order of work, with other orders of all threads.
std::vector<Decision> reshuffled(const Program& program, const Run& run, std::uint64_t seed) {
  std::vector<Decision> decisions = run.decisions;
  for (const VertexId id : run.order) {
    const Vertex& vertex = program.vertex(id);
    if (vertex.work.isLaunch())
      decisions.push_back({run.order.size(), Decision::Action::Shuffle, vertex.op->id, vertex.node, seed});
  }
  return decisions;
}

}  // namespace

Report replayOnCpu(const PtxCode& code, const Program& program, const MakeScheduler& makeScheduler,
                   std::uint64_t residentBlocks, const Patience& patience,
                   const std::function<void(OpId)>& onProgress) {
  cpu::Device::Options options{Owned<schema::Device>(recordedDevice(program.trace())), residentBlocks, false,
                               printFromKernel};
  HostSignals signals(program);
  std::uint64_t learntPointers = 0;
  const auto runOnce = [&](const MakeScheduler& makeOrder, Outputs& outputs) {
    for (;; outputs.clear()) {
      CpuEngine engine(program, code, options, outputs, signals);
      try {
        Run run = runProgram(program, engine, *makeOrder(), patience, onProgress);
        learntPointers = engine.learntPointers();
        return run;
      } catch (const HostSignals::StartOver&) {
        continue;
      }
    }
  };

  Outputs outputs(program.trace());
  const Run run = runOnce(makeScheduler, outputs);
  options.print = nullptr;
  const auto rerun = [&](const MakeScheduler& makeOrder) {
    Outputs again(program.trace());
    runOnce(makeOrder, again);
    return again.checked();
  };
  const auto findCauses = [&] {
    RoundingCauses causes = code.roundingCauses(program, run);
    if (program.trace().header().getEngine() == "cpu") causes.inexact.reset();
    return causes;
  };
  std::uint64_t repeats = 0;
  const auto otherThreads = [&] { return scriptedScheduler(program, reshuffled(program, run, repeats)); };
  const Rounding rounding = explainRounding(
      program, run, outputs,
      {findCauses, [&] { return ++repeats, rerun(otherThreads); }, [&] { return rerun(recordedOrder); }});

  Report report = reportRun(program, run, outputs, rounding, learntPointers);
  report.schedule.engine = "cpu";
  report.schedule.residentBlocks = residentBlocks;
  return report;
}

}  // namespace rewarp
