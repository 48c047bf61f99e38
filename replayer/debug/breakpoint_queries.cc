// Turns what the user types into breakpoints or a moment.
#include <fmt/format.h>

#include "format/base/numbers.h"
#include "format/model/names.h"
#include "replayer/debug/breakpoint_matcher.h"
#include "replayer/debug/queries.h"
#include "replayer/debug/words.h"

namespace rewarp::debug {
namespace {

using Kind = Breakpoint::Kind;

constexpr std::uint64_t kLargestWatch = kMiB;

// `op N` or `op N node N`, and `operation` as well.
std::optional<VertexId> parseOperation(const Program& program, const std::string& text) {
  const auto [word, rest] = splitFirstWord(text);
  if (word != "op" && word != "operation") return std::nullopt;
  const auto [operation, node] = splitAtWord(rest, "node");
  const auto number = parseNumber(operation);
  const auto index = node ? parseNumber(*node) : std::nullopt;
  if (!number || (node && (!index || *index > INT32_MAX)))
    fail(Status::Usage, "expected `op N` or `op N node N`, not \"{}\"", text);
  const WorkKey work{*number, index ? static_cast<std::int32_t>(*index) : kNoNode};
  if (const auto id = program.find(work)) return id;
  fail(Status::Usage, "the replay has no {}: see `rewarp dump`", nameOf(work));
}

// By line of one file: the kernels, or the host's stacks, that have it.
using UsersOfLines = std::map<std::uint32_t, std::set<std::uint32_t>>;

UsersOfLines kernelLinesOf(const StoppedReplay& replay, const std::string& file) {
  UsersOfLines lines;
  for (const auto& [function, kernel] : replay.code().kernels()) {
    // With -G, only DWARF knows a line that does nothing but call an inlined function.
    if (KernelSymbols::hasDebugInfo(*kernel->module)) {
      for (const auto& [path, line] : replay.mapOf(*kernel).lines()) {
        if (endsInPath(path, file)) lines[line].insert(function);
      }
    }
    for (const std::uint32_t innermost : std::set(kernel->locationOfCode.begin(), kernel->locationOfCode.end())) {
      for (std::uint32_t id = innermost; id != 0; id = kernel->locations[id].inlinedAt) {
        if (endsInPath(kernel->locations[id].file, file)) lines[kernel->locations[id].line].insert(function);
      }
    }
  }
  return lines;
}

UsersOfLines hostLinesOf(const Program& program, const std::string& file) {
  UsersOfLines lines;
  for (const std::uint32_t site : sitesOfSteps(program)) {
    const auto frames = program.trace().site(site);
    for (unsigned i = indexOfCaller(frames); i < frames.size(); ++i) {
      if (endsInPath(text(frames[i].getFile()), file)) lines[frames[i].getLine()].insert(site);
    }
  }
  return lines;
}

// As in gdb, a line with no code stands for the next that has some. On the host, that is one which made a step.
Breakpoint breakpointAtLine(const Scope& scope, const SourceLine& asked) {
  if (asked.file.empty()) fail(Status::Usage, "no source file is in view: give FILE:LINE");
  const UsersOfLines ofHost = hostLinesOf(scope.replay.program, asked.file);
  const bool hasOnlyHost = !ofHost.empty() && !scope.replay.stepsThreads();
  const UsersOfLines ofKernels = hasOnlyHost ? UsersOfLines() : kernelLinesOf(scope.replay, asked.file);
  if (ofKernels.empty() && ofHost.empty())
    fail(Status::Usage, "no kernel of the trace has lines from {}. Was it built with -lineinfo?", asked.file);
  const auto inKernel = ofKernels.lower_bound(std::max(asked.line, 1U));
  const auto onHost = ofHost.lower_bound(std::max(asked.line, 1U));
  if (inKernel == ofKernels.end() && onHost == ofHost.end())
    fail(Status::Usage, "no kernel has code at or after {}:{}, and the host launches or copies nothing there",
         asked.file, asked.line);
  const bool isOnHost = inKernel == ofKernels.end() || (onHost != ofHost.end() && onHost->first < inKernel->first);
  const auto& [line, users] = isOnHost ? *onHost : *inKernel;
  Breakpoint breakpoint{.kind = isOnHost ? Kind::AnyOperation : Kind::Line,
                        .label = fmt::format("{}:{}{}", asked.file, line, isOnHost ? ", on the host" : ""),
                        .line = {asked.file, line}};
  (isOnHost ? breakpoint.sites : breakpoint.functions) = users;
  return breakpoint;
}

std::string outsideBrackets(const std::string& text, std::string_view opening, std::string_view closing) {
  std::string outside;
  int depth = 0;
  for (const char c : text) {
    if (opening.find(c) != std::string_view::npos) ++depth;
    if (depth == 0) outside += c;
    if (closing.find(c) != std::string_view::npos) --depth;
  }
  return outside;
}

// The first line that has code, of each device function of that name, called or inlined. As in gdb, the line that only
// takes a call's parameters counts last.
std::set<std::pair<std::string, std::uint32_t>> firstLinesOf(const Scope& scope, const std::string& name) {
  if (!scope.replay.stepsThreads()) return {};
  std::map<std::pair<std::string, std::string>, std::pair<bool, std::uint32_t>> firsts;  // by function and file
  for (const auto& [function, kernel] : scope.replay.code().kernels()) {
    const KernelMap& map = scope.replay.mapOf(*kernel);
    for (std::uint32_t at = 0; at < kernel->code.size(); ++at) {
      if (!map.startLevel(at)) continue;
      const std::uint32_t head = map.framesAt(kernel->routines[map.listing.steps[at].routine].entry).front().line;
      for (const SourceFrame& frame : map.framesAt(at)) {
        const std::string plain = outsideBrackets(frame.function, "<(", ">)");
        if (frame.line == 0 || (frame.function != name && !isNameOf(name, plain))) continue;
        const std::pair rank(!frame.isInlined && frame.line == head, frame.line);
        auto& first = firsts.try_emplace({frame.function, std::string(frame.file)}, rank).first->second;
        first = std::min(first, rank);
      }
    }
  }
  std::set<std::pair<std::string, std::uint32_t>> lines;
  for (const auto& [place, first] : firsts) lines.emplace(place.second, first.second);
  return lines;
}

Breakpoint breakpointAtDeviceFunction(const Scope& scope, const std::string& name) {
  const auto lines = firstLinesOf(scope, name);
  if (lines.empty()) fail(Status::Usage, "the trace has no kernel named like {}, nor such a device function", name);
  const auto& [file, line] = *lines.begin();
  if (lines.size() > 1)
    fail(Status::Usage, "{} device functions are named {}: give a line, such as {}:{}", lines.size(), name, file, line);
  return breakpointAtLine(scope, {file, line});
}

// A kernel's whole name first, then a part of one, and else a device function.
Breakpoint breakpointAtName(const Scope& scope, const std::string& name) {
  const Program& program = scope.replay.program;
  std::array<std::set<std::uint32_t>, 2> found;
  for (const RecordedOp& op : program.graph().operations()) {
    if (!op.get().isFunction()) continue;
    const std::string symbol = text(op.get().getFunction().getName());
    const std::string full = shortKernelName(symbol);
    if (symbol == name || full == name || isNameOf(name, full.substr(0, full.find('<'))))
      found[0].insert(op.get().getFunction().getId());
    if (full.find(name) != std::string::npos) found[1].insert(op.get().getFunction().getId());
  }
  if (found[1].empty() && found[0].empty()) return breakpointAtDeviceFunction(scope, name);
  return {.kind = Kind::Kernel, .label = "kernel " + name, .functions = found[found[0].empty() ? 1 : 0]};
}

// Such as `threadIdx.x == 3`. One that only looks at the thread's own element, as `tile[threadIdx.x] > 0` does, is
// still for the focus.
bool choosesThread(const std::string& condition) {
  const std::string outside = outsideBrackets(condition, "[", "]");
  return std::ranges::any_of(std::array{"threadIdx", "blockIdx", "%tid", "%ctaid", "%laneid"},
                             [&](const char* name) { return outside.find(name) != std::string::npos; });
}

void addBreakpointTo(QueryContext& context, Breakpoint breakpoint, const std::optional<std::string>& condition) {
  if (condition) {
    parseExpression(*condition);  // to refuse a bad one now
    breakpoint.condition = *condition;
    breakpoint.choosesThread = choosesThread(*condition);
    breakpoint.label += " if " + *condition;
  }
  context.answer.breakpoints.push_back(std::move(breakpoint));
}

void planBreak(QueryContext& context) {
  const Scope& scope = context.scope;
  const auto [place, condition] = splitAtWord(context.query.argument, "if");
  if (place.empty() && condition)
    return addBreakpointTo(context, {Kind::Condition, "any line or operation"}, condition);
  if (place.empty() && scope.hasLiveThread())
    return addBreakpointTo(context, breakpointAtLine(scope, lineInView(scope)), condition);
  if (place.empty()) fail(Status::Usage, "`break` takes FILE:LINE, KERNEL, op N, divergence or if CONDITION");
  if (place == "divergence" && !condition)
    return addBreakpointTo(context, {Kind::WrongOutput, "the first wrong output"}, condition);
  if (const auto id = parseOperation(scope.replay.program, place)) {
    return addBreakpointTo(
        context,
        {.kind = Kind::Operation, .label = scope.replay.program.describe(*id), .work = scope.replay.program.keyOf(*id)},
        condition);
  }
  const auto [word, rest] = splitFirstWord(place);
  const auto line = parseLine(scope, place);
  addBreakpointTo(
      context,
      line ? breakpointAtLine(scope, *line) : breakpointAtName(scope, word == "kernel" && !rest.empty() ? rest : place),
      condition);
}

void planBreakAtLine(QueryContext& context) {
  const std::string& condition = context.query.argument;
  addBreakpointTo(context, breakpointAtLine(context.scope, context.query.line),
                  condition.empty() ? std::nullopt : std::optional(condition));
}

void planWatch(QueryContext& context, bool reads, bool writes) {
  const Scope& scope = context.scope;
  if (reads) scope.replay.requireThreads();
  if (reads && scope.replay.gpu != nullptr && scope.replay.gpu->handOvers().empty())
    fail(Status::Usage, "a GPU does not show what its kernels read: `step` into a launch first, or give --engine cpu");
  const auto [what, condition] = splitAtWord(context.query.argument, "if");
  if (auto ofLocals = LocalWatch::plan(scope, what, reads))
    return addBreakpointTo(context, std::move(*ofLocals), condition);
  const Value value = parseExpression(what)(scope);
  // A bare address stands for the word that it lies in, where there is one.
  const bool isBare =
      !value.address && (value.type.pointers == 0 || value.type.scalar == ValueType::of(Scalar::Kind::Bits, 1).scalar);
  Value object = objectOf(scope, value, ValueType::of(Scalar::Kind::Bits, 1));
  const Range word = Range::sized(roundDown(*object.address, 4), 4);
  const Range extent = scope.replay.extentAround(*object.address);
  const std::uint64_t size = object.count.value_or(1) * object.type.size();
  if (size > kLargestWatch)
    fail(Status::Usage, "at most {} can be watched at once, not {}", formatBytes(kLargestWatch), formatBytes(size));
  const Place place = scope.placeOf(Range::sized(*object.address, size));
  const std::uint64_t window = roundDown(place.bytes.begin, cpu::kAreaBytes);
  if (window == cpu::kLocalWindow || window == cpu::kParameterWindow)
    fail(Status::Usage, "only global and shared memory can be watched");
  Breakpoint breakpoint{.kind = Kind::Access, .place = place, .reads = reads, .writes = writes};
  breakpoint.shown = isBare && (extent.empty() || extent.contains(word))
                         ? Range::sized(roundDown(place.bytes.begin, 4), 4)
                         : place.bytes;
  breakpoint.type = isBare ? breakpoint.shown.size() == 4 ? "int" : "b8" : object.type.name();
  breakpoint.label = fmt::format("{} ({} bytes at {}{})", what, size, describeAddress(place.bytes.begin),
                                 scope.replay.placeInTensor(place.bytes.begin));
  addBreakpointTo(context, std::move(breakpoint), condition);
}

// An inlined function begins at the same instruction as the line that calls it, so a step may only change the level.
bool stepsInPlace(QueryContext& context, bool backwards) {
  const Scope& scope = context.scope;
  const auto start = scope.map().startLevel(scope.subject->standing.calls.back().instruction);
  if (!start || scope.subject->standing.state != cpu::Warp::LaneState::State::Running) return false;
  const std::vector<SourceFrame> frames = scope.frames();
  const std::size_t first = frames.size() - scope.map().framesAt(scope.replay.instruction).size() + *start;
  const int direction = backwards ? -1 : 1;
  for (std::size_t level = scope.level() + direction; scope.level() >= first && level >= first && level < frames.size();
       level += direction) {
    if (!frames[level].isOwn) continue;
    context.answer.view = scope.view;
    context.answer.view->level = level;
    return true;
  }
  return false;
}

// Answers with the breakpoints at which the step ends, or with none if it only selects another frame.
void planStep(QueryContext& context) {
  const Scope& scope = context.scope;
  const auto [size, backwards] = context.query.step;
  std::vector<Breakpoint>& breakpoints = context.answer.breakpoints;
  if (size == Step::Size::OutOfFunction && scope.level() == 0)
    fail(Status::Usage, "the kernel's own frame is in view, and it has no caller");
  const auto state = scope.subject && (scope.view.focus || scope.replay.warp != nullptr) ? scope.subject->state
                                                                                         : ThreadView::State::NoLaunch;
  const bool isInside = state == ThreadView::State::Alive ||
                        state == (backwards ? ThreadView::State::Ended : ThreadView::State::Unstarted);
  if (size == Step::Size::Operation || !scope.replay.stepsThreads() || (size == Step::Size::LineOverCalls && !isInside))
    return breakpoints.push_back({Kind::AnyOperation});

  context.answer.view = scope.view;
  if (isInside) context.answer.view->focus = scope.subject->id;
  if (size == Step::Size::Line && scope.hasLiveThread() && stepsInPlace(context, backwards)) {
    context.answer.view->focus = scope.subject->id;
    return;
  }
  Breakpoint& step = breakpoints.emplace_back(Breakpoint{size == Step::Size::Statement       ? Kind::Statement
                                                         : size == Step::Size::OutOfFunction ? Kind::Return
                                                                                             : Kind::NewLine});
  if (size == Step::Size::LineOverCalls || size == Step::Size::OutOfFunction)
    step.level = scope.hasLiveThread() ? scope.level() : 0;
  step.skipsFirst =
      !backwards && scope.hasLiveThread() && scope.subject->standing.state == cpu::Warp::LaneState::State::Ready;
  breakpoints.push_back({Kind::ThreadEnd});
  if (!isInside) breakpoints.push_back({Kind::AnyOperation});
  if (isInside && backwards)
    breakpoints.push_back({.kind = Kind::Operation, .work = scope.replay.program.keyOf(scope.subject->id.launch)});
}

// As in gdb, it also ends where the function in view returns.
void planUntil(QueryContext& context) {
  const Scope& scope = context.scope;
  const std::string& argument = context.query.argument;
  std::vector<Breakpoint>& breakpoints = context.answer.breakpoints;
  if (argument.empty()) {
    breakpoints.push_back({.kind = Kind::NewLine, .line = lineInView(scope), .level = scope.level()});
  } else if (const auto line = parseLine(scope, argument)) {
    breakpoints.push_back(breakpointAtLine(scope, *line));
  } else {
    fail(Status::Usage, "`until` takes nothing, LINE or FILE:LINE, not \"{}\"", argument);
  }
  if (!scope.hasLiveThread()) return;
  context.answer.view = scope.view;
  context.answer.view->focus = scope.subject->id;
  breakpoints.front().skipsFirst = scope.subject->standing.state == cpu::Warp::LaneState::State::Ready;
  if (!argument.empty() && scope.level() > 0) breakpoints.push_back({.kind = Kind::Return, .level = scope.level()});
  breakpoints.push_back({Kind::ThreadEnd});
}

void planGoto(QueryContext& context) {
  const StoppedReplay& replay = context.scope.replay;
  const auto id = parseOperation(replay.program, context.query.argument);
  if (!id) fail(Status::Usage, "`goto` takes a moment, `op N`, `start` or `end`");
  if (replay.vertex == id || replay.startedAt[*id] != kNever) {
    context.answer.moment = std::min(replay.startedAt[*id], replay.now);
    return;
  }
  context.answer.breakpoints.push_back({.kind = Kind::Operation, .work = replay.program.keyOf(*id)});
}

}  // namespace

std::set<std::uint32_t> sitesOfSteps(const Program& program) {
  std::set<std::uint32_t> sites;
  for (VertexId id = 0; id < program.size(); ++id) {
    const Operation::Reader op = program.vertex(id).op->get();
    if (isStepOf(program, id)) sites.insert({op.getSite(), op.getPythonSite()});
  }
  return sites;
}

QueryHandlers breakpointQueries() {
  return {{Query::Kind::Break, planBreak},
          {Query::Kind::Watch, [](QueryContext& context) { planWatch(context, false, true); }},
          {Query::Kind::ReadWatch, [](QueryContext& context) { planWatch(context, true, false); }},
          {Query::Kind::AccessWatch, [](QueryContext& context) { planWatch(context, true, true); }},
          {Query::Kind::Step, planStep},
          {Query::Kind::Until, planUntil},
          {Query::Kind::BreakAtLine, planBreakAtLine},
          {Query::Kind::Goto, planGoto}};
}

}  // namespace rewarp::debug
