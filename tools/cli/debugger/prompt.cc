#include "tools/cli/debugger/prompt.h"

#include <editline/readline.h>

#include <clocale>
#include <ranges>

#include "replayer/debug/words.h"
#include "tools/reports/console.h"

namespace rewarp::debug {
namespace {

constexpr std::streamsize kLongestLine = 65536;

char* nextCompletion(const char* start, int skipped) {
  for (const Command& command : allCommands()) {
    if (command.name.starts_with(start) && skipped-- == 0) return strdup(command.name.c_str());
  }
  return nullptr;
}

int reportError(const std::string& place) {
  const Error error = currentError();
  flushResults();
  say(place + error.what());
  return static_cast<int>(error.status());
}

}  // namespace

void runLines(Session& session, std::istream& input, const std::string& name, bool isScript, int& status,
              std::size_t firstLine) {
  std::string buffer(kLongestLine + 1, 0);
  for (std::size_t number = firstLine; input.peek() != EOF; ++number) {
    const std::string place = fmt::format("{}:{}: ", name, number);
    if (!input.getline(buffer.data(), kLongestLine + 1))
      fail(Status::BadFile, "{}a line is over {} bytes long", place, kLongestLine);
    std::string_view line(buffer.data(), input.gcount() - (input.eof() ? 0 : 1));
    if (line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
    try {
      for (const auto command : std::views::split(line, '\r'))
        execute(session, std::string(command.begin(), command.end()));
      flushResults();
    } catch (const std::exception&) {
      const int failed = reportError(place);
      if (status == 0) status = failed;
      if (isScript) return;
    }
  }
}

void runInteractively(Session& session) {
  std::setlocale(LC_CTYPE, "");
  // The ncurses of a package knows only the folder that it was built in. An empty entry stands for that one.
  setenv("TERMINFO_DIRS", ":/etc/terminfo:/lib/terminfo:/usr/share/terminfo", 0);
  rl_attempted_completion_function = [](const char* start, int at, int) {
    return at == 0 ? rl_completion_matches(start, nextCompletion) : nullptr;
  };
  catchInterrupts();
  for (std::string repeat;;) {
    flushResults();
    const std::unique_ptr<char, decltype(&std::free)> typed(readline("(rewarp) "), std::free);
    if (!typed) {
      print("");
      if (takeInterrupt()) continue;
      return;
    }
    const std::string line = withoutBlanks(typed.get());
    if (!line.empty()) add_history(line.c_str());
    try {
      const std::string previous = std::exchange(repeat, {});
      repeat = execute(session, line.empty() ? previous : line);
    } catch (const History::Interrupted&) {
      continue;
    } catch (const std::exception&) {
      reportError("");
    }
  }
}

}  // namespace rewarp::debug
