// Turns what the user types into breakpoints, a selection or a moment.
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

// As in gdb, a line with no code stands for the next that has some.
Breakpoint breakpointAtLine(const Scope& scope, const SourceLine& asked) {
  if (asked.file.empty()) fail(Status::Usage, "no source file is in view: give FILE:LINE");
  std::map<std::uint32_t, std::set<std::uint32_t>> lines;  // with the functions that have each
  for (const auto& [function, kernel] : scope.replay.code().kernels()) {
    // With -G, only DWARF knows a line that does nothing but call an inlined function.
    if (KernelSymbols::hasDebugInfo(*kernel->module)) {
      for (const auto& [path, line] : scope.replay.mapOf(*kernel).lines()) {
        if (endsInPath(path, asked.file)) lines[line].insert(function);
      }
    }
    for (const std::uint32_t innermost : std::set(kernel->locationOfCode.begin(), kernel->locationOfCode.end())) {
      for (std::uint32_t id = innermost; id != 0; id = kernel->locations[id].inlinedAt) {
        if (endsInPath(kernel->locations[id].file, asked.file)) lines[kernel->locations[id].line].insert(function);
      }
    }
  }
  if (lines.empty())
    fail(Status::Usage, "no kernel of the trace has lines from {}. Was it built with -lineinfo?", asked.file);
  const auto next = lines.lower_bound(std::max(asked.line, 1U));
  if (next == lines.end())
    fail(Status::Usage, "no kernel has code at or after {}:{}. For a host call, use `break op N`", asked.file,
         asked.line);
  return {.kind = Kind::Line,
          .label = fmt::format("{}:{}", asked.file, next->first),
          .functions = next->second,
          .line = {asked.file, next->first}};
}

// Whole names first, and else parts.
Breakpoint breakpointAtKernel(const Program& program, const std::string& name) {
  std::array<std::set<std::uint32_t>, 2> found;
  for (const RecordedOp& op : program.graph().operations()) {
    if (!op.get().isFunction()) continue;
    const std::string symbol = text(op.get().getFunction().getName());
    const std::string full = shortKernelName(symbol);
    if (symbol == name || full == name || isNameOf(name, full.substr(0, full.find('<'))))
      found[0].insert(op.get().getFunction().getId());
    if (full.find(name) != std::string::npos) found[1].insert(op.get().getFunction().getId());
  }
  if (found[1].empty() && found[0].empty()) fail(Status::Usage, "the trace has no kernel named like {}", name);
  return {.kind = Kind::Kernel, .label = "kernel " + name, .functions = found[found[0].empty() ? 1 : 0]};
}

void addBreakpointTo(QueryContext& context, Breakpoint breakpoint, const std::optional<std::string>& condition) {
  if (condition) {
    parseExpression(*condition);  // to refuse a bad one now
    breakpoint.condition = *condition;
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
  addBreakpointTo(context,
                  line ? breakpointAtLine(scope, *line)
                       : breakpointAtKernel(scope.replay.program, word == "kernel" && !rest.empty() ? rest : place),
                  condition);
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
    fail(Status::Usage, "the thread is in the kernel's own frame");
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

cpu::Shape parsePosition(const std::string& text) {
  const std::vector<std::uint64_t> numbers = parseNumbers(text);
  if (numbers.size() > 3 || std::ranges::max(numbers) > UINT32_MAX)
    fail(Status::Usage, "{} is no index of a block or thread", text);
  cpu::Shape position{};
  std::ranges::copy(numbers, position.begin());
  return position;
}

void planFocus(QueryContext& context) {
  const Scope& scope = context.scope;
  scope.replay.requireThreads();
  auto [head, thread] = splitAtWord(context.query.argument, "thread");
  if (head.ends_with(',')) head.pop_back();
  const auto [rest, block] = splitAtWord(head, "block");
  if (!rest.empty() || (!block && !thread))
    fail(Status::Usage, "`focus` takes `block B`, `thread T`, both, `here` or `none`");
  GpuThread focus = scope.subject ? scope.subject->id : GpuThread();
  focus.launch = scope.launch().value_or(0);
  if (block) focus.block = parsePosition(*block);
  if (thread) focus.thread = parsePosition(*thread);
  if (scope.launch() && !scope.replay.hasThread(focus)) {
    const auto launch = scope.replay.program.vertex(focus.launch).work.getLaunch();
    fail(Status::Usage, "{} has ({}) blocks of ({}) threads, so no {}", scope.replay.program.describe(focus.launch),
         fmt::join(cpu::shapeOf(launch.getGrid()), ","), fmt::join(cpu::shapeOf(launch.getBlock()), ","),
         focus.describe());
  }
  context.answer.view = {focus, std::nullopt, scope.view.source};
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

QueryHandlers breakpointQueries() {
  return {{Query::Kind::Break, planBreak},
          {Query::Kind::Watch, [](QueryContext& context) { planWatch(context, false, true); }},
          {Query::Kind::ReadWatch, [](QueryContext& context) { planWatch(context, true, false); }},
          {Query::Kind::AccessWatch, [](QueryContext& context) { planWatch(context, true, true); }},
          {Query::Kind::Step, planStep},
          {Query::Kind::Focus, planFocus},
          {Query::Kind::Goto, planGoto}};
}

}  // namespace rewarp::debug
