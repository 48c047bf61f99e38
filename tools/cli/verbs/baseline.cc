#include <fmt/format.h>

#include <fstream>

#include "format/base/error.h"
#include "format/base/words.h"
#include "replayer/fuzz/known_findings.h"
#include "tools/cli/common/output_file.h"
#include "tools/cli/common/verb.h"
#include "tools/reports/gathered.h"

namespace rewarp {
namespace {

std::vector<std::string> listResults(const std::vector<std::string>& given) {
  std::set<std::string> paths;
  for (const std::string& input : given) {
    paths.merge(std::filesystem::is_directory(input) ? resultsBelow(input) : std::set{input});
  }
  // An empty baseline in place of a good one would be a poor answer to a mistyped folder.
  if (paths.empty())
    fail(Status::Usage, "there are no results in {}: run replay, fuzz, check or diff with --out",
         fmt::join(given, ", "));
  return {paths.begin(), paths.end()};
}

std::vector<FindingIdentity> identitiesIn(const SavedRun& run, Sources& sources) {
  std::vector<FindingIdentity> all;
  for (const std::vector<SavedFinding>* list : {&run.findings, &run.known}) {
    for (const SavedFinding& saved : *list) {
      // Older releases saved none.
      std::ranges::copy(saved.identities.empty() ? identitiesOf(saved.finding, sources) : saved.identities,
                        std::back_inserter(all));
    }
  }
  return all;
}

class BaselineVerb final : public Verb {
 public:
  void declare(Arguments& arguments) override {
    arguments.required("DIR", inputs_, "Folders that --out filled, folders of those, or files of results");
    arguments.text("-o,--output", output_, "The file to write, for --baseline [standard output]");
  }

  int run(char** /*commandLine*/) override {
    const std::vector<std::string> paths = listResults(inputs_);
    OutputFile printed(output_, paths);
    Sources sources(std::vector<std::string>{});
    KnownFindings known;
    for (const std::string& path : paths) {
      const SavedRun run = readResults(path);
      if (!run.stopped.empty()) say(fmt::format("{} stopped early, and may lack findings: {}", run.name, run.stopped));
      known.addRun(identitiesIn(run, sources));
    }
    if (!output_) {
      printed.write(known.format());
      printed.flush();
      return 0;
    }
    // It is meant for a repository, so it is not private as other files are.
    replaceFile(*output_, [&](const std::string& unfinished) {
      std::ofstream file(unfinished);
      file << known.format() << std::flush;
      checkErrno(file.good(), "cannot write " + *output_);
    });
    say(fmt::format("wrote {}: {} from {} of results", *output_, counted(known.size(), "entry", "entries"),
                    counted(paths.size(), "file")));
    return 0;
  }

 private:
  std::vector<std::string> inputs_;
  std::optional<std::string> output_;
};

}  // namespace

VerbEntry baselineVerb() {
  static BaselineVerb verb;
  return {"baseline", "Write down the findings of saved results as known, so that only new ones fail a run", verb};
}

}  // namespace rewarp
