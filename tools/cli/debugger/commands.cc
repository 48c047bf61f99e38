#include "tools/cli/debugger/commands.h"

#include <fmt/format.h>

#include <ranges>
#include "format/base/numbers.h"
#include "replayer/debug/words.h"

namespace rewarp::debug {
namespace {

using Invocation = const Command::Call&;
using Repeat = Command::Repeat;
using Takes = Command::Takes;

// As in gdb, any start of a name will do that no other shares.
std::string complete(const std::string& word, const std::vector<std::string>& names, const char* what) {
  std::vector<std::string> fitting;
  std::ranges::copy_if(names, std::back_inserter(fitting),
                       [&](const std::string& name) { return name.starts_with(word); });
  if (std::ranges::count(fitting, word) > 0) return word;
  if (fitting.size() == 1) return fitting.front();
  if (fitting.empty()) fail(Status::Usage, "there is no {} \"{}\": see `help`", what, word);
  fail(Status::Usage, "the {} \"{}\" could be {}", what, word, fmt::join(fitting, ", "));
}

const Command& findCommand(const std::string& word) {
  const auto& all = allCommands();
  if (const auto found = std::ranges::find(all, word, &Command::alias); found != all.end() && !word.empty())
    return *found;
  std::vector<std::string> names(all.size());
  std::ranges::transform(all, names.begin(), &Command::name);
  return *std::ranges::find(all, complete(word, names, "command"), &Command::name);
}

using Handler = std::function<void(Invocation)>;

Handler show(Query::Kind kind) {
  return [kind](Invocation call) { call.session.show(kind, call.argument, call.format); };
}

Handler addBreakpoint(Query::Kind kind) {
  return [kind](Invocation call) { call.session.addBreakpoint(kind, call.argument); };
}

Handler takeSteps(Step step) {
  return [step](Invocation call) {
    const std::uint64_t count = call.argument.empty() ? 1 : parseNumber(call.argument).value_or(0);
    if (count == 0) fail(Status::Usage, "`{}` takes a count of 1 or more, not \"{}\"", call.name, call.argument);
    call.session.step(step, count);
  };
}

Handler stepForwards(Step::Size size) { return takeSteps({size, false}); }
Handler stepBackwards(Step::Size size) { return takeSteps({size, true}); }

void showCheckpoints(Invocation call) {
  call.session.history().now();  // starts the replay, which makes the first one
  call.session.print(
      fmt::format("Checkpoints at the moments: {}", fmt::join(call.session.history().checkpoints(), " ")));
}

void showCudaInfo(Invocation call) {
  const auto [word, filter] = splitFirstWord(call.argument);
  const std::string topic = complete(word, {"blocks", "kernels", "lanes", "threads", "warps"}, "CUDA topic");
  call.session.show(Query::Kind::CudaInfo, filter, topic);
}

void showInfo(Invocation call) {
  static const std::map<std::string, Handler> topics = {
      {"args", show(Query::Kind::Arguments)},
      {"breakpoints", [](Invocation inner) { inner.session.listBreakpoints(); }},
      {"checkpoints", showCheckpoints},
      {"cuda", showCudaInfo},
      {"finding", [](Invocation inner) { inner.session.showFinding(); }},
      {"locals", show(Query::Kind::Locals)},
      {"memory", show(Query::Kind::Memory)},
      {"registers", show(Query::Kind::Registers)},
      {"shared", show(Query::Kind::Shared)},
      {"streams", show(Query::Kind::Streams)},
      {"tensors", show(Query::Kind::Tensors)},
      {"warps", show(Query::Kind::Warps)},
  };
  const auto names = topics | std::views::keys;
  const auto [word, filter] = splitFirstWord(call.argument);
  const std::string topic = complete(word, {names.begin(), names.end()}, "topic");
  if (!filter.empty() && topic != "tensors" && topic != "cuda")
    fail(Status::Usage, "`info {}` takes no argument", topic);
  topics.at(topic)({call.session, topic, {}, filter});
}

void showHelp(Invocation call) {
  for (const Command& command : call.argument.empty() ? allCommands() : std::vector{findCommand(call.argument)}) {
    const std::string head =
        fmt::format("{}{}{}{}", command.name, command.alias.empty() ? "" : ", ", command.alias, command.usage);
    call.session.print(fmt::format("{:<32} {}", head, command.help));
  }
}

std::vector<Command> movingCommands() {
  return {
      {"run", "r", Takes::Nothing, "", "Go to the start, and continue",
       [](Invocation call) {
         call.session.restart();
         call.session.proceed(false);
       }},
      {"continue", "c", Takes::Nothing, "", "Go on to a breakpoint or the end",
       [](Invocation call) { call.session.proceed(false); }, Repeat::Line},
      {"step", "s", Takes::Argument, " [N]", "To the thread's next line, into calls and launches",
       stepForwards(Step::Size::Line), Repeat::Line},
      {"next", "n", Takes::Argument, " [N]", "To the thread's next line over calls; outside kernels, like nextop",
       stepForwards(Step::Size::LineOverCalls), Repeat::Line},
      {"stepi", "si", Takes::Argument, " [N]", "To the thread's next PTX statement",
       stepForwards(Step::Size::Statement), Repeat::Line},
      {"nextop", "no", Takes::Argument, " [N]", "To the next launch, copy or other step of the replay",
       stepForwards(Step::Size::Operation), Repeat::Line},
      {"finish", "", Takes::Argument, "", "Out of the function in view", stepForwards(Step::Size::OutOfFunction),
       Repeat::Line},
      {"until", "u", Takes::Argument, " [[FILE:]LINE]",
       "To a line below this one, and so out of a loop; or to that line",
       [](Invocation call) { call.session.runUntil(call.argument); }, Repeat::Line},
      {"reverse-continue", "rc", Takes::Nothing, "", "Back to a breakpoint or the start",
       [](Invocation call) { call.session.proceed(true); }, Repeat::Line},
      {"reverse-step", "rs", Takes::Argument, " [N]", "Step backwards", stepBackwards(Step::Size::Line), Repeat::Line},
      {"reverse-next", "rn", Takes::Argument, " [N]", "Next backwards", stepBackwards(Step::Size::LineOverCalls),
       Repeat::Line},
      {"reverse-stepi", "rsi", Takes::Argument, " [N]", "Stepi backwards", stepBackwards(Step::Size::Statement),
       Repeat::Line},
      {"reverse-nextop", "rno", Takes::Argument, " [N]", "Nextop backwards", stepBackwards(Step::Size::Operation),
       Repeat::Line},
      {"who-wrote", "", Takes::Argument, " ADDRESS", "Back to the last write, with the focus on its thread",
       [](Invocation call) { call.session.whoWrote(call.argument); }},
      {"rank", "", Takes::Argument, " [N]", "To that rank of the job; after who-wrote, to what wrote its part of a sum",
       [](Invocation call) { call.session.goToRank(call.argument); }},
      {"first", "", Takes::Nothing, "", "To the race's first access",
       [](Invocation call) { call.session.goToAccess(0); }},
      {"second", "", Takes::Nothing, "", "To its second", [](Invocation call) { call.session.goToAccess(1); }},
      {"goto", "", Takes::Argument, " MOMENT|op N|start|end", "Go there, past all breakpoints",
       [](Invocation call) { call.session.goTo(call.argument); }},
      {"when", "", Takes::Nothing, "", "The moment, for goto",
       [](Invocation call) { call.session.print(fmt::format("Moment {}", call.session.history().now())); }},
      {"checkpoint", "", Takes::Nothing, "", "Make it quick to come back here",
       [](Invocation call) { call.session.history().takeCheckpoint(); }},
  };
}

std::vector<Command> otherCommands() {
  return {
      {"break", "b", Takes::Argument, " PLACE [if COND]",
       "Stop at FILE:LINE, KERNEL, FUNCTION, op N or divergence; or wherever COND holds",
       addBreakpoint(Query::Kind::Break)},
      {"tbreak", "", Takes::Argument, " PLACE [if COND]", "The same, once",
       [](Invocation call) { call.session.addBreakpoint(Query::Kind::Break, call.argument, true); }},
      {"watch", "", Takes::Argument, " ADDRESS [if COND]", "Stop at a write", addBreakpoint(Query::Kind::Watch)},
      {"rwatch", "", Takes::Argument, " ADDRESS [if COND]", "Stop at a read", addBreakpoint(Query::Kind::ReadWatch)},
      {"awatch", "", Takes::Argument, " ADDRESS [if COND]", "Stop at either", addBreakpoint(Query::Kind::AccessWatch)},
      {"delete", "d", Takes::Argument, " [N...]", "Remove these breakpoints, or all",
       [](Invocation call) { call.session.deleteBreakpoints(call.argument); }},
      {"focus", "", Takes::Argument, " block B thread T",
       "Follow this thread; or `here`, the one that stopped; or `none`",
       [](Invocation call) { call.session.focus(call.argument); }},
      {"cuda", "", Takes::Argument, " block B thread T",
       "The same, also by kernel, grid, warp and lane. With no numbers, say where the focus is",
       [](Invocation call) { call.session.focus(call.argument); }},
      {"thread", "t", Takes::Argument, " T", "Follow this thread of the same block",
       [](Invocation call) { call.session.focus(call.argument.empty() ? "" : "thread " + call.argument); }},
      {"backtrace", "bt", Takes::Nothing, "", "The thread's frames, and the host's", show(Query::Kind::Backtrace)},
      {"where", "", Takes::Nothing, "", "The same", show(Query::Kind::Backtrace)},
      {"frame", "f", Takes::Argument, " [N]", "Look at that frame", show(Query::Kind::Frame)},
      {"up", "", Takes::Argument, " [N]", "Look at the caller", show(Query::Kind::Up)},
      {"down", "", Takes::Argument, " [N]", "Look at the callee", show(Query::Kind::Down)},
      {"list", "l", Takes::Argument, " [[FILE:]LINE]", "Source lines", show(Query::Kind::List), Repeat::Name},
      {"disassemble", "", Takes::Argument, " [all]", "PTX", show(Query::Kind::Disassemble)},
      {"print", "p", Takes::Format, "[/xduf] EXPRESSION",
       "A value, such as p->x, tile[threadIdx.x], a[0]@4, %r5 or $arg0[3]", show(Query::Kind::Print)},
      {"whatis", "", Takes::Argument, " EXPRESSION|TYPE", "The name of its type", show(Query::Kind::Whatis)},
      {"ptype", "", Takes::Argument, " EXPRESSION|TYPE", "Its type, with the members", show(Query::Kind::Ptype)},
      {"x", "", Takes::Format, "[/N[xduf][bhwg]] ADDRESS", "Memory", show(Query::Kind::Examine)},
      {"display", "", Takes::Format, "[/xduf] EXPRESSION", "Print it at every stop",
       [](Invocation call) { call.session.addDisplay(call.argument, call.format); }},
      {"undisplay", "", Takes::Nothing, "", "Stop that", [](Invocation call) { call.session.deleteDisplays(); }},
      {"dump", "", Takes::Argument, " FILE EXPRESSION [shape N,N]",
       "Write a tensor or buffer as bytes, or for FILE.npy as an array", show(Query::Kind::Dump)},
      {"summary", "", Takes::Argument, " TENSOR|BUFFER", "Its range and mean, and its NaNs and infinities",
       show(Query::Kind::Summary)},
      {"search", "", Takes::Format, "[/N] TENSOR|BUFFER COND",
       "The elements for which it holds, such as isnan or > 1e4", show(Query::Kind::Search)},
      {"info", "i", Takes::Argument, " TOPIC",
       "locals, args, registers, shared, memory, tensors [FILTER], warps, streams, breakpoints, checkpoints, finding, "
       "cuda threads|kernels|blocks|warps|lanes [FILTER]",
       showInfo},
      {"echo", "", Takes::Argument, " TEXT", "Print the text",
       [](Invocation call) { call.session.print(call.argument); }},
      {"help", "h", Takes::Argument, " [COMMAND]", "This list", showHelp},
      {"quit", "q", Takes::Nothing, "", "Leave", [](Invocation) { throw Quit(); }},
  };
}

}  // namespace

const std::vector<Command>& allCommands() {
  static const std::vector<Command> all = [] {
    std::vector<Command> commands = movingCommands();
    std::ranges::move(otherCommands(), std::back_inserter(commands));
    return commands;
  }();
  return all;
}

std::string execute(Session& session, const std::string& line) {
  std::string text = withoutBlanks(line);
  if (text.empty() || text.starts_with('#')) return {};
  const std::size_t end = std::min(text.find_first_of(" \t/"), text.size());
  const Command& command = findCommand(text.substr(0, end));
  Command::Call call{session, command.name, {}, withoutBlanks(text.substr(end))};
  if (command.takes == Takes::Format && call.argument.starts_with('/'))
    std::tie(call.format, call.argument) = splitFirstWord(call.argument.substr(1));
  if (command.takes == Takes::Nothing && !call.argument.empty())
    fail(Status::Usage, "`{}` takes no argument", command.name);
  takeInterrupt();
  try {
    command.run(call);
  } catch (const History::Interrupted&) {
    session.print("Interrupted.");
    session.showStop();
    throw;
  }
  if (command.repeat == Repeat::Line) return text;
  return command.repeat == Repeat::Name ? command.name : "";
}

}  // namespace rewarp::debug
