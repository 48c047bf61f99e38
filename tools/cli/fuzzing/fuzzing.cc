#include "tools/cli/fuzzing/fuzzing.h"

#include <fmt/format.h>

#include "driver/nvidia_libraries.h"
#include "replayer/engines/gpu/patching.h"
#include "tools/reports/results.h"

namespace rewarp {
namespace {

bool lacksSanitizer(const Fuzzing& fuzzing) {
  const Capabilities& engine = capabilitiesOf(fuzzing.engine);
  return engine.needsPatches && !fuzzing.noPatches && !canPatch(engine);
}

}  // namespace

std::optional<SavedState> Fuzzing::begin(std::map<std::string, std::string> settings) {
  if (footprintsTo && lacksSanitizer(*this))
    fail(Status::CannotRun, "--save-footprints cannot be served: {}", kSanitizerApi.missing());
  std::vector<std::string_view> levels;
  for (std::size_t i = 0; i < kLevelNames.size(); ++i) {
    if (options.focus.levels.chosen.test(i)) levels.push_back(kLevelNames.at(i));
  }
  settings["--engine"] = context.engine;
  settings["--levels"] = fmt::format("{}", fmt::join(levels, ","));
  settings["--kernels"] = fmt::format("{}", fmt::join(options.focus.kernels, ","));
  settings["--strategy"] = kStrategyNames.at(static_cast<std::size_t>(options.strategy));
  settings["--no-patches"] = noPatches || lacksSanitizer(*this) ? "on" : "off";
  if (options.findsAtomicOrder) settings["--atomic-order"] = "on";
  // Only what departs from the default, so that the state of an older release still fits.
  for (const Analysis check : defaultChecks()) {
    if (!options.focus.checks.contains(check)) settings[fmt::format("--checks {}", nameOf(check))] = "off";
  }
  for (const Analysis check : options.focus.checks) {
    if (!defaultChecks().contains(check)) settings[fmt::format("--checks {}", nameOf(check))] = "on";
  }
  settings.merge(flags.settings());
  // A trace is named from the folder, so that the two can be moved together.
  // A relative folder would count only once it exists.
  const std::string subject = trace
                                  ? std::filesystem::proximate(*trace, std::filesystem::absolute(flags.out())).string()
                                  : fmt::format("{}", fmt::join(command, " "));
  CampaignName name{subject, options.seed, std::move(settings)};
  campaignHash_ = name.hash(options.shard);
  checkpoint.emplace(flags.out(), std::move(name), options.shard);
  std::optional<SavedState> state = resumes ? checkpoint->load() : std::nullopt;
  if (!state && checkpoint->exists()) say("starting over; --resume would go on from " + checkpoint->path().string());
  if (logPath && !log_.is_open()) {
    log_.open(*logPath, std::ios::app);
    if (!log_) fail(Status::Usage, "cannot open {}: {}", *logPath, std::strerror(errno));
  }
  return state;
}

void Fuzzing::end(const Checkpoint::Encode& encode) {
  if (cutShort || isLongLived()) {
    checkpoint->save(encode);
  } else {
    checkpoint->remove();
  }
}

void Fuzzing::logRun(std::uint64_t run, const std::string& fields) {
  if (!log_.is_open()) return;
  log_ << fmt::format("{{\"shard\": {}, \"run\": {}, {}}}\n", options.shard.index, run, fields) << std::flush;
  if (log_) return;
  say(fmt::format("{} ends here: {}", logPath.value_or(""), std::strerror(errno)));
  log_.close();
}

void Fuzzing::publish(Report& report, ReportContext& how) const {
  if (lacksSanitizer(*this))
    report.notes.push_back("no kernel was watched or delayed on the GPU: " + kSanitizerApi.missing());
  filter.apply(report, how);
  putDivergencesLast(report.findings);
  for (Finding& finding : report.findings) {
    // What the ranks' calls show by themselves has none.
    if (!finding.reproducer.schedule.engine.empty())
      finding.reproducer.schedulePath =
          saveScheduleIn(finding.reproducer.schedule, flags.out(), nameOf(finding.kind()));
  }
  const std::string subject =
      trace && job.empty() ? *trace : fmt::format("{}", fmt::join(job.empty() ? command : job, " "));
  if (options.onlyChecks)
    return saveResults(report, how, {"check", subject, {}}, flags.out(), flags.namesOut() || !report.findings.empty());
  const RunName name{"fuzz", subject, fmt::format("{} {}/{}", options.seed, options.shard.index, options.shard.count),
                     PartOfCampaign{fmt::format("{:016x}", campaignHash_), options.shard}};
  saveResults(report, how, name, flags.out(), flags.namesOut() || options.shard.count > 1 || !report.findings.empty());
}

ReplayOptions Fuzzing::replayOptionsFor(const Program& program) const {
  ReplayOptions replayOptions = flags.optionsToAnalyse(program.trace(), {}, engine);
  if (options.onlyChecks) replayOptions.engine = engine;  // saved footprints have no values
  if (noPatches) replayOptions.patches = false;
  replayOptions.patchesOnDemand = replayOptions.patches;
  return replayOptions;
}

}  // namespace rewarp
