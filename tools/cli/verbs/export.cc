#include "tools/cli/common/output_file.h"
#include "tools/cli/common/verb.h"
#include "tools/reports/console.h"
#include "tools/reports/writers.h"

namespace rewarp {
namespace {

class ExportVerb final : public Verb {
 public:
  void declare(Arguments& arguments) override {
    arguments.required("TRACE", trace_, "The trace to export");
    arguments.choice("--format", format_, {"perfetto"}, "What to write [perfetto]");
    arguments.text("-o,--output", output_, "The file to write [standard output]");
    arguments.list("--findings", folders_, "A folder that fuzz or replay wrote, whose findings are to be marked");
  }

  int run(char** /*commandLine*/) override {
    const TraceReader trace(trace_);
    ReportInputs inputs(folders_);
    inputs.traces = {trace_};
    std::vector<std::string> read = inputs.results;
    read.push_back(trace_);
    OutputFile output(output_, read);
    std::vector<SavedFinding> findings;
    for (const SavedRun& run : gatherRuns(inputs)) {
      std::ranges::copy_if(run.findings, std::back_inserter(findings), [&](const SavedFinding& saved) {
        return withoutStartMark(saved.traceId) == text(trace.header().getTraceId());
      });
    }
    if (findings.empty() && !folders_.empty()) say("there is no finding of this trace to mark");
    const Program program = Program::forViewing(trace);
    writePerfetto(program, findings, [&](std::string_view piece) { output.write(piece); });
    output.flush();
    if (!program.stopReason().empty()) say("the timeline ends early: " + program.stopReason());
    return 0;
  }

 private:
  std::string trace_;
  std::optional<std::string> format_;
  std::optional<std::string> output_;
  std::vector<std::string> folders_;
};

}  // namespace

VerbEntry exportVerb() {
  static ExportVerb verb;
  return {"export", "Write a trace as a timeline for Perfetto", verb};
}

}  // namespace rewarp
