#include <filesystem>

#include "format/base/error.h"
#include "format/base/words.h"
#include "format/container/recovery.h"
#include "format/model/names.h"
#include "tools/cli/common/verb.h"
#include "tools/reports/console.h"

namespace rewarp {
namespace {

class Recover final : public Verb {
 public:
  void declare(Arguments& arguments) override {
    arguments.required("TRACE", trace_, "The cut or damaged trace, which is left as it is");
    arguments.required("-o,--output", output_, "The trace to write");
  }

  int run(char** /*commandLine*/) override {
    const InputFile file(trace_);
    std::error_code missing;
    if (std::filesystem::equivalent(trace_, output_, missing)) {
      fail(Status::Usage, "{} is the trace itself: name another file, so that nothing is lost", output_);
    }
    const std::vector<IndexEntry> chunks = scanChunks(file);
    Recovery kept;
    replaceFile(output_, [&](const std::string& unfinished) {
      kept = recoverTrace(file, chunks, std::make_unique<PrivateFile>(unfinished));
    });
    print(fmt::format("wrote {}: kept {} with {}, skipped {}", output_, counted(kept.chunks, "chunk"),
                      counted(kept.operations, "operation"), formatBytes(kept.skippedBytes)));
    if (kept.lostOperations > 0)
      print(fmt::format("{} lost; replay stops at the first",
                        counted(kept.lostOperations, "operation is", "operations are")));
    return 0;
  }

 private:
  std::string trace_;
  std::string output_;
};

}  // namespace

VerbEntry recoverVerb() {
  static Recover verb;
  return {"recover", "Make a whole trace of every whole chunk of a cut or damaged one", verb};
}

}  // namespace rewarp
