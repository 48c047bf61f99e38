#include "replayer/job/collective_walker.h"

#include "format/model/work_traits.h"

namespace rewarp {

void CollectiveWalker::queue(const RecordedOp& op, std::int32_t node, Collectives::Reader work, const Visit& visit) {
  Communicator& communicator = communicators_.of(work);
  calls_.clear();
  for (const auto call : work.getCalls()) calls_.push_back(Posting::headOf(work, call, communicator.count(call)));
  if (!calls_.empty()) visit({op, node, work, calls_});
}

void CollectiveWalker::apply(const RecordedOp& recorded, const Visit& visit) {
  const Operation::Reader op = recorded.get();
  switch (op.which()) {
    case Operation::WORK: {
      const Work::Reader work = op.getWork();
      if (isCollective(work)) queue(recorded, kNoNode, work.getCollectives(), visit);
      if (!work.isGraphLaunch()) return;
      for (const auto& [index, node] : graphs_[work.getGraphLaunch()]) {
        if (node.isEnabled) queue(recorded, static_cast<std::int32_t>(index), node.work.get(), visit);
      }
      return;
    }
    case Operation::GRAPH_CREATE:
    case Operation::GRAPH_DESTROY:
      graphs_.erase(op.isGraphCreate() ? op.getGraphCreate().getId() : op.getGraphDestroy());
      return;
    case Operation::GRAPH_NODE: {
      const auto node = op.getGraphNode();
      auto& nodes = graphs_[node.getGraph()];
      if (isCollective(node.getWork())) {
        nodes[node.getIndex()].work = Owned<Collectives>(node.getWork().getCollectives());
      } else {
        nodes.erase(node.getIndex());
      }
      return;
    }
    case Operation::GRAPH_NODE_ENABLE: {
      const auto setting = op.getGraphNodeEnable();
      auto& nodes = graphs_[setting.getObject()];
      if (nodes.contains(setting.getKey())) nodes.at(setting.getKey()).isEnabled = setting.getValue() != 0;
      return;
    }
    default:
      communicators_.apply(op);
  }
}

bool mayHaveCommunicators(const TraceReader& trace) {
  bool callsNccl = false;
  trace.forEachNote(
      [&](schema::Note::Reader note) { callsNccl |= note.isCall() && note.getCall().startsWith("nccl"); });
  return callsNccl;
}

}  // namespace rewarp
