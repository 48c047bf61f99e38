#include <fstream>
#include <iostream>
#include <sstream>

#include "tools/cli/debugger/prompt.h"
#include "tools/cli/debugger/target.h"
#include "tools/reports/console.h"

namespace rewarp {
namespace {

class DebugVerb final : public Verb {
 public:
  void declare(Arguments& arguments) override {
    target_.declare(arguments);
    arguments.each(
        "-x,--script", [this](const std::string& path) { inputs_.emplace_back(path, true); },
        "Run the commands in this file");
    arguments.each(
        "--ex", [this](const std::string& line) { inputs_.emplace_back(line, false); }, "Run this command; also -ex");
    arguments.spell("-ex", "--ex");
    arguments.flag("--batch", batch_, "Then leave, and read no standard input");
  }

  int run(char** /*commandLine*/) override {
    for (const auto& [path, isFile] : inputs_) {
      if (isFile) InputFile{path};  // refuses a missing script before the replay starts
    }
    target_.check();
    debug::Session session = target_.makeSession(print);
    if (target_.startsAtFinding()) session.startAtFinding();
    int status = 0;
    try {
      for (std::size_t commands = 0; const auto& [input, isFile] : inputs_) {
        std::ifstream file(isFile ? input : "");
        std::istringstream line(input);
        if (status == 0)
          debug::runLines(session, isFile ? static_cast<std::istream&>(file) : line, isFile ? input : "--ex", true,
                          status, isFile ? 1 : ++commands);
      }
      if (batch_) return status;
      if (isatty(STDIN_FILENO) != 0) {
        debug::runInteractively(session);
      } else {
        debug::runLines(session, std::cin, "stdin", false, status);
      }
    } catch (const debug::Quit&) {
      return status;
    }
    return status;
  }

 private:
  debug::Target target_;
  std::vector<std::pair<std::string, bool>> inputs_;  // a path, or else a command
  bool batch_ = false;
};

}  // namespace

VerbEntry debugVerb() {
  static DebugVerb verb;
  return {"debug", "Step through a replay, forwards and backwards, down to one GPU thread", verb};
}

}  // namespace rewarp
