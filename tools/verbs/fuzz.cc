#include <fmt/format.h>
#include <sched.h>

#include <ranges>

#include "replayer/analysis/order_findings.h"
#include "replayer/fuzz/match.h"
#include "replayer/fuzz/pool.h"
#include "tools/console.h"
#include "tools/engine_flags.h"
#include "tools/live_runs.h"
#include "tools/results.h"
#include "tools/time_budget.h"

namespace rewarp {
namespace {

constexpr std::uint64_t kMostJobs = 256;
// Each holds all of the program's memory.
constexpr int kMostDefaultJobs = 4;
constexpr std::uint64_t kDefaultRunSeconds = 600;

std::vector<std::string> splitAtCommas(const std::string& list) {
  std::vector<std::string> parts;
  for (const auto part : std::views::split(list, ',')) parts.emplace_back(part.begin(), part.end());
  return parts;
}

Levels parseLevels(const std::string& list) {
  Levels levels{0};
  for (const std::string& name : list.empty() ? std::vector{list} : splitAtCommas(list)) {
    const auto* found = std::ranges::find(kLevelNames, name);
    if (found == kLevelNames.end()) {
      fail(Status::Usage, "--levels takes threads, streams, blocks, warps and lanes, with commas between, not \"{}\"",
           name);
    }
    levels.chosen.set(found - kLevelNames.begin());
  }
  return levels;
}

void parseShard(const std::string& shard, CampaignOptions& options) {
  const std::size_t slash = shard.find('/');
  const auto index = parseNumber(shard.substr(0, slash));
  const auto count = slash == std::string::npos ? std::nullopt : parseNumber(shard.substr(slash + 1));
  if (!index || !count || count == 0U || index > count) {
    fail(Status::Usage, "--shard takes I/N, where N is 1 or more and I at most N, not \"{}\"", shard);
  }
  options.shards = *count, options.shard = *index % *count;
}

class Fuzz final : public Verb {
 public:
  void declare(Arguments& arguments) override {
    arguments.text("TRACE", trace_, "The trace to fuzz");
    flags_.declare(arguments);
    arguments.number("--runs", runs_, "Schedules to try [50, or no end with --time]");
    arguments.number("--seed", seed_, "Draws the schedules [0]");
    arguments.number("--jobs", jobs_, "Runs at once [1 on a GPU, else the cores, up to 4]", kMostJobs);
    arguments.text("--shard", shard_, "I/N: draw other schedules than the other shards do");
    arguments.number("--time", seconds_, "Stop after so many seconds", kLongestSeconds);
    arguments.text("--levels", levels_, "What to reorder, of threads,streams,blocks,warps,lanes [all]");
    arguments.choice("--strategy", strategy_, {kStrategyNames.begin(), kStrategyNames.end()},
                     "How to draw schedules [mix]");
    arguments.text("--kernels", kernels_,
                   "Look inside only those kernels whose names contain one of these, with commas between");
    arguments.flag("--no-patches", noPatches_, "GPU engine: neither watch nor delay kernels");
    arguments.text("--save-footprints", footprintsTo_, "Write the trace, with its footprints, to this file");
    arguments.number("--run-timeout", runSeconds_, "Live: seconds until the program counts as hung [600]",
                     kLongestSeconds);
    arguments.flag("--python-lines", pythonLines_, "Live: record the Python line of each call");
    arguments.commandAfterDashes(command_, "In place of a trace, -- PROGRAM ARGS... runs the program itself");
  }

  int run(char** /*commandLine*/) override {
    if (trace_.has_value() == !command_.empty())
      fail(Status::Usage, "give either a trace or -- PROGRAM. See `rewarp fuzz --help`");
    if (runs_ == 0U || jobs_ == 0U || runSeconds_ == 0U)
      fail(Status::Usage, "--runs, --jobs and --run-timeout must be 1 or more");
    if (trace_ ? runSeconds_ || pythonLines_ : footprintsTo_.has_value()) {
      fail(Status::Usage, "--save-footprints needs a trace; --run-timeout and --python-lines need -- PROGRAM");
    }
    if (!flags_.replacements().empty() && (!trace_ || footprintsTo_))
      fail(Status::Usage, "--replace needs a trace, and does not go with --save-footprints");
    chooseOptions();
    if (footprintsTo_ && (noPatches_ || !options_.focus.levels.has(Level::Streams))) {
      fail(Status::Usage, "--save-footprints needs patches, and streams among the levels");
    }
    suppressions_ = flags_.suppressions();
    onCpu_ = flags_.choosesCpu();
    TimeBudget budget(seconds_);
    context_ = {onCpu_ ? "cpu" : "gpu", options_.seed, {}, true};
    Report report = trace_ ? fuzzTrace(*trace_, budget) : fuzzLive(budget);

    suppressions_.apply(report);
    for (Finding& finding : report.findings)
      finding.schedulePath = saveScheduleIn(finding.schedule, flags_.out(), finding.kind);
    const std::string variant = fmt::format("{} {}/{}", options_.seed, options_.shard, options_.shards);
    saveResults(report, context_, {"fuzz", trace_.value_or(fmt::format("{}", fmt::join(command_, " "))), variant},
                flags_.out(), flags_.namesOut() || !report.findings.empty());
    printReport(report, context_, flags_.json);
    flushResults();
    if (!context_.stopReason.empty()) say("fuzzing stopped early: " + context_.stopReason);
    if (!report.findings.empty()) return static_cast<int>(Status::Finding);
    return static_cast<int>(incomplete_ || report.runs == 0 ? Status::CannotRun : Status::Ok);
  }

 private:
  void chooseOptions() {
    options_.runs = runs_.value_or(seconds_ ? UINT64_MAX : options_.runs);
    options_.seed = seed_.value_or(0);
    options_.batch = std::max(options_.batch, jobs_.value_or(0));
    if (shard_) parseShard(*shard_, options_);
    if (levels_) options_.focus.levels = parseLevels(*levels_);
    if (kernels_) options_.focus.kernels = splitAtCommas(*kernels_);
    if (strategy_)
      options_.strategy = static_cast<Strategy>(std::ranges::find(kStrategyNames, *strategy_) - kStrategyNames.begin());
  }

  std::size_t jobs() const {
    cpu_set_t cores;
    sched_getaffinity(0, sizeof cores, &cores);
    return jobs_.value_or(onCpu_ ? std::min(CPU_COUNT(&cores), kMostDefaultJobs) : 1);
  }

  const char* engineName() const {
    return !onCpu_ ? "the GPU" : flags_.isForced() ? "the CPU engine" : "the CPU engine, as there is no GPU here";
  }

  LabOptions labFor(const Program& program) const {
    LabOptions lab = flags_.labToAnalyse(program.trace(), {}, onCpu_);
    lab.locates = lab.patches &= !noPatches_;
    return lab;
  }

  Report fuzzTrace(const std::string& path, TimeBudget& budget) {
    TraceReader trace(path);
    flags_.replaceKernelsOf(trace);
    const Program program(trace);
    const LabOptions lab = labFor(program);
    say(fmt::format("fuzzing {} on {}", path, engineName()));
    std::optional<Campaign> campaign;
    const auto progress = [&] {
      return fmt::format("{} runs and {} findings", campaign->runsMade(), campaign->report().findings.size());
    };
    Pool pool(path, lab, jobs(), [&] { budget.tick(progress); });
    campaign.emplace(program, pool, lab, options_, suppressions_);
    try {
      campaign->run();
      if (trace_ && !program.stopReason().empty()) context_.stopReason = program.stopReason(), incomplete_ = true;
    } catch (const TimeBudget::Spent& spent) {
      context_.stopReason = spent.reason;
    }
    Report report = campaign->report();
    for (Finding& finding : report.findings) finding.tracePath = path, finding.replacements = flags_.replacements();
    if (footprintsTo_ && campaign->survey() != nullptr) save(trace, campaign->survey()->footprints(), *footprintsTo_);
    return report;
  }

  // Beside the file first, since that may be the trace itself. A failure must not cost the report.
  void save(const TraceReader& trace, const Footprints& footprints, const std::string& path) {
    const std::string unfinished = fmt::format("{}.{}.part", path, getpid());
    try {
      saveFootprints(trace, footprints, std::make_unique<PrivateFile>(unfinished));
      std::filesystem::rename(unfinished, path);
    } catch (const std::system_error& error) {
      unlink(unfinished.c_str());
      say(fmt::format("the footprints are not saved: {}", error.what()));
      incomplete_ = true;
    }
  }

  // The races in a trace that failed; or else the failure itself, with the order that comes closest.
  Report explain(const LiveRuns::Failure& failure, TimeBudget& budget) {
    Report report;
    Finding ending;
    ending.kind = failure.timedOut ? "hang" : "order-dependent";
    ending.summary = fmt::format("the command ended with status {}", failure.status);
    try {
      const TraceReader trace(failure.trace);
      const Program program(trace);
      if (!program.stopReason().empty() && onCpu_) {  // it is rewarp that ended the program
        context_.stopReason = program.stopReason(), incomplete_ = true;
        return report;
      }
      ending = describeEnding(trace, failure.timedOut);
      ending.schedule.traceId = text(trace.header().getTraceId()), ending.schedule.engine = context_.engine;
      report = fuzzTrace(failure.trace, budget);
      std::erase_if(report.findings, [](const Finding& finding) { return finding.kind == "divergence"; });
      if (!report.findings.empty()) return report;
      const LabOptions lab = labFor(program);
      Pool pool(failure.trace, lab, 1, [&] { budget.tick([] { return "still matching"; }); });
      ending.schedule = findMatch(program, pool, lab, options_).schedule;
    } catch (const TimeBudget::Spent& spent) {
      context_.stopReason = spent.reason;
    } catch (const Error& error) {
      report.notes.push_back(fmt::format("{} cannot be replayed: {}", failure.trace, error.what()));
    }
    ending.tracePath = failure.trace;
    ending.schedule.version = kRuleVersion;
    ending.schedule.analyses = {failure.timedOut ? Analysis::Timeout : Analysis::Status};
    report.findings.push_back(std::move(ending));
    return report;
  }

  Report fuzzLive(TimeBudget& budget) {
    say(fmt::format("running the program under chaos on {}", engineName()));
    LiveRuns::Request request{command_,
                              {"--engine", context_.engine},
                              flags_.out(),
                              jobs_.value_or(1),
                              std::chrono::seconds(runSeconds_.value_or(kDefaultRunSeconds))};
    if (pythonLines_) request.recordFlags.emplace_back("--python-lines");
    LiveRuns live(std::move(request));
    try {
      live.run(options_, [&] {
        budget.tick([&] { return fmt::format("{} runs and {} failures", live.finished, live.failures.size()); });
      });
    } catch (const TimeBudget::Spent& spent) {
      context_.stopReason = spent.reason;
    }

    options_.runs = CampaignOptions().runs;
    Report all;
    std::set<int> explained;
    for (const LiveRuns::Failure& failure : live.failures) {
      context_.keptTraces.push_back(failure.trace);
      if (!explained.insert(failure.status).second) continue;
      Report report = explain(failure, budget);
      for (Finding& finding : report.findings) {
        finding.run = failure.run;
        if (std::ranges::count(all.findings, finding.key, &Finding::key) == 0)
          all.findings.push_back(std::move(finding));
      }
      all.notes.insert(all.notes.end(), report.notes.begin(), report.notes.end());
    }
    all.runs = live.finished;
    all.notes.push_back(fmt::format("the program failed in {} of {} runs", live.failures.size(), live.finished));
    return all;
  }

  std::optional<std::string> trace_;
  std::vector<std::string> command_;
  EngineFlags flags_;
  std::optional<std::uint64_t> runs_;
  std::optional<std::uint64_t> seed_;
  std::optional<std::uint64_t> jobs_;
  std::optional<std::uint64_t> seconds_;
  std::optional<std::uint64_t> runSeconds_;
  std::optional<std::string> shard_;
  std::optional<std::string> levels_;
  std::optional<std::string> strategy_;
  std::optional<std::string> kernels_;
  std::optional<std::string> footprintsTo_;
  bool noPatches_ = false;
  bool pythonLines_ = false;

  CampaignOptions options_;
  Suppressions suppressions_;
  ReportContext context_;
  bool onCpu_ = false;
  bool incomplete_ = false;
};

}  // namespace

VerbEntry fuzzVerb() {
  static Fuzz verb;
  return {"fuzz", "Find races in a trace or a program, and a schedule that shows each", verb};
}

}  // namespace rewarp
