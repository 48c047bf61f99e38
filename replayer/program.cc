#include "replayer/program.h"

#include <numeric>
#include <ranges>

#include "format/error.h"
#include "format/model/names.h"

namespace rewarp {
namespace {

// Keeps arithmetic on a damaged stamp from overflowing.
constexpr std::uint64_t kLongestDuration = Duration(std::chrono::hours(24)).count();

}  // namespace

Program::Program(const TraceReader& trace) : trace_(trace) {
  trace.forEachOperation([this](RecordedOp& op) { return take(op); });
  link();
  std::vector<VertexId> order = topologicalOrder();
  if (order.size() != size()) {
    graph_.dropContradictedCallbackEnds();
    link();
    order = topologicalOrder();
  }
  if (order.size() != size()) {
    std::ranges::sort(order);
    VertexId stuck = 0;
    while (stuck < order.size() && order[stuck] == stuck) ++stuck;
    fail(Status::BadFile, "operation {} waits for work that waits for it", vertex(stuck).op->id);
  }
  time(order);
}

bool Program::take(RecordedOp& recorded) {
  const Operation::Reader op = recorded.get();
  if (op.isUnsupported()) {
    stopReason_ = fmt::format("operation {} ({}) is unsupported: {}", recorded.id, trace_.callName(op.getCall()),
                              text(op.getUnsupported()));
  } else if (op.isLost()) {
    stopReason_ = fmt::format("operation {} was lost to damage before the trace was recovered", recorded.id);
  } else {
    graph_.append(std::move(recorded));
    if (op.isDownload() && op.getDownload().getPlace().getKind() == schema::Place::Kind::STAGED) {
      stagedDownloads_[op.getDownload().getSource().getOperation()] = &graph_.operations().back();
    }
  }
  return stopReason_.empty();
}

void Program::link() {
  firstSuccessor_.assign(size() + 1, 0);
  for (const Edge& edge : graph_.edges()) ++firstSuccessor_[edge.from];
  std::partial_sum(firstSuccessor_.begin(), firstSuccessor_.end(), firstSuccessor_.begin());
  successors_.resize(graph_.edges().size());
  for (const Edge& edge : graph_.edges()) successors_[--firstSuccessor_[edge.from]] = edge.to;
}

std::span<const VertexId> Program::successors(VertexId id) const {
  return std::span(successors_).subspan(firstSuccessor_[id], firstSuccessor_[id + 1] - firstSuccessor_[id]);
}

std::vector<std::uint32_t> Program::predecessorCounts() const {
  std::vector<std::uint32_t> counts(size());
  for (const VertexId successor : successors_) ++counts[successor];
  return counts;
}

std::vector<VertexId> Program::topologicalOrder() const {
  std::vector<std::uint32_t> waiting = predecessorCounts();
  std::vector<VertexId> order;
  if (size() > 0) order.push_back(0);  // the first call precedes everything
  for (std::size_t i = 0; i < order.size(); ++i) {
    for (const VertexId next : successors(order[i])) {
      if (--waiting[next] == 0) order.push_back(next);
    }
  }
  return order;
}

void Program::time(const std::vector<VertexId>& order) {
  times_.resize(size());
  durations_.resize(size());
  std::vector<std::uint64_t> knownDone(size(), UINT64_MAX);
  for (const VertexId id : std::views::reverse(order)) {
    const Stamp stamp = vertex(id).op->stamp;
    if (vertex(id).point == Point::Submit) knownDone[id] = stamp.exit;
    for (const VertexId next : successors(id)) knownDone[id] = std::min(knownDone[id], knownDone[next]);
    times_[id] = stamp.entry;
    if (knownDone[id] != UINT64_MAX && knownDone[id] > stamp.entry) {
      durations_[id] = std::min(knownDone[id] - stamp.entry, kLongestDuration);
    }
  }
  timed_.resize(size());
  trace_.forEachRun([&](const DeviceRun& run) {
    const auto id = graph_.find(run.operation, run.node, Point::Start);
    if (!id || (timed_[*id] && times_[*id] <= run.start)) return;  // the driver splits some copies
    timed_[*id] = true;
    times_[*id] = run.start;
    durations_[*id] = std::min(run.duration, kLongestDuration);
  });
}

bool Program::isChoice(VertexId id) const {
  const Vertex& v = vertex(id);
  if (v.point == Point::Submit) return v.op->get().isHostWrite();
  return v.work.isLaunch() || v.work.isCopy() || v.work.isFill() || v.work.isValues() || v.work.isAllocate() ||
         v.work.isSharedChange();
}

std::optional<VertexId> Program::findChoice(OpId op, std::int32_t node) const {
  for (const Point point : {Point::Start, Point::Submit}) {
    if (const auto id = graph_.find(op, node, point); id && isChoice(*id)) return id;
  }
  return std::nullopt;
}

const RecordedOp* Program::downloadOf(OpId copy) const {
  const auto found = stagedDownloads_.find(copy);
  return found == stagedDownloads_.end() ? nullptr : found->second;
}

std::string Program::kernelName(VertexId id) const {
  const Work::Reader work = vertex(id).work;
  if (!work.isLaunch()) return {};
  return shortKernelName(text(graph_.objects().function(work.getLaunch().getFunction()).getName()));
}

std::string Program::describe(VertexId id) const {
  const Vertex& v = vertex(id);
  const std::string node = v.node == kNoNode ? "" : fmt::format(", node {}", v.node);
  const std::string call = v.op->get().isHostWrite() ? "host write" : trace_.callName(v.op->get().getCall());
  return fmt::format("operation {}{} ({}{}{})", v.op->id, node, call, v.work.isLaunch() ? " " : "", kernelName(id));
}

}  // namespace rewarp
