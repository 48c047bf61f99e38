#include "replayer/core/program.h"

#include <capnp/any.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <set>
#include <unordered_set>

#include "format/base/error.h"
#include "format/code/ptx_text.h"
#include "format/model/blocks.h"
#include "format/model/names.h"
#include "format/model/work_traits.h"
#include "replayer/core/image_parts.h"

namespace rewarp {
namespace {

// Keeps arithmetic on a damaged stamp from overflowing.
constexpr std::uint64_t kLongestDuration = Duration(std::chrono::hours(24)).count();

std::uint32_t ordinalOfWork(const TraceReader& trace) {
  std::unordered_map<std::uint32_t, std::uint32_t> ofContext;
  std::unordered_map<std::uint32_t, std::uint32_t> ofStream;
  std::optional<std::uint32_t> ordinal;
  trace.forEachOperation([&](RecordedOp& recorded) {
    const Operation::Reader op = recorded.get();
    if (op.isContextCreate()) ofContext[op.getContextCreate().getId()] = op.getContextCreate().getDevice();
    if (op.isStreamCreate()) ofStream[op.getStreamCreate().getId()] = ofContext[op.getStreamCreate().getContext()];
    if (!op.isWork() || op.getStream() == 0) return true;
    const bool launches = op.getWork().isLaunch() || op.getWork().isGraphLaunch();
    if (launches || !ordinal) ordinal = ofStream[op.getStream()];
    return !launches;
  });
  return ordinal.value_or(0);
}

// The first work on each path from these vertices, past events and whatever else only orders.
std::vector<VertexId> firstWorkFrom(const Program& program, std::vector<VertexId> open,
                                    std::unordered_set<VertexId>& passed) {
  std::vector<VertexId> found;
  while (!open.empty()) {
    const VertexId id = open.back();
    open.pop_back();
    const Work::Reader work = program.vertex(id).work;
    if (program.vertex(id).point != Point::Start || work.isCallback()) continue;
    if (traitsOf(work).executes()) {
      found.push_back(id);
    } else if (passed.insert(id).second) {
      open.insert(open.end(), program.successors(id).begin(), program.successors(id).end());
    }
  }
  return found;
}

}  // namespace

Program::Program(const TraceReader& trace, OpId before) : trace_(trace) {
  load([&](RecordedOp& op) { return op.id < before && take(op); });
}

Program::Program(const TraceReader& trace, Viewing) : trace_(trace) {
  load([&](RecordedOp& op) {
    if (!op.get().isUnsupported() && !isShare(op.get())) return take(op);
    graph_.append(std::move(op));
    return true;
  });
}

Program::Program(const Program& recorded, const std::vector<OrderedCall>& calls)
    : trace_(recorded.trace_), stopReason_(recorded.stopReason_), peerData_(recorded.peerData_), rank_(recorded.rank_) {
  for (const OrderedCall& call : calls) graph_.append(*call.op, call.after);
  prepare();
}

// What a collective received may stand anywhere behind it, so also behind the program's end.
void Program::load(const std::function<bool(RecordedOp&)>& take) {
  const auto peerData = std::make_shared<PeerData>();
  bool goesOn = true;
  bool hasCommunicator = false;
  trace_.forEachOperation([&](RecordedOp& op) {
    hasCommunicator |= op.get().isCommunicatorCreate();
    if (op.get().isReceived()) {
      peerData->keep(std::move(op));
    } else if (goesOn) {
      goesOn = take(op);
    }
    return goesOn || hasCommunicator;
  });
  if (hasCommunicator || std::ranges::any_of(graph_.vertices(), isCollective, &Vertex::work))
    peerData->resolve(graph_, trace_);
  peerData_ = peerData;
  rank_ = rankOf(trace_.header(), peerData->communicators());
  prepare();
}

void Program::prepare() {
  for (const RecordedOp& op : graph_.operations()) {
    if (op.get().isDownload() && op.get().getDownload().getPlace().getKind() == schema::Place::Kind::STAGED) {
      stagedDownloads_[op.get().getDownload().getSource().getOperation()] = &op;
    }
  }
  link();
  findPrimaries();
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
  if (peerData_->hasCollectives()) linkRanks(order);
  time(order);
}

// With a deadlock among them, no such order is promised.
void Program::linkRanks(std::vector<VertexId>& order) {
  std::vector<Edge> edges = edgesBetweenRanks(graph_, *peerData_);
  if (edges.empty()) return;
  edges.insert(edges.end(), graph_.edges().begin(), graph_.edges().end());
  successors_ = SuccessorLists(size(), edges);
  if (std::vector<VertexId> linked = topologicalOrder(); linked.size() == size()) {
    order = std::move(linked);
  } else {
    link();
  }
}

bool Program::take(RecordedOp& recorded) {
  const Operation::Reader op = recorded.get();
  if (op.isUnsupported()) {
    stopReason_ = fmt::format("operation {} ({}) is unsupported: {}", recorded.id, trace_.callName(op.getCall()),
                              text(op.getUnsupported()));
  } else if (isShare(op)) {
    stopReason_ = fmt::format(
        "operation {} ({}) shares {} with another process: give the traces of both, or their folder", recorded.id,
        trace_.callName(op.getCall()), op.getWork().getShare().isEvent() ? "an event" : "memory");
  } else if (op.isLost()) {
    stopReason_ = fmt::format("operation {} was lost to damage before the trace was recovered", recorded.id);
  } else {
    graph_.append(std::move(recorded));
  }
  return stopReason_.empty();
}

void Program::link() { successors_ = SuccessorLists(size(), graph_.edges()); }

// A launch is the primary of the first work behind its trigger, unless that work also follows its end.
void Program::findPrimaries() {
  std::unordered_map<VertexId, std::vector<VertexId>> behindEnd;  // by launch that has a trigger
  for (const Edge& edge : graph_.edges()) {
    if (!edge.trigger) continue;
    const VertexId source = launchBehind(edge.from);
    if (edge.kind == EdgeKind::Trigger && vertex(edge.to).work.isTriggerRecord()) launchesOfRecords_[edge.to] = source;
    if (vertex(source).work.isLaunch()) behindEnd[source];
  }
  if (behindEnd.empty()) return;
  for (const Edge& edge : graph_.edges()) {
    const auto launch = edge.trigger ? behindEnd.end() : behindEnd.find(launchBehind(edge.from));
    if (launch != behindEnd.end()) launch->second.push_back(edge.to);
  }
  for (auto& [launch, later] : behindEnd) {
    std::unordered_set<VertexId> passed;
    later = firstWorkFrom(*this, std::move(later), passed);
    std::ranges::sort(later);
    firstPrimary_ = std::min(firstPrimary_, launch);
  }
  // The newest edge first, so that work with several primaries gets the last.
  std::array<std::unordered_set<VertexId>, 2> passed;
  for (const Edge& edge : std::views::reverse(graph_.edges())) {
    const auto primary = edge.trigger ? behindEnd.find(launchBehind(edge.from)) : behindEnd.end();
    if (primary == behindEnd.end() || vertex(edge.to).work.isTriggerRecord()) continue;
    const bool awaitable = edge.trigger != schema::Trigger::LAUNCH_COMPLETION;
    for (const VertexId id : firstWorkFrom(*this, {edge.to}, passed[awaitable])) {
      if (std::ranges::binary_search(primary->second, id)) continue;
      (awaitable && vertex(id).work.isLaunch() ? primaries_ : unawaitedPrimaries_).try_emplace(id, primary->first);
    }
  }
}

std::vector<VertexId> Program::topologicalOrder() const {
  GraphWalker walk = walker();
  std::vector<VertexId> order;
  if (size() > 0) order.push_back(0);
  for (std::size_t i = 0; i < order.size(); ++i) walk.finish(order[i], [&](VertexId next) { order.push_back(next); });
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
  // Work that was stuck when the recording hung may have given up later. That duration must not lengthen time-outs.
  if (trace_.ending().getKind() != schema::Ending::Kind::HANG) return;
  for (const auto stream : trace_.ending().getStreams()) {
    for (const VertexId id : verticesOf(stream.getFirst())) durations_[id] = 0;
  }
}

bool Program::isChoice(VertexId id) const {
  const Vertex& v = vertex(id);
  // Emulation finds a change at the very next call, so the kernels in flight may have run before it. The other changes
  // that the call found follow at once, since one may be the flag for the rest. Older recorders gave no `since`, and
  // their schedules have no such step.
  if (v.point == Point::Submit && v.work.isSharedChange()) {
    const bool follows = id > 0 && vertex(id - 1).work.isSharedChange() && vertex(id - 1).op->isOfSameCall(*v.op);
    return !follows && v.op->get().getSince() != 0 && text(trace_.header().getEngine()) == "cpu";
  }
  if (v.point == Point::Submit) return v.op->get().isHostWrite() || v.op->get().isHostRead();
  return traitsOf(v.work).executes() || v.work.isAllocate() || v.work.isSharedChange();
}

std::ranges::iota_view<VertexId, VertexId> Program::verticesOf(OpId operation) const {
  const VertexId first = find({operation}).value_or(size());
  VertexId end = first;
  while (end < size() && vertex(end).op->id == operation) ++end;
  return {first, end};
}

std::optional<VertexId> Program::findChoice(OpId op, std::int32_t node) const {
  const auto id = find({op, node});
  return id && isChoice(*id) ? id : std::nullopt;
}

std::optional<VertexId> Program::find(WorkKey work) const {
  const auto start = graph_.find(work.operation, work.node, Point::Start);
  return start ? start : graph_.find(work.operation, work.node, Point::Submit);
}

std::optional<VertexId> Program::primaryOf(VertexId launch) const {
  return primaries_.contains(launch) ? std::optional(primaries_.at(launch)) : std::nullopt;
}

std::optional<VertexId> Program::triggerOf(VertexId work) const {
  if (const auto primary = primaryOf(work)) return primary;
  return unawaitedPrimaries_.contains(work) ? std::optional(unawaitedPrimaries_.at(work)) : std::nullopt;
}

bool Program::mayStartEarly(VertexId id) const {
  const Work::Reader work = vertex(id).work;
  if (work.isCopy() && work.getCopy().getSourceOrder() != schema::Copy::SourceOrder::STREAM) return true;
  if (firstPrimary_ == UINT32_MAX) return false;
  // A graph's nodes stand in no order of time.
  return id > firstPrimary_ || (id != firstPrimary_ && vertex(id).op == vertex(firstPrimary_).op) ||
         primaries_.contains(id) || unawaitedPrimaries_.contains(id);
}

VertexId Program::launchBehind(VertexId record) const {
  const auto found = launchesOfRecords_.find(record);
  return found == launchesOfRecords_.end() ? record : found->second;
}

const RecordedOp* Program::downloadOf(OpId copy) const {
  const auto found = stagedDownloads_.find(copy);
  return found == stagedDownloads_.end() ? nullptr : found->second;
}

std::vector<VertexId> Program::stuckCallbacks() const {
  if (trace_.ending().getKind() != schema::Ending::Kind::HANG) return {};
  std::set<VertexId> open;
  for (const RecordedOp& recorded : graph_.operations()) {
    const Operation::Reader op = recorded.get();
    if (!op.isCallbackBegin() && !op.isCallbackEnd()) continue;
    const auto work = op.isCallbackBegin() ? op.getCallbackBegin() : op.getCallbackEnd();
    const VertexId start = graph_.find(work.getOperation(), work.getNode(), Point::Start).value_or(0);
    if (op.isCallbackBegin()) {
      open.insert(start);
    } else {
      open.erase(start);
    }
  }
  std::set<OpId> stuck;
  for (const auto thread : trace_.ending().getThreads()) stuck.insert(thread.getCallback());
  std::erase_if(open, [&](VertexId id) { return !vertex(id).work.isCallback() || !stuck.contains(vertex(id).op->id); });
  return {open.begin(), open.end()};
}

const BlockHistory& Program::blocks() const {
  if (!blocks_) blocks_ = std::make_shared<BlockHistory>(trace_, graph_);
  return *blocks_;
}

std::string Program::ptxOf(std::uint32_t module) const {
  for (const RecordedOp& op : graph_.operations()) {
    if (moduleLoadedBy(op.get()) == module) return ptxOfParts(imageParts(trace_, op));
  }
  return {};
}

std::string Program::kernelName(VertexId id) const {
  const Work::Reader work = vertex(id).work;
  if (!work.isLaunch()) return {};
  return shortKernelName(text(graph_.objects().function(work.getLaunch().getFunction()).getName()));
}

std::map<std::string, std::vector<VertexId>> Program::launchesByKernel() const {
  std::map<std::string, std::vector<VertexId>> kernels;
  std::unordered_map<std::uint32_t, std::vector<VertexId>*> byFunction;  // a name is slow to demangle
  for (VertexId id = 0; id < size(); ++id) {
    if (!vertex(id).work.isLaunch()) continue;
    std::vector<VertexId>*& launches = byFunction[vertex(id).work.getLaunch().getFunction()];
    if (launches == nullptr) launches = &kernels[kernelName(id)];
    launches->push_back(id);
  }
  return kernels;
}

std::string Program::describe(VertexId id) const {
  const Vertex& v = vertex(id);
  const Operation::Reader op = v.op->get();
  const std::string call = v.isHostWrite()   ? "host write"
                           : op.isHostRead() ? "host read"
                                             : trace_.callName(op.getCall());
  if (const unsigned calls = v.work.isCollectives() ? v.work.getCollectives().getCalls().size() : 0; calls > 1)
    return fmt::format("{} (a group of {} NCCL calls)", nameOf(keyOf(id)), calls);
  return fmt::format("{} ({}{}{})", nameOf(keyOf(id)), call, v.work.isLaunch() ? " " : "", briefName(kernelName(id)));
}

std::string nameOf(WorkKey work) {
  return fmt::format("operation {}{}", work.operation, work.node == kNoNode ? "" : fmt::format(", node {}", work.node));
}

schema::Device::Reader recordedDevice(const TraceReader& trace) {
  const auto devices = trace.header().getDevices();
  if (devices.size() == 0) return {};
  bool areAlike = true;
  for (const auto device : devices)
    areAlike &= capnp::AnyStruct::Reader(device) == capnp::AnyStruct::Reader(devices[0]);
  if (areAlike) return devices[0];
  const std::uint32_t ordinal = ordinalOfWork(trace);
  return devices[ordinal < devices.size() ? ordinal : 0];
}

}  // namespace rewarp
