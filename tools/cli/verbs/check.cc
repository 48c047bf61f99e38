#include "tools/cli/common/check_list.h"
#include "tools/cli/common/trace_list.h"
#include "tools/cli/jobs/fuzz_jobs.h"

namespace rewarp {
namespace {

class Check final : public Verb {
 public:
  void declare(Arguments& arguments) override {
    arguments.required("TRACE", traces_, "The trace to check; or the folder or traces of a job");
    campaign_.flags.declare(arguments);
    arguments.text("--checks", checks_, kHelpOfChecks);
    arguments.text("--kernels", kernels_,
                   "GPU engine: hand over those kernels whose names contain one of these, with commas between");
    arguments.flag("--no-hand-over", noHandOver_, "GPU engine: hand no launch to the CPU engine");
  }

  int run(char** /*commandLine*/) override {
    campaign_.trace = traces_.front();
    if (namesSeveral(traces_)) campaign_.job = traces_;
    chooseOptions();
    campaign_.jobs = 1;
    campaign_.filter = campaign_.flags.readFilter();
    campaign_.engine = campaign_.flags.chooseEngine();
    campaign_.budget.start(std::nullopt);
    ReportContext& context = campaign_.context;
    context.engine = capabilitiesOf(campaign_.engine).name;
    Report report = campaign_.job.empty() ? fuzzTrace(campaign_) : fuzzJobs(campaign_, std::nullopt);
    report.runs = std::min<std::uint64_t>(report.runs, 1);

    campaign_.publish(report, context);
    printReport(report, context, campaign_.flags.json);
    flushResults();
    if (!context.stopReason.empty()) say("the check stopped early: " + context.stopReason);
    if (!report.findings.empty()) return static_cast<int>(Status::Finding);
    const bool isWhole = context.stopReason.empty() && !campaign_.incomplete && report.unchecked == 0;
    return static_cast<int>(isWhole ? Status::Ok : Status::CannotRun);
  }

 private:
  void chooseOptions() {
    CampaignOptions& options = campaign_.options;
    options = optionsOfCheck(checks_ ? parseChecks(*checks_) : defaultChecks());
    if (kernels_) options.focus.kernels = splitAtCommas(*kernels_);
    if (noHandOver_) options.handOverTime = {};
  }

  Fuzzing campaign_;
  std::vector<std::string> traces_;
  std::optional<std::string> checks_;
  std::optional<std::string> kernels_;
  bool noHandOver_ = false;
};

}  // namespace

VerbEntry checkVerb() {
  static Check verb;
  return {"check", "Find uninitialised values, overruns, stale buffers and the first NaN", verb};
}

}  // namespace rewarp
