#include "replayer/trim/trim.h"

#include <filesystem>

#include "format/base/unfinished_file.h"
#include "format/model/names.h"
#include "replayer/core/worker.h"
#include "tools/cli/common/engine_flags.h"
#include "tools/cli/common/stage_reporter.h"
#include "tools/cli/common/trace_list.h"
#include "tools/cli/jobs/job_setup.h"
#include "tools/reports/console.h"
#include "tools/reports/replay_report.h"
#include "tools/reports/results.h"

namespace rewarp {
namespace {

class Trim final : public Verb {
 public:
  void declare(Arguments& arguments) override {
    arguments.required("TRACE", traces_, "The trace to cut, which is left as it is; or the folder or traces of a job");
    arguments.required("-o,--output", output_, "The trace to write");
    arguments.number("--rank", rank_,
                     "Of a job: keep this rank with what it received, whole unless another flag cuts it", UINT32_MAX);
    arguments.range("--range", range_, "Keep these operations, with all memory: 10-20 or 10-");
    arguments.number("--operation", operation_, "Keep this operation, with the memory and code that it needs");
    arguments.text("--kernel", kernel_, "The same for the last launch of a kernel whose name contains this");
    arguments.flag("--finding", finding_,
                   "Keep what the trace's hang, fault or other finding needs [if none of those is given]");
    arguments.text("--schedule", schedule_, "The order that shows the finding");
    flags_.declareEngine(arguments);
  }

  int run(char** commandLine) override {
    const int choices = range_.has_value() + operation_.has_value() + kernel_.has_value() + (finding_ || schedule_);
    if (choices > 1)
      fail(Status::Usage,
           "give only one of --range, --operation, --kernel and --finding; --schedule goes with the last");
    std::error_code missing;
    std::vector<std::string> inputs = listTraces(traces_);
    if (schedule_) inputs.push_back(*schedule_);
    for (const std::string& input : inputs) {
      if (std::filesystem::equivalent(input, output_, missing))
        fail(Status::Usage, "{} is an input: name another file, so that nothing is lost", output_);
    }
    if (std::filesystem::exists(output_, missing) && !std::filesystem::is_regular_file(output_))
      fail(Status::Usage, "{} is not a regular file", output_);
    Heartbeat heartbeat;
    if (!heartbeat.inWorker()) {
      const UnfinishedFile ofWorker(output_);  // which may crash, or be killed
      return runWorker(commandLine, flags_.timeouts().beforeHang);
    }
    Status status = Status::Ok;
    try {
      namesSeveral(traces_) || rank_ ? trimRank(heartbeat, choices > 0 || !rank_)
                                     : trim(heartbeat, traces_.front(), traces_.front());
    } catch (const AddressClash& clash) {
      heartbeat.askForAnotherWorker(clash);
    } catch (const Error& error) {
      say(error.what());
      status = error.status();
    }
    flushResults();
    std::_Exit(static_cast<int>(status));  // the driver's exit handlers may wait for a kernel that hangs
  }

 private:
  static std::optional<OpId> lastLaunchOfKernel(const Program& program, const std::string& name) {
    for (VertexId id = program.size(); id-- > 0;) {
      if (program.vertex(id).work.isLaunch() && program.kernelName(id).find(name) != std::string::npos)
        return program.vertex(id).op->id;
    }
    return std::nullopt;
  }

  // The memory at a cut is nearest to the recording's, and soonest made, from the last snapshot before it.
  TraceReader openTrace(const std::string& path) const {
    if (flags_.namesStart() || (!range_ && !operation_ && !kernel_)) return flags_.openTrace(path, schedule_);
    TraceReader latest(path, TraceStart::Latest);
    if (!latest.latestSnapshot()) return latest;
    const OpId first = kernel_  ? lastLaunchOfKernel(Program(latest), *kernel_).value_or(0)
                       : range_ ? range_->first
                                : *operation_;
    if (first >= *latest.latestSnapshot()) return latest;
    return TraceReader(path);
  }

  void trimRank(Heartbeat& heartbeat, bool cuts) const {
    const Schedule schedule = schedule_ ? readSchedule(*schedule_) : Schedule();
    const EngineKind engine = flags_.chooseEngine(schedule, schedule_.value_or(""));
    ChosenRank chosen(traces_, rank_, schedule, flags_.startFor());
    if (cuts) return trim(heartbeat, chosen.keep(flags_, engine), chosen.log().path);
    chosen.keepAs(output_, flags_, engine);
    print(fmt::format("wrote {}: {}, {} with what it received", output_,
                      formatBytes(std::filesystem::file_size(output_)), nameRanks({&chosen.log()})));
  }

  // `name` is what the user knows the trace by.
  void trim(Heartbeat& heartbeat, const std::string& path, const std::string& name) const {
    const TraceReader trace = openTrace(path);
    const Program program(trace);
    const Schedule schedule = schedule_ ? readLegalSchedule(program, *schedule_) : Schedule();
    const EngineKind engine = flags_.chooseEngine(schedule, schedule_.value_or(""));
    const UnfinishedFile output(output_, getppid());
    StageReporter stages;
    const auto onProgress = [&](OpId op) {
      heartbeat.beat(op);
      stages.reach(op);
    };
    const TrimJob job{trace, output.path(), flags_.optionsToFollow(schedule, engine), onProgress,
                      [&](std::string stage) { stages.begin(std::move(stage)); }};
    keepResultsApart();
    say(fmt::format("trimming {} on {}{}", name, capabilitiesOf(engine).title,
                    trace.start() == TraceStart::Latest ? ", from its latest snapshot" : ""));

    const OpId start = std::max<OpId>(trace.header().getFirstOperation(), 1);
    if (range_ && range_->last < start) fail(Status::Usage, "{} starts at operation {}", name, start);
    if (operation_ && (*operation_ < start || !program.graph().find(*operation_, kNoNode, Point::Start))) {
      fail(Status::Usage, "operation {} of {} gives the device no work", *operation_, name);
    }
    std::optional<TrimmedFinding> found;
    if (range_) {
      trimToRange(job, {std::max(range_->first, start), range_->last});
    } else if (operation_ || kernel_) {
      const std::optional<OpId> operation = kernel_ ? lastLaunchOfKernel(program, *kernel_) : operation_;
      if (!operation) fail(Status::Usage, "{} launches no kernel whose name contains \"{}\"", name, *kernel_);
      trimToOperation(job, *operation);
    } else {
      found = trimToFinding(job, schedule);
    }
    output.finish();
    const std::uint64_t size = std::filesystem::file_size(output_);
    print(fmt::format("wrote {}: {}, {:.2f}% of {}", output_, formatBytes(size),
                      100.0 * static_cast<double>(size) / static_cast<double>(trace.file().size()), name));
    if (found) announce(*found, engine);
  }

  void announce(TrimmedFinding found, EngineKind engine) const {
    print(fmt::format("it shows the same {}: {}", nameOf(found.finding.kind()), found.finding.summary));
    std::string command = "rewarp replay " + shellWord(output_);
    found.schedule.engine = capabilitiesOf(engine).name;
    if (schedule_) command += " --schedule " + shellWord(saveSchedule(found.schedule, output_ + ".schedule.json"));
    print("see it: " + command);
  }

  std::vector<std::string> traces_;
  std::optional<std::uint64_t> rank_;
  std::string output_;
  EngineFlags flags_;
  std::optional<Interval> range_;
  std::optional<std::uint64_t> operation_;
  std::optional<std::string> kernel_;
  std::optional<std::string> schedule_;
  bool finding_ = false;
};

}  // namespace

VerbEntry trimVerb() {
  static Trim verb;
  return {"trim", "Cut a trace down to a range, one kernel, a finding or one rank", verb};
}

}  // namespace rewarp
