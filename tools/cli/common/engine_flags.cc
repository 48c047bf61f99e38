#include "tools/cli/common/engine_flags.h"

#include <filesystem>

#include "format/model/thresholds.h"
#include "replayer/engines/common/ptx_code.h"
#include "replayer/engines/gpu/patching.h"
#include "replayer/fuzz/capacity.h"
#include "replayer/run/replacement.h"
#include "tools/reports/console.h"

namespace rewarp {

void EngineFlags::declareEngine(Arguments& arguments) {
  arguments.choice("--engine", engine_, {"gpu", "cpu"}, "What runs the trace [gpu where there is one]");
  arguments.choice("--from", from_, {"first", "latest"},
                   "The snapshot of a window to start from [first, or as the schedule says]");
  arguments.number("--device", device_, "The GPU to use [0; fuzz uses all]", INT32_MAX);
  arguments.number("--resident-blocks", residentBlocks_,
                   "CPU engine: blocks of a kernel that may run at once [as recorded]", UINT32_MAX);
  arguments.seconds("--hang-timeout", hangTimeout_,
                    "Seconds past its recorded time until work counts as hung [10, or the recording's if less]", 0);
  arguments.number(
      "--step-budget", stepBudget_,
      "CPU engine: instructions with nothing ending until it gives up [2^31, and more for work that took long]");
}

void EngineFlags::declareReplacements(Arguments& arguments) {
  arguments.list("--replace", replacements_,
                 "[KERNEL=]FILE: run the kernels of a rebuilt cubin, fatbin or PTX instead");
}

void EngineFlags::declare(Arguments& arguments) {
  declareEngine(arguments);
  declareReplacements(arguments);
  declareResults(arguments);
}

void EngineFlags::declareResults(Arguments& arguments) {
  arguments.text("--suppressions", suppressions_, "A file of findings to leave out");
  arguments.text("--baseline", knownFindings_, "Known findings, from `rewarp baseline`: only others fail the run");
  arguments.text("--out", out_, "The folder for schedules, and for the results that `report` reads [rewarp-out]");
  arguments.flag("--json", json, "Print one JSON object");
}

FindingFilter EngineFlags::readFilter() const {
  return {suppressions_ ? Suppressions(*suppressions_) : Suppressions(),
          knownFindings_ ? KnownFindings(*knownFindings_) : KnownFindings()};
}

std::map<std::string, std::string> EngineFlags::settings() const {
  const auto textOf = [](const std::optional<std::uint64_t>& number) { return number ? std::to_string(*number) : ""; };
  std::map<std::string, std::string> settings = {{"--resident-blocks", textOf(residentBlocks_)},
                                                 {"--hang-timeout", hangTimeout_ ? formatSeconds(*hangTimeout_) : ""},
                                                 {"--step-budget", textOf(stepBudget_)},
                                                 {"--replace", ""}};
  for (const std::string& replacement : replacements_) {
    const InputFile file(std::filesystem::exists(replacement) ? replacement
                                                              : replacement.substr(replacement.find('=') + 1));
    settings["--replace"] += fmt::format("{} ({:016x}) ", replacement, hash64(file.read(0, file.size())));
  }
  return settings;
}

TraceStart EngineFlags::startFor(const Schedule& schedule) const {
  if (!from_) return startOfTraceId(schedule.traceId);
  return from_ == "latest" ? TraceStart::Latest : TraceStart::First;
}

TraceReader EngineFlags::openTrace(const std::string& path, const std::optional<std::string>& schedulePath) const {
  return TraceReader(path, startFor(schedulePath ? readSchedule(*schedulePath) : Schedule()));
}

Timeouts EngineFlags::timeouts() const {
  Timeouts timeouts;
  timeouts.beforeHang = hangTimeout_.value_or(thresholds::kTimeBeforeHang);
  timeouts.followsRecording = !hangTimeout_;
  if (stepBudget_ == 0U) fail(Status::Usage, "--step-budget must be 1 or more");
  timeouts.steps = stepBudget_.value_or(0);
  return timeouts;
}

EngineKind EngineFlags::chooseEngine(const Schedule& schedule, const std::string& schedulePath,
                                     const Program* runsHere) const {
  if (residentBlocks_ == 0U) fail(Status::Usage, "--resident-blocks must be 1 or more");
  const std::optional<EngineKind> asked = engineNamed(engine_.value_or(""));
  if (std::ranges::count(schedule.rules, Rule::Kind::Delay, &Rule::kind) > 0) {
    if (asked == EngineKind::Cpu || residentBlocks_)
      fail(Status::Usage, "{} has delays, which need the GPU engine", schedulePath);
    return EngineKind::Gpu;
  }
  if (residentBlocks_ || engineNamed(schedule.engine) == EngineKind::Cpu ||
      schedule.analyses.contains(Analysis::Kernels)) {
    const bool mayUseGpu = asked != EngineKind::Cpu && !schedule.handOvers.empty();
    if (mayUseGpu && (asked || device_ || !visibleGpus().empty())) return EngineKind::HandOver;
    if (asked == EngineKind::Gpu)
      fail(Status::Usage, "{} needs the CPU engine", residentBlocks_ ? "--resident-blocks" : schedulePath);
    return EngineKind::Cpu;
  }
  if (asked || device_) return asked.value_or(EngineKind::Gpu);
  const bool hasGpu = runsHere != nullptr ? hasGpuToRunHere(*runsHere) : !visibleGpus().empty();
  return hasGpu ? EngineKind::Gpu : EngineKind::Cpu;
}

std::string EngineFlags::describeChoice(EngineKind engine, const Schedule& schedule) const {
  const Capabilities& chosen = capabilitiesOf(engine);
  const bool wasAsked = engine_ || residentBlocks_ || engineNamed(schedule.engine) == engine;
  return fmt::format("{}{}", chosen.title, wasAsked || chosen.usesGpu ? "" : ", as there is no GPU here");
}

ReplayOptions EngineFlags::optionsToFollow(const Schedule& schedule, EngineKind engine) const {
  return {
      .engine = engine,
      .device = static_cast<int>(device_.value_or(0)),
      .patches = capabilitiesOf(engine).needsPatches && std::ranges::any_of(schedule.rules, &Rule::movesKernelThreads),
      .residentBlocks = residentBlocks_.value_or(schedule.residentBlocks),
      .timeouts = timeouts(),
      .replacements = replacements_,
      .start = startFor(schedule)};
}

ReplayOptions EngineFlags::optionsToAnalyse(const TraceReader& trace, const Schedule& schedule,
                                            EngineKind engine) const {
  ReplayOptions replayOptions = optionsToFollow(schedule, engine);
  replayOptions.patches |= canPatch(capabilitiesOf(engine));
  // They say nothing of a rebuilt kernel.
  const bool hasFootprints = trace.note(schema::Note::FOOTPRINT, 1).isFootprint() && !trace.isAmended();
  if (engine == EngineKind::Cpu && hasFootprints && !PtxCode(trace).refusal().empty())
    replayOptions.engine = EngineKind::Footprints;
  return replayOptions;
}

void EngineFlags::replaceKernelsOf(TraceReader& trace) const {
  std::ranges::for_each(replaceKernels(trace, replacements_), say);
}

}  // namespace rewarp
