#include "recorder/capture/collectives/captured_collectives.h"

namespace rewarp {
namespace {

std::vector<CUgraphNode> sortedNodesOf(Call& call, CUgraph graph) {
  std::size_t count = 0;
  call.ask(&Driver::cuGraphGetNodes, graph, nullptr, &count);
  std::vector<CUgraphNode> nodes(count);
  if (count > 0) call.ask(&Driver::cuGraphGetNodes, graph, nodes.data(), &count);
  std::ranges::sort(nodes);
  return nodes;
}

}  // namespace

CaptureState askCapture(Call& call, CUstream stream) {
  if (stream == nullptr && call.perThreadSpelling) stream = CU_STREAM_PER_THREAD;
  auto status = CU_STREAM_CAPTURE_STATUS_NONE;
  CUgraph graph = nullptr;
  const CUgraphNode* last = nullptr;
  const CUgraphEdgeData* edges = nullptr;
  std::size_t count = 0;
  const bool isTold =
      call.ask(&Driver::cuStreamGetCaptureInfo, stream, &status, nullptr, &graph, &last, &edges, &count);
  if (!isTold || status != CU_STREAM_CAPTURE_STATUS_ACTIVE) return {};
  return {graph, {last, last + count}};
}

std::function<void(Call&)> CapturedCollectives::begin(Call& call, std::vector<Captured> captured) {
  NodeLists before;
  for (const Captured& one : captured) {
    CUgraph graph = askCapture(call, one.stream).graph;
    if (graph != nullptr && !before.contains(graph)) before[graph] = sortedNodesOf(call, graph);
  }
  return [this, before = std::move(before), captured = std::move(captured)](Call& done) {
    finish(done, before, captured);
  };
}

std::vector<CUgraphNode> CapturedCollectives::adoptNewNodes(Call& call, CUgraph graph,
                                                            const std::vector<CUgraphNode>& known) {
  std::vector<CUgraphNode> added;
  std::ranges::set_difference(sortedNodesOf(call, graph), known, std::back_inserter(added));
  for (CUgraphNode node : added) nodes_[node] = {graph};
  return added;
}

void CapturedCollectives::keepReceived(Call& call, const Captured& captured, CUgraphNode node) {
  const std::vector<Range> ranges = rangesToKeep(call, captured.work.get().getCollectives());
  if (ranges.empty()) return;
  const auto received = std::make_shared<ReceivedInGraph>();
  const auto keep = [received](ByteView bytes) {
    if (Recording* recording = Recording::active()) received->addBytes(*recording, bytes);
  };
  CUgraph graph = nodes_.at(node).graph;
  const std::vector<CUgraphNode> before = sortedNodesOf(call, graph);
  try {
    if (call.thread.unlocked([&] { return device_.readAtEachLaunch(captured.context, captured.stream, ranges, keep); }))
      nodes_.at(node).received = received;
  } catch (const DeviceAccess::Failure& failure) {
    remarkNotKept(call, failure);
  }
  adoptNewNodes(call, graph, before);
}

void CapturedCollectives::finish(Call& call, const NodeLists& before, const std::vector<Captured>& captured) {
  NodeLists added;
  for (const auto& [graph, known] : before) added[graph] = adoptNewNodes(call, graph, known);
  std::vector<std::pair<const Captured*, CUgraphNode>> placed;
  for (const Captured& one : captured) {
    const CaptureState state = askCapture(call, one.stream);
    const std::vector<CUgraphNode>& fresh = added[state.graph];
    const auto own = std::ranges::find_if(state.last, [&](CUgraphNode node) {
      return std::ranges::binary_search(fresh, node) && !nodes_.at(node).work.get().isCollectives();
    });
    // A call that moves nothing may add no node, and then no rank's does.
    if (own != state.last.end()) {
      nodes_[*own] = {state.graph, one.work, one.refusal, ++lastSerial_};
      if (!one.refusal) placed.emplace_back(&one, *own);
    } else if (!fresh.empty()) {
      nodes_[fresh.front()].refusal = "the recorder cannot tell which node of the graph is a collective's";
    }
  }
  for (const auto& [one, node] : placed) keepReceived(call, *one, node);
}

const CapturedCollectives::Node* CapturedCollectives::find(CUgraphNode node) const {
  const auto found = nodes_.find(node);
  return found == nodes_.end() ? nullptr : &found->second;
}

void CapturedCollectives::sortAmong(std::span<CUgraphNode> nodes) const {
  const auto isCollective = [&](CUgraphNode node) { return nodes_.contains(node) && nodes_.at(node).serial != 0; };
  std::vector<CUgraphNode> sorted;
  std::ranges::copy_if(nodes, std::back_inserter(sorted), isCollective);
  std::ranges::sort(sorted, {}, [&](CUgraphNode node) { return nodes_.at(node).serial; });
  for (auto next = sorted.begin(); CUgraphNode & node : nodes) {
    if (isCollective(node)) node = *next++;
  }
}

void CapturedCollectives::forget(CUgraph graph) {
  std::erase_if(nodes_, [&](const auto& entry) { return entry.second.graph == graph; });
}

}  // namespace rewarp
