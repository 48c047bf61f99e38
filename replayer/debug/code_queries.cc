// Where a thread is: its frames, its source and its PTX.
#include "format/base/numbers.h"
#include "format/model/names.h"
#include "replayer/analysis/run_findings.h"
#include "replayer/analysis/sites.h"
#include "replayer/debug/breakpoint_matcher.h"
#include "replayer/debug/queries.h"

namespace rewarp::debug {
namespace {

constexpr std::uint32_t kLinesListed = 10;
constexpr std::uint32_t kStatementsAround = 6;

std::string describe(const SourceFrame& frame) {
  return frame.file.empty() ? frame.function : fmt::format("{} at {}:{}", frame.function, frame.file, frame.line);
}

// On one line, with single spaces.
std::string statementAt(const KernelMap& map, std::uint32_t instruction) {
  std::string plain;
  for (const char c : map.listing.steps[instruction].draft.statement) {
    const bool blank = std::isspace(static_cast<unsigned char>(c)) != 0;
    if (!blank || !plain.ends_with(' ')) plain += blank ? ' ' : c;
  }
  return plain.empty() ? "(a jump of the engine's)" : plain + ';';
}

void saySourceLine(QueryContext& context, const SourceLine& at) {
  const std::vector<std::string>& lines = context.sources.linesOf(at.file);
  if (at.line - 1 < lines.size()) context.say("{:<7} {}", at.line, lines[at.line - 1]);
}

void sayEnd(QueryContext& context) {
  const StoppedReplay& replay = context.scope.replay;
  if (replay.end == nullptr) return;
  if (replay.end->end == Run::End::Finished) {
    context.say("The replay has ended: {} of {} outputs differ from the recording.", replay.outputs.unequal().size(),
                replay.outputs.checked().size());
    if (!replay.program.stopReason().empty()) context.say("It ended early: {}.", replay.program.stopReason());
  } else if (replay.end->end == Run::End::Hang) {
    context.say("The replay hangs in {}. `info finding` says why.",
                replay.program.describe(replay.end->unfinished.front()));
  } else {
    context.say("The replay faults: {}.",
                reportRun(replay.program, *replay.end, replay.outputs, {}).findings.back().summary);
  }
  if (!replay.outputs.unequal().empty()) context.say("{}", replay.wrongOutput(0).text);
}

void sayThread(QueryContext& context) {
  using State = cpu::Warp::LaneState::State;
  const Scope& scope = context.scope;
  const ThreadView& thread = scope.liveThread();
  const State state = thread.standing.state;
  context.say("[{} of {}{}]", thread.id.describe(), scope.replay.program.describe(thread.id.launch),
              state == State::AtBarrier   ? ", waiting at a barrier"
              : state == State::Gathering ? ", waiting for other lanes"
                                          : "");
  const SourceFrame frame = scope.frames()[scope.level()];
  context.say("{}", describe(frame));
  saySourceLine(context, {std::string(frame.file), frame.line});
  const std::uint32_t at = KernelMap::shownAt(thread.standing, frame.call);
  if (frame.file.empty() || context.query.format == "i") context.say("=> {:<4} {}", at, statementAt(scope.map(), at));
}

void sayBacktrace(QueryContext& context) {
  const Scope& scope = context.scope;
  const auto vertex = scope.hasLiveThread() ? std::optional(scope.subject->id.launch) : vertexInView(scope);
  if (!vertex) fail(Status::Usage, "nothing runs here");
  std::size_t number = 0;
  if (scope.hasLiveThread()) {
    const std::vector<SourceFrame> frames = scope.frames();
    for (std::size_t level = frames.size(), chosen = scope.level(); level-- > 0; ++number) {
      context.say("{} #{:<2} {}{}", level == chosen ? '*' : ' ', number, describe(frames[level]),
                  frames[level].isInlined ? " (inlined)" : "");
    }
  }
  const Operation::Reader op = scope.replay.program.vertex(*vertex).op->get();
  context.say("  host thread {} made {}", op.getThread(), scope.replay.program.describe(*vertex));
  const auto native = scope.replay.program.trace().site(op.getSite());
  for (unsigned i = indexOfCaller(native); i < native.size(); ++i) context.say("      {}", describeFrame(native[i]));
  for (const auto frame : scope.replay.program.trace().site(op.getPythonSite()))
    context.say("      {}", describeFrame(frame));
}

// Frames are numbered from the innermost, as in gdb.
void chooseFrame(QueryContext& context, int direction) {
  const std::string& argument = context.query.argument;
  const auto count = argument.empty() ? std::optional<std::uint64_t>(std::abs(direction)) : parseNumber(argument);
  const std::uint64_t size = context.scope.frames().size();
  const std::uint64_t from = direction != 0 || argument.empty() ? size - 1 - context.scope.level() : 0;
  const std::uint64_t number = direction < 0 ? from - count.value_or(0) : from + count.value_or(0);
  if (!count || *count >= size || number >= size) fail(Status::Usage, "the thread has the frames 0 to {}", size - 1);
  context.answer.view = context.scope.view;
  context.answer.view->level = size - 1 - number;
  const SourceFrame frame = context.scope.frames()[size - 1 - number];
  context.say("#{} {}", number, describe(frame));
  saySourceLine(context, {std::string(frame.file), frame.line});
}

// The whole path of a file that the user named by its end.
std::string pathOf(const Scope& scope, const std::string& end) {
  if (const std::string own = lineInView(scope).file; endsInPath(own, end) || !scope.replay.stepsThreads())
    return endsInPath(own, end) ? own : end;
  for (const auto& [function, kernel] : scope.replay.code().kernels()) {
    for (const cpu::Kernel::Location& location : kernel->locations) {
      if (endsInPath(location.file, end)) return std::string(location.file);
    }
  }
  return end;
}

void listSource(QueryContext& context) {
  const SourceLine here = lineInView(context.scope);
  const auto asked = context.query.argument.empty() ? here : parseLine(context.scope, context.query.argument);
  if (!asked) fail(Status::Usage, "`list` takes LINE or FILE:LINE");
  if (asked->file.empty()) fail(Status::Usage, "no source line is known here: build with -lineinfo, or `disassemble`");
  const std::string path = pathOf(context.scope, asked->file);
  const std::vector<std::string>& lines = context.sources.linesOf(path);
  if (lines.empty()) fail(Status::Usage, "{} is not on this machine: name its folder with --source", path);
  const std::uint64_t first = std::max(asked->line, kLinesListed / 2 + 1) - kLinesListed / 2;
  if (first > lines.size()) fail(Status::Usage, "{} has only {} lines", path, lines.size());
  for (std::uint64_t number = first; number < first + kLinesListed && number <= lines.size(); ++number)
    context.say("{:<5}{} {}", number, path == here.file && number == here.line ? "=>" : "  ", lines[number - 1]);
  context.answer.continuation = fmt::format("{}:{}", path, first + kLinesListed + kLinesListed / 2);
}

void disassemble(QueryContext& context) {
  const Scope& scope = context.scope;
  const bool all = context.query.argument == "all";
  if (!all && !context.query.argument.empty()) fail(Status::Usage, "`disassemble` takes nothing, or `all`");
  const KernelMap& map = scope.map();
  std::uint32_t here = KernelMap::shownAt(scope.liveThread().standing, scope.frames()[scope.level()].call);
  while (!map.startsStatement(here) && here > 0) --here;
  std::string lastLine;
  for (std::uint32_t at = 0; at < map.kernel.code.size(); ++at) {
    const bool isNear = at + kStatementsAround >= here && at <= here + kStatementsAround;
    if (!map.startsStatement(at) || map.listing.steps[at].routine != map.listing.steps[here].routine ||
        !(all || isNear))
      continue;
    if (const std::string line = describe(map.framesAt(at).back()); std::exchange(lastLine, line) != line)
      context.say("{}", line);
    const auto target = map.listing.steps[at].draft.target;
    context.say("{} {:<4} {}{}", at == here ? "=>" : "  ", at, statementAt(map, at),
                target ? fmt::format("  // to {}", *target) : "");
  }
}

}  // namespace

std::optional<VertexId> vertexInView(const Scope& scope) {
  return scope.replay.vertex ? scope.replay.vertex : scope.launch();
}

SourceLine lineInView(const Scope& scope) {
  if (scope.hasLiveThread()) {
    const SourceFrame frame = scope.frames()[scope.level()];
    return {std::string(frame.file), frame.line};
  }
  const auto vertex = vertexInView(scope);
  const Site site = vertex ? siteOf(scope.replay.program, *vertex) : Site();
  return site.python.file.empty() ? site.call : site.python;
}

std::optional<SourceLine> parseLine(const Scope& scope, const std::string& text) {
  const std::size_t colon = text.rfind(':');
  const auto line = parseNumber(text.substr(colon + 1));
  if (!line || *line > UINT32_MAX) return std::nullopt;
  return SourceLine{colon == std::string::npos ? lineInView(scope).file : text.substr(0, colon),
                    static_cast<std::uint32_t>(*line)};
}

void sayWhere(QueryContext& context) {
  const Scope& scope = context.scope;
  sayEnd(context);
  if (scope.replay.vertex) {
    const Site site = siteOf(scope.replay.program, *scope.replay.vertex);
    const bool onStream = site.stream != 0 && scope.replay.program.vertex(*scope.replay.vertex).point != Point::Submit;
    context.say("Before {}, on {} {}", site.description, onStream ? "stream" : "host thread",
                onStream ? site.stream : site.thread);
    saySourceLine(context, site.python.file.empty() ? site.call : site.python);
  }
  if (scope.hasLiveThread()) {
    sayThread(context);
  } else if (scope.subject && scope.replay.gridOf(scope.subject->id.launch) != nullptr) {
    context.say("[{}]", explainState(scope.replay, *scope.subject));
  }
}

QueryHandlers codeQueries() {
  return {{Query::Kind::Where, sayWhere},
          {Query::Kind::Ending, sayEnd},
          {Query::Kind::Backtrace, sayBacktrace},
          {Query::Kind::Frame, [](QueryContext& context) { chooseFrame(context, 0); }},
          {Query::Kind::Up, [](QueryContext& context) { chooseFrame(context, 1); }},
          {Query::Kind::Down, [](QueryContext& context) { chooseFrame(context, -1); }},
          {Query::Kind::List, listSource},
          {Query::Kind::Disassemble, disassemble}};
}

}  // namespace rewarp::debug
