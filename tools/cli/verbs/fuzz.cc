#include "format/base/numbers.h"
#include "format/base/words.h"
#include "format/model/thresholds.h"
#include "tools/cli/common/check_list.h"
#include "tools/cli/common/trace_list.h"
#include "tools/cli/fuzzing/shard_choice.h"
#include "tools/cli/jobs/fuzz_jobs.h"

namespace rewarp {
namespace {

Levels parseLevels(const std::string& list) {
  Levels levels{0};
  for (const std::string& name : splitAtCommas(list)) {
    const auto* found = std::ranges::find(kLevelNames, name);
    if (found == kLevelNames.end()) {
      fail(Status::Usage, "--levels takes threads, streams, blocks, warps and lanes, with commas between, not \"{}\"",
           name);
    }
    levels.chosen.set(found - kLevelNames.begin());
  }
  return levels;
}

class Fuzz final : public Verb {
 public:
  void declare(Arguments& arguments) override {
    arguments.optional("TRACE", traces_, "The trace to fuzz; or the folder or traces of a job");
    fuzzing_.flags.declare(arguments);
    arguments.number("--runs", runs_, "Schedules to try [50, or no end with --time]");
    arguments.number("--seed", seed_, "Draws the schedules [0]");
    arguments.text("--jobs", jobs_, "Runs at once, or all: one for each core or GPU [all; live, 1]");
    arguments.text("--shard", shard_, "I/N: make only this part of the campaign's runs [from a Slurm job array]");
    arguments.flag("--resume", fuzzing_.resumes, "Go on from the state in --out, if there is one");
    arguments.text("--log", fuzzing_.logPath, "Add a line of JSON to this file for each run");
    arguments.seconds("--time", time_, "Stop after so many seconds", 0);
    arguments.text("--levels", levels_, "What to reorder, of threads,streams,blocks,warps,lanes [all]");
    arguments.choice("--strategy", strategy_, {kStrategyNames.begin(), kStrategyNames.end()},
                     "How to draw schedules [mix]");
    arguments.text("--kernels", kernels_,
                   "Look inside only those kernels whose names contain one of these, with commas between");
    arguments.text("--checks", checks_, kHelpOfChecks);
    arguments.flag("--atomic-order", fuzzing_.options.findsAtomicOrder,
                   "Make it a finding if outputs only follow the order of integer atomics");
    arguments.flag("--no-patches", fuzzing_.noPatches, "GPU engine: neither watch nor delay kernels");
    arguments.flag("--no-hand-over", noHandOver_, "GPU engine: hand no launch to the CPU engine");
    arguments.text("--save-footprints", fuzzing_.footprintsTo, "Write the trace, with its footprints, to this file");
    arguments.seconds("--run-timeout", fuzzing_.runTimeout, "Live: seconds until the program counts as hung [600]");
    arguments.flag("--python-lines", fuzzing_.pythonLines,
                   "Live: record the Python line of each call, as is the default");
    arguments.commandAfterDashes(fuzzing_.command, "In place of a trace, -- PROGRAM ARGS... runs the program itself");
  }

  int run(char** /*commandLine*/) override {
    if (!traces_.empty()) fuzzing_.trace = traces_.front();
    if (namesSeveral(traces_)) fuzzing_.job = traces_;
    chooseOptions();
    requireValidFlags();
    fuzzing_.filter = fuzzing_.flags.readFilter();
    fuzzing_.engine = fuzzing_.flags.chooseEngine();
    fuzzing_.budget.start(time_);
    fuzzing_.context = {capabilitiesOf(fuzzing_.engine).name, fuzzing_.options.seed, {}, true};
    ReportContext& context = fuzzing_.context;
    Report report = !fuzzing_.job.empty() ? fuzzJobs(fuzzing_, time_)
                    : fuzzing_.trace      ? fuzzTrace(fuzzing_)
                                          : fuzzLive(fuzzing_);

    fuzzing_.publish(report, context);
    printReport(report, context, fuzzing_.flags.json);
    flushResults();
    if (!context.stopReason.empty()) {
      const bool resumable = fuzzing_.cutShort && fuzzing_.checkpoint && fuzzing_.checkpoint->exists();
      say(fmt::format("fuzzing stopped early: {}{}", context.stopReason,
                      resumable ? "; --resume goes on from here" : ""));
    }
    const std::uint64_t lost = report.coverage.lostRuns;
    if (lost > 0)
      say(fmt::format("{} of {} lost, so they checked nothing", lost,
                      counted(lost + report.runs, "run was", "runs were")));
    if (!report.findings.empty()) return static_cast<int>(Status::Finding);
    return static_cast<int>(fuzzing_.incomplete || lost > 0 || report.runs == 0 ? Status::CannotRun : Status::Ok);
  }

 private:
  void chooseOptions() {
    fuzzing_.allJobs = jobs_ == "all";
    if (jobs_ && !fuzzing_.allJobs) {
      fuzzing_.jobs = parseNumber(*jobs_);
      if (!fuzzing_.jobs || fuzzing_.jobs > kMostJobs)
        fail(Status::Usage, "--jobs takes all, or a whole number up to {}, not \"{}\"", kMostJobs, *jobs_);
    }
    CampaignOptions& options = fuzzing_.options;
    options.runs = runs_.value_or(time_ ? UINT64_MAX : options.runs);
    options.exploresHang = runs_ || time_;
    if (!noHandOver_) {
      options.handOverTime = time_ ? *time_ / thresholds::kTimePerTimeOfHandOvers : thresholds::kTimeOfHandOvers;
    }
    options.seed = seed_.value_or(0);
    options.shard = chooseShard(shard_);
    if (levels_) options.focus.levels = parseLevels(*levels_);
    if (checks_) options.focus.checks = parseChecks(*checks_);
    if (kernels_) options.focus.kernels = splitAtCommas(*kernels_);
    if (strategy_)
      options.strategy = static_cast<Strategy>(std::ranges::find(kStrategyNames, *strategy_) - kStrategyNames.begin());
  }

  void requireValidFlags() const {
    const Fuzzing& asked = fuzzing_;
    if (asked.trace.has_value() == !asked.command.empty())
      fail(Status::Usage, "give either a trace or -- PROGRAM. See `rewarp fuzz --help`");
    if (runs_ == 0U || asked.jobs == 0U) fail(Status::Usage, "--runs and --jobs must be 1 or more");
    if (asked.trace ? asked.runTimeout || asked.pythonLines : asked.footprintsTo.has_value())
      fail(Status::Usage, "--save-footprints needs a trace; --run-timeout and --python-lines need -- PROGRAM");
    if (!asked.flags.replacements().empty() && (!asked.trace || asked.footprintsTo))
      fail(Status::Usage, "--replace needs a trace, and does not go with --save-footprints");
    if (asked.flags.startFor() == TraceStart::Latest && (!asked.trace || asked.footprintsTo))
      fail(Status::Usage, "--from latest needs a trace, and does not go with --save-footprints");
    if (asked.footprintsTo && (asked.noPatches || !asked.options.focus.levels.has(Level::Streams)))
      fail(Status::Usage, "--save-footprints needs patches, and streams among the levels");
    if (asked.footprintsTo && !asked.job.empty()) fail(Status::Usage, "--save-footprints takes one trace");
    for (const std::string& trace : listTraces(traces_)) {
      if (std::error_code missing; asked.logPath && std::filesystem::equivalent(trace, *asked.logPath, missing))
        fail(Status::Usage, "--log would write into {}", trace);
    }
  }

  Fuzzing fuzzing_;
  std::vector<std::string> traces_;
  std::optional<std::uint64_t> runs_;
  std::optional<std::uint64_t> seed_;
  std::optional<Duration> time_;
  std::optional<std::string> jobs_;
  std::optional<std::string> shard_;
  std::optional<std::string> levels_;
  std::optional<std::string> strategy_;
  std::optional<std::string> kernels_;
  std::optional<std::string> checks_;
  bool noHandOver_ = false;
};

}  // namespace

VerbEntry fuzzVerb() {
  static Fuzz verb;
  return {"fuzz", "Find races in a trace or a program, and a schedule that shows each", verb};
}

}  // namespace rewarp
