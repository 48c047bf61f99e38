#include <fmt/format.h>

#include <filesystem>
#include <set>

#include <algorithm>
#include "format/error.h"
#include "format/file.h"
#include "tools/console.h"
#include "tools/rank_report.h"
#include "tools/verb.h"

namespace rewarp {
namespace {

class ReportVerb final : public Verb {
 public:
  void declare(Arguments& arguments) override {
    arguments.required("DIR", inputs_, "Traces, or folders of them");
    arguments.choice("--format", format_, {"text"}, "What to write [text]");
    arguments.text("-o,--output", output_, "The file to write [standard output]");
  }

  int run(char** /*commandLine*/) override {
    const std::vector<std::string> traces = listTraces();
    for (std::error_code missing; const std::string& trace : traces) {
      if (output_ && std::filesystem::equivalent(trace, *output_, missing))
        fail(Status::Usage, "-o would overwrite {}", trace);
    }
    const std::vector<std::string> lines = reportRanks(traces);
    if (output_) {
      PrivateFile(*output_).write(0, bytesOfText(fmt::format("{}\n", fmt::join(lines, "\n"))));
    } else {
      std::ranges::for_each(lines, print);
    }
    return 0;
  }

 private:
  std::vector<std::string> listTraces() const {
    std::vector<std::string> traces;
    for (const std::string& input : inputs_) {
      if (!std::filesystem::is_directory(input)) {
        traces.push_back(input);
        continue;
      }
      std::set<std::string> found;
      for (const auto& entry : std::filesystem::directory_iterator(input)) {
        if (entry.path().extension() == ".rwt") found.insert(entry.path());
      }
      if (found.empty()) fail(Status::Usage, "{} holds no .rwt file", input);
      traces.insert(traces.end(), found.begin(), found.end());
    }
    return traces;
  }

  std::vector<std::string> inputs_;
  std::optional<std::string> format_;
  std::optional<std::string> output_;
};

}  // namespace

VerbEntry reportVerb() {
  static ReportVerb verb;
  return {"report", "Show side by side where each process of a job stopped", verb};
}

}  // namespace rewarp
