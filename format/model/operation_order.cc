#include "format/model/operation_order.h"

#include "format/base/error.h"

namespace rewarp {

schema::Trigger knownTrigger(schema::Trigger trigger) {
  return trigger <= schema::Trigger::LAUNCH_COMPLETION ? trigger : schema::Trigger::PROGRAMMATIC;
}

const Clock& HostWait::proven() const {
  static const Clock nothing;
  return isProof ? promised : nothing;
}

std::optional<HostWait> OperationOrder::apply(Operation::Reader op, Placement& placement) {
  switch (op.which()) {
    case Operation::WORK:
      if (op.getStream() == 0) break;
      queue(op.getStream(), op.getWork(), placement);
      if (op.getBlocking() == schema::Blocking::NO) break;
      openWaits_[op.getThread()] = {
          streams_.ofStream(op.getStream()), true, op.getBlocking(), {op.getStream(), placement.start()}};
      break;
    case Operation::SYNC:
      openWaits_[op.getThread()] = {streams_.of(op.getSync()), !op.getUnproven(), op.getBlocking()};
      break;
    case Operation::RETURNED: {
      HostWait wait = std::move(defined(openWaits_, op.getThread(), "a blocking call of thread"));
      openWaits_.erase(op.getThread());
      if (op.getResult() != 0) wait.promised = {};
      return wait;
    }
    case Operation::QUERY:
      // An overtaken one speaks of an older state of its target, which only its `upTo` names.
      if (op.getResult() != 0 || op.getQuery().getOvertaken()) break;
      return HostWait{streams_.of(op.getQuery().getTarget()), true, schema::Blocking::GUARANTEED};
    case Operation::STREAM_CREATE: {
      const auto stream = op.getStreamCreate();
      streams_.addStream(stream.getId(), stream.getContext(), stream.getKind());
      break;
    }
    case Operation::STREAM_DESTROY:
      streams_.removeStream(op.getStreamDestroy());
      break;
    case Operation::EVENT_DESTROY:
      streams_.removeEvent(op.getEventDestroy());
      lastRecords_.erase(op.getEventDestroy());
      break;
    case Operation::COMMUNICATOR_DESTROY:
      lastCollectives_.erase(op.getCommunicatorDestroy());
      break;
    case Operation::GRAPH_CREATE:
      graphs_[op.getGraphCreate().getId()].eventNodes.clear();
      graphs_[op.getGraphCreate().getId()].communicators.clear();
      break;
    case Operation::GRAPH_NODE:
      defineNode(op.getGraphNode());
      break;
    case Operation::GRAPH_NODE_ENABLE:
      enableNode(op.getGraphNodeEnable());
      break;
    case Operation::GRAPH_DESTROY:
      graphs_.erase(op.getGraphDestroy());
      break;
    default:
      break;
  }
  return std::nullopt;
}

void OperationOrder::queue(std::uint32_t stream, Work::Reader work, Placement& placement) {
  const std::uint64_t start = placement.start();
  const Clock before = work.isGraphLaunch() ? beforeGraphLaunch(stream, work.getGraphLaunch()) : Clock();
  followStream(stream, work, placement);
  placement.follows(start, streams_.submit({stream, start}), EdgeKind::DefaultStream);

  if (work.isEventRecord()) {
    streams_.setEvent(work.getEventRecord(), streams_.ofStream(stream));
    lastRecords_[work.getEventRecord()] = start;
  } else if (work.isTriggerRecord()) {
    recordTrigger(stream, work, start);
  } else if (work.isCopy()) {
    serialize(stream, work.getCopy(), placement);
  } else if (work.isCollectives()) {
    // NCCL runs the calls of one communicator in their order, whatever their streams.
    Clock& last = lastCollectives_[work.getCollectives().getCommunicator()];
    placement.follows(start, streams_.holdBehind(stream, last), EdgeKind::Event);
    last = streams_.ofStream(stream);
  } else if (work.isEventWait()) {
    placement.follows(start, streams_.holdBehind(stream, streams_.ofEvent(work.getEventWait())), EdgeKind::Event);
  } else if (work.isGraphLaunch()) {
    launchGraph(stream, graphs_[work.getGraphLaunch()], before, placement);
  } else if (placement.end() != start) {
    streams_.submit({stream, placement.end()});
  }
}

// The recorder puts work that does nothing on both sides of unordered copies. So other streams and the host meet the
// batch only as a whole.
void OperationOrder::followStream(std::uint32_t stream, Work::Reader work, Placement& placement) {
  Mark tail{stream, streams_.tail(stream)};
  if (work.isCopy() && work.getCopy().getUnordered()) {
    Batch& batch = batches_.try_emplace(stream, Batch{tail, {}}).first->second;
    batch.copies.push_back({stream, placement.start()});
    tail = batch.fork;
  } else if (const auto batch = batches_.extract(stream)) {
    for (const Mark copy : batch.mapped().copies) placement.follows(placement.start(), {&copy, 1}, EdgeKind::Stream);
    return;
  }
  if (tail.position == 0) return;
  const bool early = work.isTriggerRecord() || (work.isLaunch() && work.getLaunch().getDependent());
  placement.follows(placement.start(), {&tail, 1}, early ? EdgeKind::Trigger : EdgeKind::Stream);
}

void OperationOrder::serialize(std::uint32_t stream, schema::Copy::Reader copy, Placement& placement) {
  for (const std::uint32_t context : copy.getSerializes()) {
    placement.follows(placement.start(), streams_.holdBehind(stream, streams_.ofContext(context)),
                      EdgeKind::DefaultStream);
  }
  for (const std::uint32_t context : copy.getSerializes()) streams_.addBarrier(context, streams_.ofStream(stream));
}

// The event fires before the launch has ended, and a dependent launch may trigger before the one that it follows has.
void OperationOrder::recordTrigger(std::uint32_t stream, Work::Reader record, std::uint64_t position) {
  const std::uint32_t event = record.getTriggerRecord();
  const auto kind = static_cast<std::uint64_t>(knownTrigger(record.getTrigger()));
  Clock fired;
  const Clock queued = streams_.ofStream(stream);
  for (const Mark mark : queued.marks()) {
    if (mark.stream != stream) fired.raise(mark);
  }
  fired.raise(Mark::ofPart(stream, Mark::kPartOfFirstTrigger + kind, position));
  streams_.setEvent(event, std::move(fired));
  lastRecords_.erase(event);
}

// `before` leaves out the launch itself, which has only begun when one of its nodes records an event.
void OperationOrder::launchGraph(std::uint32_t stream, Graph& graph, const Clock& before, Placement& placement) {
  placement.follows(placement.start(), streams_.holdBehind(stream, graph.lastLaunch), EdgeKind::Graph);
  for (const auto& [index, node] : graph.eventNodes) {
    if (!node.enabled) continue;
    if (node.records) {
      Clock fired = before;
      fired.raise(Mark::ofPart(stream, Mark::kPartOfFirstNode + index, placement.ofNode(index)));
      streams_.setEvent(node.event, std::move(fired));
      lastRecords_.erase(node.event);
    } else {
      const Clock awaited = streams_.ofEvent(node.event);
      placement.follows(placement.ofNode(index), awaited.marks(), EdgeKind::Event);
      streams_.holdBehind(stream, awaited);  // the launch ends after all its nodes
    }
  }
  for (const auto& [index, communicator] : graph.communicators) {
    Clock& last = lastCollectives_[communicator];
    placement.follows(placement.ofNode(index), last.marks(), EdgeKind::Event);
    streams_.holdBehind(stream, last);
    last = before;
    last.raise(Mark::ofPart(stream, Mark::kPartOfFirstNode + index, placement.ofNode(index)));
  }
  streams_.submit({stream, placement.end()});
  graph.lastLaunch = streams_.ofStream(stream);
}

void OperationOrder::defineNode(schema::GraphNode::Reader node) {
  auto& nodes = graphs_[node.getGraph()].eventNodes;
  const Work::Reader work = node.getWork();
  auto& communicators = graphs_[node.getGraph()].communicators;
  communicators.erase(node.getIndex());
  if (work.isCollectives()) communicators[node.getIndex()] = work.getCollectives().getCommunicator();
  if (!work.isEventRecord() && !work.isEventWait()) {
    nodes.erase(node.getIndex());
    return;
  }
  EventNode& defined = nodes[node.getIndex()];
  defined.records = work.isEventRecord();
  defined.event = defined.records ? work.getEventRecord() : work.getEventWait();
}

void OperationOrder::enableNode(schema::Setting::Reader setting) {
  auto& nodes = graphs_[setting.getObject()].eventNodes;
  if (const auto node = nodes.find(setting.getKey()); node != nodes.end())
    node->second.enabled = setting.getValue() != 0;
}

const HostWait* OperationOrder::openWaitOf(std::uint32_t thread) const {
  const auto found = openWaits_.find(thread);
  return found == openWaits_.end() ? nullptr : &found->second;
}

std::uint64_t OperationOrder::lastRecordOf(std::uint32_t event) const {
  const auto found = lastRecords_.find(event);
  return found == lastRecords_.end() ? 0 : found->second;
}

Clock OperationOrder::beforeGraphLaunch(std::uint32_t stream, std::uint32_t graph) const {
  Clock before = streams_.beforeNext(stream);
  if (const auto found = graphs_.find(graph); found != graphs_.end()) before.join(found->second.lastLaunch);
  return before;
}

}  // namespace rewarp
