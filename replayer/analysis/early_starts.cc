#include "replayer/analysis/early_starts.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <ranges>
#include <unordered_map>

#include "format/model/thresholds.h"
#include "format/model/work_traits.h"

namespace rewarp {
namespace {

using schema::Trigger;

// What a kernel does in some part of its time.
using Touches = std::array<Touch, 4>;
constexpr std::size_t kPlainWrite = 0;
constexpr std::size_t kPlainRead = 1;
constexpr std::size_t kAtomicWrite = 2;
constexpr std::size_t kAtomicRead = 3;
constexpr Touches kAtAnyTime = {Touch::WRITE, Touch::READ, Touch::ATOMIC_WRITE, Touch::ATOMIC_READ};
constexpr Touches kAfterTrigger = {Touch::WRITE, Touch::LATE_READ, Touch::ATOMIC_WRITE, Touch::LATE_ATOMIC_READ};
constexpr Touches kBeforeWait = {Touch::EARLY_WRITE, Touch::EARLY_READ, Touch::EARLY_ATOMIC_WRITE,
                                 Touch::EARLY_ATOMIC_READ};
// Of the earlier and the later work, in the order in which they explain a race best.
constexpr std::pair<std::size_t, std::size_t> kConflicts[] = {
    {kPlainWrite, kPlainRead},   {kAtomicWrite, kPlainRead}, {kPlainWrite, kPlainWrite},
    {kAtomicWrite, kPlainWrite}, {kPlainRead, kPlainWrite},  {kAtomicRead, kPlainWrite},
    {kPlainWrite, kAtomicWrite}, {kPlainWrite, kAtomicRead}, {kPlainRead, kAtomicWrite}};

// What is sure of an earlier launch at some vertex.
struct LaunchState {
  enum class Progress : std::uint8_t {
    Begun,
    Triggered,  // the reads before its trigger are over, but none of its writes need be visible
    Ended,
  };

  Progress progress{};
  bool isAwaitable = false;  // a kernel here that runs griddepcontrol.wait waits for its end
  bool isInOrder = false;    // it ends before any work that follows this vertex in the ordinary way

  bool hasEnded() const { return progress == Progress::Ended; }
  void join(const LaunchState& other) {
    progress = std::max(progress, other.progress);
    isAwaitable |= other.isAwaitable;
    isInOrder |= other.isInOrder;
  }
};

// The dependent launches of one stream, or their capture, as opposed to an event.
bool staysInOrder(const Edge& edge) { return edge.kind == EdgeKind::Trigger && edge.trigger == Trigger::PROGRAMMATIC; }

// Follows each launch that has a trigger through the graph, for as long as some path has not seen it end.
//
// The graph puts all of a launch before whatever follows its trigger, so that replay has one safe order. Here each
// vertex is given the launches that may in truth still run when it starts, and is compared with those. A launch has
// ended at a vertex if any path from it says so: an ordinary edge, or a kernel on the way that has waited for it. That
// wait covers a kernel's direct primaries only, so in a chain it reaches as far back as each kernel has waited.
//
// A launch that has ended on one path is still carried along, since that path may join one on which it has not. It is
// dropped once no vertex that is yet to come has it running.
class EarlyStarts {
 public:
  EarlyStarts(const Program& program, const Footprints& seen, std::span<const Accessor> accessors,
              const TryConflict& tryConflict)
      : program_(program), seen_(seen), accessors_(accessors), tryConflict_(tryConflict) {}

  void run() {
    if (std::ranges::none_of(program_.graph().edges(), [](const Edge& edge) { return edge.trigger.has_value(); }))
      return;
    // The record of a trigger stands for its launch.
    for (const Edge& edge : program_.graph().edges()) {
      if (program_.launchBehind(edge.to) == edge.to) edges_.emplace_back(edge).from = program_.launchBehind(edge.from);
    }
    std::ranges::sort(edges_, {}, &Edge::from);
    for (const VertexId id : program_.topologicalOrder()) visit(id);
  }

 private:
  using States = std::map<VertexId, LaunchState>;  // by launch

  void visit(VertexId id) {
    auto arrived = arriving_.extract(id);
    const States states = arrived ? std::move(arrived.mapped()) : States();
    for (const Accessor& later : accessorsAt(id)) {
      for (const auto& [launch, state] : states) {
        if (state.hasEnded() || readsAtCall(program_, later)) continue;
        for (const Accessor& earlier : accessorsAt(launch)) compare(earlier, state, later);
      }
    }
    const auto leaving = std::ranges::equal_range(edges_, id, {}, &Edge::from);
    const bool triggers = program_.vertex(id).work.isLaunch() &&
                          std::ranges::any_of(leaving, [](const Edge& edge) { return edge.trigger.has_value(); });
    // Those on which it runs on go first, so that it is known to be worth carrying along the others.
    for (const bool early : {true, false}) {
      for (const Edge& edge : leaving) {
        if (triggers && edge.trigger.has_value() == early) send(edge.to, id, ownState(edge));
      }
    }
    auto room = static_cast<std::ptrdiff_t>(thresholds::kMostKernelsInFlight);
    for (const auto& [launch, state] : std::views::reverse(states)) {
      const bool isTooOld = !state.hasEnded() && --room < 0;
      for (const Edge& edge : leaving) send(edge.to, launch, isTooOld ? kEnded : stateAlong(edge, state));
      if (!state.hasEnded() && --runningAt_[launch] == 0) runningAt_.erase(launch);
    }
  }

  void send(VertexId to, VertexId launch, const LaunchState& state) {
    if (state.hasEnded() && !runningAt_.contains(launch)) return;
    const auto [entry, isNew] = arriving_[to].try_emplace(launch, state);
    const bool wasRunning = !isNew && !entry->second.hasEnded();
    entry->second.join(state);
    const bool isRunning = !entry->second.hasEnded();
    if (isRunning && !wasRunning) ++runningAt_[launch];
    if (wasRunning && !isRunning && --runningAt_[launch] == 0) runningAt_.erase(launch);
  }

  static LaunchState ownState(const Edge& edge) {
    if (!edge.trigger) return kEnded;
    return {edge.trigger == Trigger::PROGRAMMATIC ? LaunchState::Progress::Triggered : LaunchState::Progress::Begun,
            edge.trigger != Trigger::LAUNCH_COMPLETION, staysInOrder(edge)};
  }

  // Of an earlier launch, from the edge's source to its target.
  LaunchState stateAlong(const Edge& edge, LaunchState state) const {
    const Vertex& source = program_.vertex(edge.from);
    if (state.hasEnded() || (state.isInOrder && !edge.trigger)) return kEnded;
    if (!source.work.isLaunch()) {
      state.isAwaitable &= source.point == Point::Start && !traitsOf(source.work).executes();
      return state;
    }
    const GridWait wait = state.isAwaitable ? gridWaitOf(edge.from) : GridWait::NEVER;
    if (wait != GridWait::NEVER && !edge.trigger) return kEnded;
    // Where the engine does not see the wait, it is taken to be the kernel's first act.
    const bool waitsFirst = wait == GridWait::BEFORE_TRIGGER || wait == GridWait::UNKNOWN;
    if (waitsFirst && edge.trigger == Trigger::PROGRAMMATIC) return kEnded;
    state.isAwaitable = wait != GridWait::NEVER && edge.trigger != Trigger::LAUNCH_COMPLETION;
    state.isInOrder &= staysInOrder(edge);
    return state;
  }

  std::span<const Accessor> accessorsAt(VertexId id) const {
    const auto found = std::ranges::equal_range(accessors_, id, {}, &Accessor::at);
    return {found.begin(), found.end()};
  }

  GridWait gridWaitOf(VertexId launch) const {
    const Footprint* footprint = seen_.find(program_.keyOf(launch));
    return footprint == nullptr ? GridWait::UNKNOWN : footprint->gridWait;
  }

  void compare(const Accessor& launch, const LaunchState& state, const Accessor& later) const {
    // Only the recorder's look places a change to shared memory, and a GPU's kernel may have made it.
    if (program_.vertex(later.work).work.isSharedChange()) return;
    const auto& ofLaunch = state.progress == LaunchState::Progress::Begun ? kAtAnyTime : kAfterTrigger;
    const auto& ofLater = state.isAwaitable && program_.vertex(later.work).work.isLaunch() ? kBeforeWait : kAtAnyTime;
    for (const auto& [a, b] : kConflicts) {
      if (tryConflict_(launch, ofLaunch[a], later, ofLater[b])) return;
    }
  }

  static constexpr LaunchState kEnded{LaunchState::Progress::Ended};

  const Program& program_;
  const Footprints& seen_;
  std::span<const Accessor> accessors_;
  const TryConflict& tryConflict_;
  std::vector<Edge> edges_;  // by source
  std::unordered_map<VertexId, States> arriving_;
  std::unordered_map<VertexId, std::size_t> runningAt_;  // by launch: at how many vertices that are yet to be visited
};

// How the graph leaves the launch early. If there are several ways, the one that promises least.
std::optional<Edge> earlyEdgeFrom(const Program& program, VertexId launch) {
  std::optional<Edge> found;
  for (const Edge& edge : program.graph().edges()) {
    if (!edge.trigger || program.launchBehind(edge.from) != launch || program.launchBehind(edge.to) == launch) continue;
    if (!found || found->trigger < edge.trigger) found = edge;
  }
  return found;
}

bool areOfOneBatch(const Vertex& a, const Vertex& b) {
  const auto isUnordered = [](const Vertex& one) { return one.work.isCopy() && one.work.getCopy().getUnordered(); };
  return isUnordered(a) && isUnordered(b) && a.op->isOfSameCall(*b.op);
}

}  // namespace

void forEachEarlyStart(const Program& program, const Footprints& seen, std::span<const Accessor> accessors,
                       const TryConflict& tryConflict) {
  EarlyStarts(program, seen, accessors, tryConflict).run();
}

std::optional<std::pair<std::string, std::string>> adviceOnEarlyStart(const Program& program,
                                                                      const OperationRace& race) {
  const VertexId earlier = program.find(race.first).value_or(0);
  const VertexId later = program.find(race.second).value_or(0);
  const std::string first = nameOf(race.first);
  const std::string second = nameOf(race.second);
  if (areOfOneBatch(program.vertex(earlier), program.vertex(later))) {
    return {{fmt::format("{} and {} are copies of one batch, which have no order among themselves", first, second),
             "put the copy that depends on the other into a later batch"}};
  }
  if (!race.early) return std::nullopt;
  const Work::Reader work = program.vertex(later).work;
  if (work.isCopy() && race.secondTouch == Touch::READ &&
      work.getCopy().getSourceOrder() != schema::Copy::SourceOrder::STREAM) {
    return {{fmt::format("the access order of {} lets it read its source without waiting for {}", second, first),
             "give the copy cudaMemcpySrcAccessOrderStream"}};
  }
  if (std::ranges::count(kBeforeWait, race.secondTouch) > 0) {
    return {
        {fmt::format("{} is a dependent launch, and gets there before it waits for {}{}", second, first,
                     program.primaryOf(later) == earlier ? "" : ", which the launches between them need not outlast"),
         "call cudaGridDependencySynchronize() before the access"}};
  }
  const Edge edge = earlyEdgeFrom(program, earlier).value_or(Edge());
  const char* ordinary = program.vertex(earlier).node == kNoNode
                             ? "wait for an ordinary event, recorded after the launch"
                             : "add an ordinary edge between the two nodes (in a capture, wait for an ordinary event)";
  if (edge.trigger == Trigger::LAUNCH_COMPLETION) {
    return {{fmt::format("{} follows only the launch completion of {}, which says that its blocks have begun. "
                         "cudaGridDependencySynchronize() does not wait for it either",
                         second, first),
             ordinary}};
  }
  if (work.isLaunch() && program.primaryOf(later) && staysInOrder(edge)) {
    return {
        {fmt::format("the wait of {} covers only the launch just before it, and a launch between does not wait for {}",
                     second, first),
         "call cudaGridDependencySynchronize() in each kernel of the chain"}};
  }
  return {{fmt::format("{} follows only the trigger of {}, and no kernel on the way waits for its end", second, first),
           ordinary}};
}

}  // namespace rewarp
