// Choosing a GPU thread, and cuda-gdb's tables of those that run.
#include <fmt/format.h>

#include <ranges>

#include "format/model/names.h"
#include "replayer/debug/coordinates.h"
#include "replayer/debug/queries.h"

namespace rewarp::debug {
namespace {

constexpr std::size_t kMostRows = 200;

std::string inParentheses(const cpu::Shape& shape) { return fmt::format("({})", fmt::join(shape, ",")); }

// As `kernel K` counts them: those that run, and then one that is about to start.
std::vector<VertexId> launchesAtHand(const Scope& scope) {
  std::vector<VertexId> launches;
  for (const auto& [id, grid] : scope.replay.device().grids()) launches.push_back(static_cast<VertexId>(id));
  if (const auto next = scope.launch(); next && std::ranges::count(launches, *next) == 0) launches.push_back(*next);
  return launches;
}

auto launchOf(const Scope& scope, VertexId id) { return scope.replay.program.vertex(id).work.getLaunch(); }

// Along one axis.
cpu::Shape positionOf(const Scope& scope, const GpuThread& thread, Axis axis) {
  const auto single = [](std::uint64_t number) { return cpu::Shape{static_cast<std::uint32_t>(number), 0, 0}; };
  if (axis == Axis::Device) return {};
  if (axis == Axis::Block) return thread.block;
  if (axis == Axis::Thread) return thread.thread;
  const std::vector<VertexId> launches = launchesAtHand(scope);
  const auto launch = std::ranges::find(launches, thread.launch);
  if (launch == launches.end()) fail(Status::Usage, "no kernel is running, so there is no {}", nameOfAxis(axis));
  if (axis == Axis::Kernel) return single(launch - launches.begin());
  if (axis == Axis::Grid) return single(scope.replay.program.keyOf(thread.launch).operation);
  const std::uint64_t number = cpu::numberIn(cpu::shapeOf(launchOf(scope, thread.launch).getBlock()), thread.thread);
  return single(axis == Axis::Warp ? number / cpu::kLanes : number % cpu::kLanes);
}

void sayCoordinates(QueryContext& context, const Coordinates& asked) {
  const Scope& scope = context.scope;
  if (!scope.subject) fail(Status::Usage, "no GPU thread has the focus");
  std::vector<std::string> parts;
  for (const Axis axis : asked | std::views::keys) {
    const cpu::Shape position = positionOf(scope, scope.subject->id, axis);
    const bool hasThreeAxes = axis == Axis::Block || axis == Axis::Thread;
    parts.push_back(
        fmt::format("{} {}", nameOfAxis(axis), hasThreeAxes ? inParentheses(position) : std::to_string(position[0])));
  }
  context.say("{}", fmt::join(parts, ", "));
}

void requireValues(const Coordinates& asked) {
  for (const auto& [axis, position] : asked) {
    if (!position) fail(Status::Usage, "`{}` needs a number here", nameOfAxis(axis));
    if (axis == Axis::Device && position != cpu::Shape()) fail(Status::Usage, "a replay has only device 0");
  }
}

bool liesAt(const Scope& scope, const GpuThread& thread, const Coordinates& asked, Axis first, Axis last) {
  return std::ranges::all_of(asked, [&](const auto& entry) {
    return entry.first < first || entry.first > last || positionOf(scope, thread, entry.first) == entry.second;
  });
}

// Before any launch, kernel 0 is whichever comes.
std::optional<VertexId> chooseLaunch(const Scope& scope, const Coordinates& asked) {
  if (!asked.contains(Axis::Kernel) && !asked.contains(Axis::Grid)) return scope.launch();
  const std::vector<VertexId> launches = launchesAtHand(scope);
  for (const VertexId launch : launches) {
    if (liesAt(scope, {launch}, asked, Axis::Kernel, Axis::Grid)) return launch;
  }
  if (launches.empty() && !asked.contains(Axis::Grid) && asked.at(Axis::Kernel) == cpu::Shape()) return std::nullopt;
  fail(Status::Usage, "no such kernel is running: see `info cuda kernels`");
}

cpu::Shape threadByLane(const Scope& scope, const GpuThread& from, const Coordinates& asked) {
  if (asked.contains(Axis::Thread)) fail(Status::Usage, "give `thread`, or `warp` and `lane`, but not both");
  const auto numberOf = [&](Axis axis) -> std::uint64_t {
    const std::uint32_t own = positionOf(scope, from, axis)[0];
    return asked.contains(axis) ? asked.at(axis)->front() : own;
  };
  const std::uint64_t number = numberOf(Axis::Warp) * cpu::kLanes + numberOf(Axis::Lane);
  const cpu::Shape size = cpu::shapeOf(launchOf(scope, from.launch).getBlock());
  if (numberOf(Axis::Lane) >= cpu::kLanes || number >= cpu::volumeOf(size)) {
    fail(Status::Usage, "a block of {} threads has no lane {} of warp {}", cpu::volumeOf(size), numberOf(Axis::Lane),
         numberOf(Axis::Warp));
  }
  return cpu::positionIn(size, number);
}

// With no numbers it only says where the focus is.
void planFocus(QueryContext& context) {
  const Scope& scope = context.scope;
  scope.replay.requireThreads();
  const Coordinates asked = parseCoordinates(context.query.argument);
  if (std::ranges::none_of(asked, [](const auto& entry) { return entry.second.has_value(); }))
    return sayCoordinates(context, asked);
  requireValues(asked);
  const std::optional<VertexId> launch = chooseLaunch(scope, asked);
  GpuThread focus = scope.subject ? scope.subject->id : GpuThread();
  if (launch != scope.launch()) focus = {};
  focus.launch = launch.value_or(0);
  if (asked.contains(Axis::Block)) focus.block = *asked.at(Axis::Block);
  if (asked.contains(Axis::Thread)) focus.thread = *asked.at(Axis::Thread);
  if (asked.contains(Axis::Warp) || asked.contains(Axis::Lane)) focus.thread = threadByLane(scope, focus, asked);
  if (launch && !scope.replay.hasThread(focus)) {
    fail(Status::Usage, "{} has {} blocks of {} threads, so no {}", scope.replay.program.describe(*launch),
         inParentheses(cpu::shapeOf(launchOf(scope, *launch).getGrid())),
         inParentheses(cpu::shapeOf(launchOf(scope, *launch).getBlock())), focus.describe());
  }
  context.answer.view = {focus, std::nullopt, scope.view.source};
}

// Live threads that follow each other in a launch, and share a row of a table.
struct ThreadRun {
  GpuThread first;
  GpuThread last;
  std::uint64_t count = 0;
  cpu::Mask lanes = 0;
  cpu::Warp::LaneState standing;  // of the first
  bool hasFocus = false;
};

// One of cuda-gdb's tables: it is asked whether the next thread goes into the last row, and then for each row's cells.
struct ThreadTable {
  std::vector<std::string> heads;
  std::function<bool(const ThreadRun& row, const ThreadRun& next)> joins;
  std::function<std::vector<std::string>(const ThreadRun& row)> cells;
};

std::uint32_t instructionOf(const ThreadRun& run) {
  return KernelMap::shownAt(run.standing, run.standing.calls.size() - 1);
}

std::string stateOf(const ThreadRun& run) {
  using State = cpu::Warp::LaneState::State;
  if (run.standing.state == State::AtBarrier) return "at a barrier";
  return run.standing.state == State::Gathering ? "waiting for lanes" : "running";
}

std::string placeOfRun(const Scope& scope, const ThreadRun& run) {
  const auto [file, line] = scope.replay.mapOf(*scope.replay.gridOf(run.first.launch)).ownLineOf(run.standing);
  return file.empty() ? fmt::format("instruction {}", line) : fmt::format("{}:{}", file, line);
}

bool standAlike(const ThreadRun& a, const ThreadRun& b) {
  return instructionOf(a) == instructionOf(b) && stateOf(a) == stateOf(b);
}

// Counted through its launch.
std::uint64_t numberInGrid(const Scope& scope, const GpuThread& thread) {
  const cpu::Launch& launch = scope.replay.gridOf(thread.launch)->launch;
  return cpu::numberIn(launch.grid, thread.block) * cpu::volumeOf(launch.block) +
         cpu::numberIn(launch.block, thread.thread);
}

ThreadTable tableOf(const Scope& scope, const std::string& topic) {
  using Cells = std::vector<std::string>;
  const auto along = [&](const GpuThread& thread, Axis axis) {
    return std::to_string(positionOf(scope, thread, axis)[0]);
  };
  if (topic == "blocks") {
    return {{"Kernel", "BlockIdx", "Live threads"},
            [](const ThreadRun& row, const ThreadRun& next) { return row.last.block == next.first.block; },
            [=](const ThreadRun& row) {
              return Cells{along(row.first, Axis::Kernel), inParentheses(row.first.block), std::to_string(row.count)};
            }};
  }
  if (topic == "warps") {
    return {{"Kernel", "BlockIdx", "Warp", "Lanes", "First ThreadIdx", "State", "Line"},
            [=](const ThreadRun& row, const ThreadRun& next) {
              return row.last.block == next.first.block && along(row.last, Axis::Warp) == along(next.first, Axis::Warp);
            },
            [=, &scope](const ThreadRun& row) {
              return Cells{along(row.first, Axis::Kernel),  inParentheses(row.first.block),
                           along(row.first, Axis::Warp),    fmt::format("{:#010x}", row.lanes),
                           inParentheses(row.first.thread), stateOf(row),
                           placeOfRun(scope, row)};
            }};
  }
  if (topic == "lanes") {
    return {{"Lane", "ThreadIdx", "State", "Line"},
            [](const ThreadRun&, const ThreadRun&) { return false; },
            [=, &scope](const ThreadRun& row) {
              return Cells{along(row.first, Axis::Lane), inParentheses(row.first.thread), stateOf(row),
                           placeOfRun(scope, row)};
            }};
  }
  return {{"Kernel", "BlockIdx", "ThreadIdx", "To BlockIdx", "To ThreadIdx", "Count", "State", "Line"},
          [&](const ThreadRun& row, const ThreadRun& next) {
            return standAlike(row, next) && numberInGrid(scope, row.last) + 1 == numberInGrid(scope, next.first);
          },
          [=, &scope](const ThreadRun& row) {
            return Cells{along(row.first, Axis::Kernel),
                         inParentheses(row.first.block),
                         inParentheses(row.first.thread),
                         inParentheses(row.last.block),
                         inParentheses(row.last.thread),
                         std::to_string(row.count),
                         stateOf(row),
                         placeOfRun(scope, row)};
          }};
}

// The first cell of a row is its mark.
void sayColumns(QueryContext& context, const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const std::vector<std::string>& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const std::vector<std::string>& row : rows) {
    std::string line = row.front() + ' ';
    for (std::size_t i = 1; i + 1 < row.size(); ++i) line += fmt::format("{:<{}}  ", row[i], widths[i]);
    context.say("{}{}", line, row.back());
  }
}

void addRowsOf(const Scope& scope, const cpu::Grid& grid, const Coordinates& filter, const ThreadTable& table,
               std::vector<ThreadRun>& rows) {
  std::vector<const cpu::Warp*> warps(grid.warps().begin(), grid.warps().end());
  std::ranges::sort(warps, {}, [](const cpu::Warp* warp) { return std::pair(warp->block.number, warp->index); });
  for (const cpu::Warp* warp : warps) {
    cpu::forEachLane(warp->alive, [&](unsigned lane) {
      const GpuThread thread = StoppedReplay::threadOf(*warp, lane);
      if (!liesAt(scope, thread, filter, Axis::Kernel, Axis::Lane)) return;
      const bool hasFocus = scope.subject && scope.subject->id == thread;
      ThreadRun next{thread, thread, 1, cpu::kLaneBit[lane], warp->stateOfLane(lane), hasFocus};
      if (rows.empty() || rows.back().last.launch != thread.launch || !table.joins(rows.back(), next))
        return rows.push_back(std::move(next));
      rows.back().last = thread;
      rows.back().lanes |= next.lanes;
      rows.back().hasFocus |= hasFocus;
      ++rows.back().count;
    });
  }
}

// As in cuda-gdb, the warps are those near the focus, and the lanes those of its warp.
Coordinates filterFor(const Scope& scope, const std::string& topic, const std::string& text) {
  Coordinates filter = parseCoordinates(text);
  requireValues(filter);
  if (topic != "lanes" && (topic != "warps" || !filter.empty())) return filter;
  if (!scope.subject) fail(Status::Usage, "no GPU thread has the focus");
  for (const Axis axis : {Axis::Kernel, Axis::Block, Axis::Warp}) {
    if (axis != Axis::Warp || (topic == "lanes" && !filter.contains(Axis::Thread)))
      filter.try_emplace(axis, positionOf(scope, scope.subject->id, axis));
  }
  return filter;
}

void sayKernels(QueryContext& context, const Coordinates& filter) {
  const Scope& scope = context.scope;
  std::vector<std::vector<std::string>> rows = {{" ", "Kernel", "Grid", "GridDim", "BlockDim", "State", "Name"}};
  for (const VertexId id : launchesAtHand(scope)) {
    if (!liesAt(scope, {id}, filter, Axis::Kernel, Axis::Grid)) continue;
    rows.push_back({id == scope.launch() ? "*" : " ", std::to_string(positionOf(scope, {id}, Axis::Kernel)[0]),
                    std::to_string(positionOf(scope, {id}, Axis::Grid)[0]),
                    inParentheses(cpu::shapeOf(launchOf(scope, id).getGrid())),
                    inParentheses(cpu::shapeOf(launchOf(scope, id).getBlock())),
                    id == scope.replay.vertex ? "about to start" : "running",
                    briefName(scope.replay.program.kernelName(id))});
  }
  sayColumns(context, rows);
}

// The topic comes as the format, and the argument filters the threads.
void sayCudaInfo(QueryContext& context) {
  const Scope& scope = context.scope;
  const std::string& topic = context.query.format;
  const auto& grids = scope.replay.device().grids();
  if (topic == "kernels" ? launchesAtHand(scope).empty() : grids.empty()) return context.say("No kernel is running.");
  const Coordinates filter = filterFor(scope, topic, context.query.argument);
  if (topic == "kernels") return sayKernels(context, filter);

  const ThreadTable table = tableOf(scope, topic);
  std::vector<ThreadRun> runs;
  for (const auto& [id, grid] : grids) addRowsOf(scope, grid, filter, table, runs);
  if (runs.empty()) return context.say("No such thread is running.");
  std::vector<std::vector<std::string>> rows = {table.heads};
  rows.front().insert(rows.front().begin(), " ");
  for (const ThreadRun& run : runs | std::views::take(kMostRows)) {
    std::vector<std::string>& row = rows.emplace_back(table.cells(run));
    row.insert(row.begin(), run.hasFocus ? "*" : " ");
  }
  sayColumns(context, rows);
  if (runs.size() > kMostRows)
    context.say("{} more rows are left out: add a filter, such as `block 3`.", runs.size() - kMostRows);
  for (const auto& [id, grid] : grids) {
    if (!filter.empty() || grid.unstartedBlocks() == 0) continue;
    context.say("{} of the {} blocks of {} have not started.", grid.unstartedBlocks(), cpu::volumeOf(grid.launch.grid),
                scope.replay.program.describe(grid.launch.work));
  }
}

}  // namespace

QueryHandlers threadQueries() { return {{Query::Kind::Focus, planFocus}, {Query::Kind::CudaInfo, sayCudaInfo}}; }

}  // namespace rewarp::debug
