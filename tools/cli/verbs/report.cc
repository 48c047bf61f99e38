#include <fmt/format.h>

#include "format/base/words.h"
#include "format/model/names.h"
#include "tools/cli/common/output_file.h"
#include "tools/cli/common/verb.h"
#include "tools/reports/ranks.h"
#include "tools/reports/writers.h"

namespace rewarp {
namespace {

std::string textReport(const ReportInputs& inputs) {
  std::vector<std::string> lines =
      inputs.traces.empty() ? std::vector<std::string>() : reportRanks(sortIntoJobs(inputs.traces));
  ReportInputs results = inputs;
  results.traces.clear();
  for (const SavedRun& run : gatherRuns(results)) {
    if (!lines.empty()) lines.emplace_back();
    lines.push_back(printable(fmt::format("{}: {}; {}{}{}{}", run.name, counted(run.runs, "run"),
                                          counted(run.findings.size(), "finding"),
                                          run.known.empty() ? "" : fmt::format("; {} known", run.known.size()),
                                          run.stopped.empty() ? "" : "; stopped early: ", run.stopped)));
    for (const SavedFinding& saved : run.findings)
      std::ranges::transform(saved.text, std::back_inserter(lines), printable);
    std::ranges::transform(run.remarks, std::back_inserter(lines), printable);
  }
  return fmt::format("{}\n", fmt::join(lines, "\n"));
}

class ReportVerb final : public Verb {
 public:
  void declare(Arguments& arguments) override {
    arguments.required("DIR", inputs_, "Folders that replay, fuzz, check or diff wrote, traces, or folders of those");
    arguments.choice("--format", format_, {"text", "html", "sarif", "junit"}, "What to write [text]");
    arguments.text("-o,--output", output_, "The file to write [standard output]");
    arguments.list("--source", sourceFolders_, "A folder to look for source files in");
  }

  int run(char** /*commandLine*/) override {
    const ReportInputs inputs(inputs_);
    const bool isText = format_.value_or("text") == "text";
    const std::vector<SavedRun> runs = isText ? std::vector<SavedRun>() : gatherRuns(inputs);
    std::vector<std::string> read = inputs.traces;
    read.insert(read.end(), inputs.results.begin(), inputs.results.end());
    for (const SavedRun& run : runs) {
      for (const SavedFinding& saved : run.findings)
        read.insert(read.end(), {saved.finding.reproducer.tracePath, saved.finding.reproducer.schedulePath});
    }
    OutputFile output(output_, read);
    Sources sources(sourceFolders_);
    output.write(isText               ? textReport(inputs)
                 : format_ == "html"  ? htmlReport(runs, sources)
                 : format_ == "sarif" ? sarifReport(runs, sources)
                                      : junitReport(runs));
    output.flush();
    return 0;
  }

 private:
  std::vector<std::string> inputs_;
  std::optional<std::string> format_;
  std::optional<std::string> output_;
  std::vector<std::string> sourceFolders_;
};

}  // namespace

VerbEntry reportVerb() {
  static ReportVerb verb;
  return {"report", "Write findings as text, HTML, SARIF or JUnit, and show where each process of a job stopped", verb};
}

}  // namespace rewarp
