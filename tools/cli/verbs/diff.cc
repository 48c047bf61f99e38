#include "replayer/diff/diff.h"

#include "replayer/run/worker_pool.h"
#include "tools/cli/common/engine_flags.h"
#include "tools/cli/common/trace_list.h"
#include "tools/reports/console.h"
#include "tools/reports/results.h"

namespace rewarp {
namespace {

class Diff final : public Verb {
 public:
  void declare(Arguments& arguments) override {
    arguments.required("A", paths_[0], "One trace");
    arguments.required("B", paths_[1], "Another recording of the same program");
    flags_.declareEngine(arguments);
    flags_.declareResults(arguments);
  }

  int run(char** /*commandLine*/) override {
    for (const std::string& path : paths_) {
      if (namesSeveral({path}))
        fail(Status::Usage, "{} is a folder: diff takes two traces. `rewarp trim FOLDER --rank N` makes one of a rank",
             path);
    }
    const FindingFilter filter = flags_.readFilter();
    const diff::Both<TraceReader> traces = {flags_.openTrace(paths_[0]), flags_.openTrace(paths_[1])};
    const diff::Both<Program> programs = {Program(traces[0]), Program(traces[1])};
    const EngineKind engine = flags_.chooseEngine();
    ReportContext context{capabilitiesOf(engine).name, {}, {}};
    Report report = areOneRecording(traces) ? reportOnOneRecording() : compare(programs, engine, filter, context);
    for (Finding& finding : report.findings) {
      finding.reproducer.tracePath = paths_[0];
      finding.reproducer.schedule.traceId = text(traces[0].header().getTraceId());
    }
    filter.apply(report, context);
    context.traceId = text(traces[0].header().getTraceId());
    saveResults(report, context, {"diff", paths_[0], paths_[1]}, flags_.out(),
                flags_.namesOut() || !report.findings.empty());
    printReport(report, context, flags_.json);
    if (!flags_.json && report.findings.empty() && context.stopReason.empty())
      print(!context.known.empty()      ? "no new difference"
            : report.suppressed.empty() ? "no difference"
                                        : "no difference but the suppressed");
    flushResults();
    if (!report.findings.empty()) return static_cast<int>(Status::Finding);
    if (!context.stopReason.empty()) fail(Status::CannotRun, "the comparison stopped early: {}", context.stopReason);
    return static_cast<int>(Status::Ok);
  }

 private:
  // `trim` and `recover` keep a trace's id.
  static bool areOneRecording(const diff::Both<TraceReader>& traces) {
    return traces[0].header().getTraceId() == traces[1].header().getTraceId() &&
           traces[0].file().size() == traces[1].file().size();
  }

  static Report reportOnOneRecording() {
    Report report;
    report.runs = 0;
    report.notes = {"A and B are one recording, so neither was replayed: `rewarp replay` compares it with its replay"};
    report.coverage.ending = "at the start";
    return report;
  }

  Report compare(const diff::Both<Program>& programs, EngineKind engine, const FindingFilter& filter,
                 ReportContext& context) const {
    ReplayOptions options = flags_.optionsToFollow({}, engine);
    options.patches = capabilitiesOf(engine).needsPatches;
    keepResultsApart();
    say("replaying both on " + flags_.describeChoice(engine));
    const auto poolOf = [&](int side) {
      return [&, side] { return std::make_unique<WorkerPool>(paths_[side], options, 1); };
    };
    diff::Recording a("A", programs[0], options, poolOf(0));
    diff::Recording b("B", programs[1], options, poolOf(1));
    a.shareCardWith(b);
    b.shareCardWith(a);
    Report report = diff::compare(a, b, filter.suppressions, filter.known);
    for (const diff::Recording* recording : {&a, &b}) {
      const Program& program = recording->program();
      const Report& own = recording->firstRun().report;
      const std::string& path = paths_[recording == &a ? 0 : 1];
      context.traces.push_back({path, text(program.trace().header().getTraceId()), program.rank(), own.digest,
                                own.checked, own.differing, own.rounding});
      if (!program.stopReason().empty()) context.stopReason = fmt::format("in {}, {}", path, program.stopReason());
      if (program.peerData().hasStandIns()) {
        context.stopReason =
            fmt::format("{} lacks what other ranks sent to operation {}: `rewarp trim FOLDER --rank N` adds that", path,
                        program.peerData().firstStandIn());
      }
    }
    return report;
  }

  diff::Both<std::string> paths_;
  EngineFlags flags_;
};

}  // namespace

VerbEntry diffVerb() {
  static Diff verb;
  return {"diff", "Name the first operation at which two recordings part", verb};
}

}  // namespace rewarp
