#include <fmt/format.h>

#include <sstream>

#include "format/base/words.h"
#include "replayer/analysis/order_findings.h"
#include "replayer/fuzz/capacity.h"
#include "replayer/fuzz/match.h"
#include "replayer/run/worker_pool.h"
#include "tools/cli/common/trace_list.h"
#include "tools/cli/fuzzing/fuzzing.h"
#include "tools/cli/fuzzing/live_runs.h"
#include "tools/reports/job_report.h"

namespace rewarp {
namespace {

constexpr std::chrono::seconds kDefaultRunTimeout{600};
// Failures of one status that known findings explain, before the rest are taken to be the same.
constexpr int kMostKnownFailures = 3;

// What CUDA_VISIBLE_DEVICES must be for a program to see only that one of the GPUs that are visible here.
std::string selectorOf(std::size_t device) {
  std::istringstream visible(std::getenv("CUDA_VISIBLE_DEVICES") == nullptr ? "" : std::getenv("CUDA_VISIBLE_DEVICES"));
  std::string selector;
  for (std::size_t i = 0; i <= device; ++i) {
    if (!std::getline(visible, selector, ',')) return std::to_string(device);
  }
  return selector;
}

// Copies of a program may get in each other's way, so there is one unless more are asked for.
LiveRuns::Request requestOf(const Fuzzing& fuzzing) {
  LiveRuns::Request request{fuzzing.command,
                            {"--engine", fuzzing.context.engine},
                            fuzzing.flags.out(),
                            fuzzing.jobs.value_or(1),
                            fuzzing.runTimeout.value_or(kDefaultRunTimeout)};
  if (fuzzing.allJobs && !fuzzing.usesGpu()) request.jobs = std::min(usableCores(), kMostJobs);
  if (fuzzing.allJobs && fuzzing.usesGpu() && !fuzzing.flags.namesDevice()) {
    for (std::size_t device = 0; device < visibleGpus().size(); ++device) request.gpus.push_back(selectorOf(device));
    request.jobs = std::max<std::size_t>(request.gpus.size(), 1);
  }
  return request;
}

// A recording under chaos ran in an order of its own, so replay need not give its outputs. Only a GPU, where no race
// detector runs, adds something by naming a kernel that varies.
bool dropDivergences(const Fuzzing& fuzzing, Report& report) {
  return 0 < std::erase_if(report.findings, [&](const Finding& finding) {
           return finding.kind() == FindingKind::Divergence &&
                  (!fuzzing.usesGpu() || finding.key == nameOf(finding.kind()));
         });
}

std::filesystem::path folderOf(const std::string& trace) { return std::filesystem::path(trace).parent_path(); }

bool hasSeveralProcesses(const std::string& trace) { return listTraces({folderOf(trace)}).size() > 1; }

// Each rank alone, since the run's own order is not to be had again; and what their collectives show.
Report fuzzProcessesBeside(Fuzzing& fuzzing, const std::string& path) {
  const SortedTraces traces = sortIntoJobs(listTraces({folderOf(path)}));
  std::deque<RunnableJob> jobs;
  JobReport all;
  for (const JobTraces& recorded : traces.jobs) {
    const RunnableJob& job = jobs.emplace_back(recorded, TraceStart::First, [&] { return folderOf(path) / "ranks"; });
    for (const RankLog& log : job.traces().logs()) {
      const TraceReader trace(log.path);
      const Program program(trace);
      Report report = fuzzKeptTrace(fuzzing, program);
      dropDivergences(fuzzing, report);
      all.addRank(log, std::move(report), program.stopReason());
    }
    all.addJob(job);
  }
  ReportContext context;
  Report report = all.finish(context);
  if (context.stopReason.empty()) return report;
  fuzzing.context.stopReason = context.stopReason;
  fuzzing.incomplete = true;
  return report;
}

bool areAllKnown(const Fuzzing& fuzzing, std::vector<Finding> findings) {
  return !fuzzing.filter.known.takeFrom(findings).empty() && findings.empty();
}

// A known race that does no harm must not answer for whatever else made the program fail.
bool explainsFailure(const Fuzzing& fuzzing, const Report& report) {
  const auto isHarmless = [](const Finding& finding) { return finding.certainty == Certainty::Unordered; };
  return !report.findings.empty() &&
         !(std::ranges::all_of(report.findings, isHarmless) && areAllKnown(fuzzing, report.findings));
}

// The races in a trace that failed; or else the failure itself, with the order that comes closest.
Report explain(Fuzzing& fuzzing, const LiveCampaignState::Failure& failure, const std::string& path) {
  Report report;
  Finding ending;
  ending.details = infoOf(failure.timedOut ? FindingKind::Hang : FindingKind::OrderDependent).emptyDetails;
  ending.summary = fmt::format("the command ended with status {}", failure.status);
  try {
    const TraceReader trace(path);
    const Program program(trace);
    const bool isOfJob = hasSeveralProcesses(path);
    if (isOfJob) report = fuzzProcessesBeside(fuzzing, path);
    // The emulator ends a program at a call that it lacks, so that failure is rewarp's own.
    if (explainsFailure(fuzzing, report) || (isOfJob && fuzzing.incomplete && !fuzzing.usesGpu())) return report;
    if (!isOfJob && !program.stopReason().empty() && !fuzzing.usesGpu()) {
      fuzzing.context.stopReason = program.stopReason();
      fuzzing.incomplete = true;
      return report;
    }
    ending = describeEnding(trace, failure.timedOut);
    ending.reproducer.schedule.traceId = text(trace.header().getTraceId());
    ending.reproducer.schedule.engine = fuzzing.context.engine;
    if (!isOfJob) report = fuzzKeptTrace(fuzzing, program);
    dropDivergences(fuzzing, report);
    if (explainsFailure(fuzzing, report)) return report;
    const ReplayOptions replayOptions = fuzzing.replayOptionsFor(program);
    WorkerPool pool(path, replayOptions, 1, [&] { fuzzing.budget.tick([] { return "still matching"; }); });
    CampaignOptions search;
    search.seed = fuzzing.options.seed;
    search.focus = fuzzing.options.focus;
    ending.reproducer.schedule = findMatch(program, pool, replayOptions, search).schedule;
  } catch (const TimeBudget::Spent& spent) {
    fuzzing.context.stopReason = spent.reason;
    fuzzing.cutShort = true;
  } catch (const Error& error) {
    report.notes.push_back(fmt::format("{} cannot be replayed: {}", path, error.what()));
  }
  ending.reproducer.tracePath = path;
  ending.reproducer.schedule.version = kRuleVersion;
  ending.reproducer.schedule.analyses = {failure.timedOut ? Analysis::Timeout : Analysis::Status};
  report.findings.push_back(std::move(ending));
  return report;
}

// A program that passes its own checks under chaos may still have a race.
Report analysePassingRun(Fuzzing& fuzzing, const std::string& path) {
  Report report;
  try {
    if (hasSeveralProcesses(path)) return fuzzProcessesBeside(fuzzing, path);
    const TraceReader trace(path);
    const Program program(trace);
    report = fuzzKeptTrace(fuzzing, program);
    if (dropDivergences(fuzzing, report))
      report.notes.emplace_back("the replay of a passing run gives other outputs than that run did under chaos");
    if (program.stopReason().empty()) return report;
    fuzzing.context.stopReason = program.stopReason();
  } catch (const Error& error) {
    report.coverage.gaps.push_back(fmt::format("races, since {} cannot be replayed: {}", path, error.what()));
  }
  fuzzing.incomplete = true;
  return report;
}

Report explainAll(Fuzzing& fuzzing, const LiveCampaignState& state, const std::optional<Report>& passing) {
  Report all;
  std::uint64_t lost = 0;
  const auto absorb = [&](Report report) {
    for (Finding& finding : report.findings) {
      if (std::ranges::count(all.findings, finding.key, &Finding::key) == 0) all.findings.push_back(std::move(finding));
    }
    for (std::string& note : report.notes) {
      if (std::ranges::count(all.notes, note) == 0) all.notes.push_back(std::move(note));
    }
    lost += report.coverage.lostRuns;
    all.checked = report.checked;
    all.coverage = std::move(report.coverage);
  };
  std::map<int, int> explained;  // by status
  for (const LiveCampaignState::Failure& failure : state.failures) {
    const std::string path = std::filesystem::path(fuzzing.flags.out()) / failure.trace;
    fuzzing.context.keptTraces.push_back(path);
    if (explained[failure.status] >= kMostKnownFailures) continue;
    Report report = explain(fuzzing, failure, path);
    explained[failure.status] += areAllKnown(fuzzing, report.findings) && !fuzzing.cutShort ? 1 : kMostKnownFailures;
    for (Finding& finding : report.findings) finding.occurrences.firstRun = failure.run;
    absorb(std::move(report));
  }
  if (passing) {
    absorb(*passing);
  } else {
    all.coverage.gaps.emplace_back("a passing run, since none was made or time ran out");
  }
  all.coverage.lostRuns = lost;
  all.coverage.ending =
      fmt::format("the {} over", counted(state.finished, "run that was asked for is", "runs that were asked for are"));
  all.runs = state.finished;
  all.notes.push_back(
      fmt::format("the program failed in {} of {}", state.failures.size(), counted(state.finished, "run")));
  return all;
}

}  // namespace

Report fuzzLive(Fuzzing& fuzzing) {
  LiveRuns::Request request = requestOf(fuzzing);
  const std::optional<SavedState> saved =
      fuzzing.begin({{"program", fmt::format("{}", fmt::join(fuzzing.command, " "))},
                     {"--run-timeout", formatSeconds(request.longestRun)}});
  request.onRun = [&](std::uint64_t run, std::uint64_t seed, int status) {
    fuzzing.logRun(run, fmt::format(R"("chaos": {}, "status": {})", seed, status));
  };
  const std::size_t jobs = request.jobs;
  LiveRuns live(std::move(request), saved ? decodeLiveState(*saved) : LiveCampaignState());
  const LiveCampaignState& state = live.state();
  const auto encode = [&] { return encodeState(state); };
  if (saved) say(fmt::format("resuming after {}", counted(state.finished, "run")));
  say(fmt::format("running the program under chaos on {}", fuzzing.engineName()));
  std::size_t failures = state.failures.size();
  const auto runUpTo = [&](std::uint64_t runs) {
    CampaignOptions options = fuzzing.options;
    options.runs = std::min(options.runs, runs);
    live.run(options, [&] {
      if (failures != state.failures.size()) fuzzing.checkpoint->save(encode);
      failures = state.failures.size();
      fuzzing.checkpoint->saveIfDue(state.finished, encode);
      fuzzing.budget.tick([&] {
        return fmt::format("{} and {}", counted(state.finished, "run"), counted(state.failures.size(), "failure"));
      });
    });
  };
  const auto passingPath = [&] { return std::filesystem::path(fuzzing.flags.out()) / state.passingTrace; };
  std::optional<Report> passing;
  try {
    // The analysis comes early, since it finds more than further runs do, and --time may end those.
    while (state.passingTrace.empty() && state.finished < fuzzing.options.runs) runUpTo(state.finished + jobs);
    if (!state.passingTrace.empty()) {
      fuzzing.checkpoint->save(encode);
      passing = analysePassingRun(fuzzing, passingPath());
    }
    runUpTo(UINT64_MAX);
  } catch (const TimeBudget::Spent& spent) {
    fuzzing.context.stopReason = spent.reason;
    fuzzing.cutShort = true;
  }
  if (!state.failures.empty()) fuzzing.checkpoint->save(encode);
  Report report = explainAll(fuzzing, state, passing);
  fuzzing.end(encode);
  const bool isNeeded = fuzzing.checkpoint->exists() || fuzzing.incomplete ||
                        std::ranges::any_of(report.findings, [&](const Finding& finding) {
                          return finding.reproducer.tracePath.starts_with((passingPath().parent_path() / "").string());
                        });
  if (!state.passingTrace.empty() && !isNeeded) std::filesystem::remove_all(passingPath().parent_path());
  return report;
}

}  // namespace rewarp
