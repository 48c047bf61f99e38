#include "replayer/gpu/replay.h"

#include <filesystem>

#include "format/error.h"
#include "replayer/cpu/replay.h"
#include "replayer/worker.h"
#include "tools/console.h"
#include "tools/replay_report.h"
#include "tools/verb.h"

namespace rewarp {
namespace {

constexpr std::uint64_t kDefaultHangSeconds = 10;
constexpr std::uint64_t kLongestHangSeconds = 1'000'000;
// Beyond the hang timeout, for a driver call that is slow and not stuck.
constexpr std::chrono::seconds kDriverAllowance{50};

class Replay final : public Verb {
 public:
  void declare(Arguments& arguments) override {
    arguments.required("TRACE", trace_, "The trace to replay");
    arguments.choice("--engine", engine_, {"gpu", "cpu"}, "What runs the trace [gpu where there is one]");
    arguments.number("--device", device_, "The GPU to use [0]", INT32_MAX);
    arguments.number("--resident-blocks", residentBlocks_,
                     "CPU engine: blocks of a kernel that may run at once [as recorded]", UINT32_MAX);
    arguments.number("--seed", seed_, "Draw another legal order [the recorded order]");
    arguments.text("--schedule", schedule_, "Follow a saved order");
    arguments.text("--out", out_, "The folder for a finding's schedule [rewarp-out]");
    arguments.text("--save-schedule", saveAs_, "Write the schedule to this file, with or without a finding");
    arguments.number("--hang-timeout", hangSeconds_, "Seconds past its recorded time until work counts as hung [10]",
                     kLongestHangSeconds);
    arguments.flag("--in-process", inProcess_, "Use no worker process, for a debugger's sake");
    arguments.flag("--json", json_, "Print one JSON object");
  }

  int run(char** commandLine) override {
    if (seed_ && schedule_) fail(Status::Usage, "--seed and --schedule each fix the order: give only one");
    if (residentBlocks_ == 0U) fail(Status::Usage, "--resident-blocks must be 1 or more");
    Patience patience;
    patience.beforeHang = std::chrono::seconds(hangSeconds_.value_or(kDefaultHangSeconds));
    Heartbeat heartbeat;
    if (!inProcess_ && !heartbeat.inWorker()) return runWorker(commandLine, patience.beforeHang + kDriverAllowance);
    try {
      const int status = replay(patience, heartbeat);
      if (!heartbeat.inWorker()) return status;
      std::fflush(nullptr);
      std::_Exit(status);  // the driver's exit handlers may wait for a kernel that hangs
    } catch (const AddressClash& clash) {
      heartbeat.askForAnotherWorker(clash);
    }
  }

 private:
  Schedule legalSchedule(const Program& program) const {
    Schedule schedule = readSchedule(*schedule_);
    if (const std::string id = text(program.trace().header().getTraceId()); schedule.traceId != id) {
      fail(Status::BadFile, "{} is a schedule of trace {}, and {} is trace {}", *schedule_, schedule.traceId, trace_,
           id);
    }
    if (schedule.engine != "gpu" && schedule.engine != "cpu")
      fail(Status::BadFile, "{} is for the unknown engine \"{}\"", *schedule_, schedule.engine);
    requireLegal(program, schedule.decisions);
    return schedule;
  }

  bool choosesCpu(const Schedule& schedule) const {
    if (!residentBlocks_ && schedule.engine != "cpu") return engine_ ? engine_ == "cpu" : !device_ && !hasGpu();
    if (engine_ != "gpu") return true;
    fail(Status::Usage, "{} needs the CPU engine", residentBlocks_ ? "--resident-blocks" : *schedule_);
  }

  Report runOnEngine(const Program& program, const Patience& patience, const std::function<void(OpId)>& beat) const {
    const Schedule schedule = schedule_ ? legalSchedule(program) : Schedule();
    const bool onCpu = choosesCpu(schedule);
    const MakeScheduler scheduler = [&] {
      if (seed_) return seededScheduler(program, *seed_, onCpu);
      return schedule_ ? scriptedScheduler(program, schedule.decisions) : recordedOrder();
    };
    keepResultsApart();
    if (!onCpu) {
      const Card card = openCard(program);
      say(fmt::format("replaying on GPU {} ({})", card.device(), text(card.description().getName())));
      return replayOnGpu(card, program, scheduler, patience, beat);
    }
    say(engine_ || residentBlocks_ || schedule.engine == "cpu"
            ? "replaying on the CPU engine"
            : "replaying on the CPU engine, as there is no GPU here");
    const PtxCode code(program.trace());
    if (!code.refusal().empty()) refuse(program, Error(Status::CannotRun, code.refusal()));
    return replayOnCpu(code, program, scheduler, residentBlocks_.value_or(schedule.residentBlocks), patience, beat);
  }

  int replay(const Patience& patience, Heartbeat& heartbeat) const {
    for (const auto& input : {std::optional(trace_), schedule_}) {
      std::error_code missing;
      if (input && saveAs_ && std::filesystem::equivalent(*input, *saveAs_, missing)) {
        fail(Status::Usage, "--save-schedule would overwrite {}", *input);
      }
    }
    const TraceReader trace(trace_);
    const Program program(trace);
    const Report report = runOnEngine(program, patience, [&](OpId op) { heartbeat.beat(op); });
    const ReplayContext context{trace_, saveSchedule(report), seed_, program.stopReason()};
    json_ ? printJsonReport(report, context) : printTextReport(report, context);
    flushResults();
    if (!program.stopReason().empty()) say("replay stopped early: " + program.stopReason());
    if (!report.findings.empty()) return static_cast<int>(Status::Finding);
    return static_cast<int>(program.stopReason().empty() ? Status::Ok : Status::CannotRun);
  }

  Card openCard(const Program& program) const {
    try {
      return {program, static_cast<int>(device_.value_or(0))};
    } catch (const Error& error) {
      refuse(program, error);
    }
  }

  [[noreturn]] static void refuse(const Program& program, const Error& error) {
    fail(error.status(), "{}{}{}", error.what(), program.stopReason().empty() ? "" : ". Besides, ",
         program.stopReason());
  }

  // A schedule that cannot be saved must not cost the report.
  std::string saveSchedule(const Report& report) const {
    if (!saveAs_ && (schedule_ || report.findings.empty())) return schedule_.value_or("");
    const std::string content = formatSchedule(report.schedule);
    const ByteView bytes(reinterpret_cast<const std::uint8_t*>(content.data()), content.size());
    try {
      std::filesystem::path path = saveAs_.value_or(out_.value_or("rewarp-out"));
      if (!saveAs_) {
        std::filesystem::create_directories(path);
        path /= fmt::format("{}-{:012x}.json", report.findings.front().kind, hash64(bytes) >> 16);
      }
      PrivateFile(path).write(0, bytes);
      return path;
    } catch (const std::system_error& error) {
      say(fmt::format("the schedule is not saved: {}", error.what()));
      return {};
    }
  }

  std::string trace_;
  std::optional<std::string> engine_;
  std::optional<std::uint64_t> device_;
  std::optional<std::uint64_t> residentBlocks_;
  std::optional<std::uint64_t> seed_;
  std::optional<std::string> schedule_;
  std::optional<std::string> out_;
  std::optional<std::string> saveAs_;
  std::optional<std::uint64_t> hangSeconds_;
  bool inProcess_ = false;
  bool json_ = false;
};

}  // namespace

VerbEntry replayVerb() {
  static Replay verb;
  return {"replay", "Run a trace again and check every download", verb};
}

}  // namespace rewarp
