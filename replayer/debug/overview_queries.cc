// What all warps, streams and host threads are doing.
#include <fmt/format.h>

#include "format/base/words.h"
#include "replayer/debug/queries.h"

namespace rewarp::debug {
namespace {

constexpr std::size_t kMostWarpsNamed = 4;

void sayWarpsOf(QueryContext& context, const cpu::Grid& grid) {
  using State = cpu::Warp::LaneState::State;
  struct Group {
    std::uint64_t threads = 0;
    std::vector<const cpu::Warp*> warps;
    bool hasFocus = false;
  };

  const Scope& scope = context.scope;
  const KernelMap& map = scope.replay.mapOf(grid);
  std::map<std::tuple<std::string_view, std::uint32_t, State>, Group> groups;  // without a file, by instruction
  for (const cpu::Warp* warp : grid.warps()) {
    cpu::forEachLane(warp->alive, [&](unsigned lane) {
      const cpu::Warp::LaneState standing = warp->stateOfLane(lane);
      const auto [file, line] = map.ownLineOf(standing);
      Group& group = groups[{file, line, std::max(standing.state, State::Ready)}];
      ++group.threads;
      if (group.warps.empty() || group.warps.back() != warp) group.warps.push_back(warp);
      group.hasFocus |= scope.view.focus && scope.subject->warp == warp && scope.subject->lane == lane;
    });
  }
  context.say("{}: {} of {} blocks have not started", scope.replay.program.describe(grid.launch.work),
              grid.unstartedBlocks(), cpu::volumeOf(grid.launch.grid));
  for (const auto& [key, group] : groups) {
    const auto [file, line, state] = key;
    std::vector<std::string> names;
    for (const cpu::Warp* warp : std::span(group.warps).first(std::min(group.warps.size(), kMostWarpsNamed)))
      names.push_back(fmt::format("({}) warp {}", fmt::join(warp->block.index, ","), warp->index));
    if (names.size() < group.warps.size()) names.emplace_back("...");
    context.say("{} {}{}: {} in {}: block {}", group.hasFocus ? '*' : ' ',
                file.empty() ? fmt::format("instruction {}", line) : fmt::format("{}:{}", file, line),
                state == State::AtBarrier   ? ", at a barrier"
                : state == State::Gathering ? ", waiting for lanes"
                                            : "",
                counted(group.threads, "thread"), counted(group.warps.size(), "warp"), fmt::join(names, ", "));
  }
}

void sayWarps(QueryContext& context) {
  for (const auto& [id, grid] : context.scope.replay.device().grids()) sayWarpsOf(context, grid);
  if (context.answer.lines.empty()) context.say("No kernel is running.");
}

const char* nameOfWait(EdgeKind kind) {
  switch (kind) {
    case EdgeKind::Event:
      return "for an event";
    case EdgeKind::DefaultStream:
      return "for the default stream's sake";
    case EdgeKind::Reuse:
      return "for its memory";
    case EdgeKind::CustomarySync:
      return "in an implied sync";
    case EdgeKind::Sync:
      return "in a sync";
    default:
      return "";
  }
}

class Waits {
 public:
  explicit Waits(const StoppedReplay& replay) : replay_(replay), program_(replay.program) {
    for (const Edge& edge : program_.graph().edges()) {
      if (!replay.finished[edge.from]) into_.emplace(edge.to, edge);
    }
  }

  std::string describe(VertexId id) const {
    const std::string work = program_.describe(id);
    if (replay_.vertex == id) return work + " is about to start";
    if (replay_.startedAt[id] != kNever) return work + " is running";
    std::vector<std::string> awaited;
    for (auto [at, end] = into_.equal_range(id); at != end; ++at) {
      const Edge& edge = at->second;
      if (edge.kind == EdgeKind::Submission) return work + " is not queued yet";
      const Vertex& other = program_.vertex(edge.from);
      const std::string why = nameOfWait(edge.kind);
      awaited.push_back(fmt::format(
          "{} of {} {}{}", program_.describe(edge.from), other.point == Point::Submit ? "host thread" : "stream",
          other.point == Point::Submit ? other.op->get().getThread() : other.op->get().getStream(),
          why.empty() ? "" : ", " + why));
    }
    return awaited.empty() ? work + " could run now"
                           : fmt::format("{} waits for {}", work, fmt::join(awaited, "; and "));
  }

  bool isBehindOwnOperation(VertexId id) const {
    const auto [first, end] = into_.equal_range(id);
    return std::any_of(first, end, [&](const auto& entry) {
      return entry.second.kind == EdgeKind::Graph && program_.vertex(entry.second.from).op == program_.vertex(id).op;
    });
  }

 private:
  const StoppedReplay& replay_;
  const Program& program_;
  std::multimap<VertexId, Edge> into_;
};

void sayStreams(QueryContext& context) {
  struct Queue {
    std::vector<VertexId> heads;  // several in a graph launch
    std::set<OpId> queued;
  };

  const StoppedReplay& replay = context.scope.replay;
  const Waits waits(replay);
  std::map<std::uint32_t, Queue> streams;
  std::map<std::uint32_t, VertexId> threads;
  bool isSubmitted = false;
  for (VertexId id = 0; id < replay.program.size(); ++id) {
    const Vertex& vertex = replay.program.vertex(id);
    if (vertex.point == Point::Submit) {
      isSubmitted = replay.finished[id];
      if (!isSubmitted) threads.try_emplace(vertex.op->get().getThread(), id);
      continue;
    }
    if (!isSubmitted) continue;
    Queue& queue = streams[vertex.op->get().getStream()];
    if (replay.finished[id]) continue;
    queue.queued.insert(vertex.op->id);
    const bool isHead = queue.queued.size() == 1 || replay.startedAt[id] != kNever;
    if (isHead && !waits.isBehindOwnOperation(id)) queue.heads.push_back(id);
  }
  for (const auto& [stream, queue] : streams) {
    if (queue.heads.empty()) context.say("stream {}: idle", stream);
    for (const VertexId head : queue.heads) context.say("stream {}: {}", stream, waits.describe(head));
    if (queue.queued.size() > 1)
      context.say("  {} more are queued, up to operation {}", queue.queued.size() - 1, *queue.queued.rbegin());
  }
  for (const auto& [thread, call] : threads) context.say("host thread {}: {}", thread, waits.describe(call));
}

}  // namespace

QueryHandlers overviewQueries() { return {{Query::Kind::Warps, sayWarps}, {Query::Kind::Streams, sayStreams}}; }

}  // namespace rewarp::debug
