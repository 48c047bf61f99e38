#pragma once

#include "recorder/capture/collectives/received.h"
#include "recorder/capture/work/work_describer.h"

namespace rewarp {

// Where a stream's capture stands.
struct CaptureState {
  CUgraph graph = nullptr;  // null if there is none
  std::vector<CUgraphNode> last;
};

CaptureState askCapture(Call& call, CUstream stream);

// The nodes that NCCL has added to graphs. They are found by listing a graph's nodes before and after a call. The one
// that the stream then follows stands for the collective, and the others for nothing. So do those that we add to keep
// what it receives.
class CapturedCollectives {
 public:
  struct Node {
    CUgraph graph = nullptr;
    Owned<Work> work{};
    Refusal refusal{};
    std::uint64_t serial = 0;
    std::shared_ptr<ReceivedInGraph> received{};
  };
  struct Captured {
    CUstream stream = nullptr;
    Owned<Work> work;
    Refusal refusal;
    CUcontext context = nullptr;
  };

  explicit CapturedCollectives(DeviceAccess& device) : device_(device) {}

  // At entry of the call that captures these. Run what it returns once that has succeeded.
  std::function<void(Call&)> begin(Call& call, std::vector<Captured> captured);

  // Null for a node of the program's own.
  const Node* find(CUgraphNode node) const;
  // A graph's collectives are numbered in the order of its nodes, and the driver promises none. This puts them in the
  // order of their calls.
  void sortAmong(std::span<CUgraphNode> nodes) const;
  void forget(CUgraphNode node) { nodes_.erase(node); }
  void forget(CUgraph graph);

 private:
  using NodeLists = std::map<CUgraph, std::vector<CUgraphNode>>;

  void finish(Call& call, const NodeLists& before, const std::vector<Captured>& captured);
  // Notes the graph's nodes that are not among `known` as standing for nothing, and returns them.
  std::vector<CUgraphNode> adoptNewNodes(Call& call, CUgraph graph, const std::vector<CUgraphNode>& known);
  void keepReceived(Call& call, const Captured& captured, CUgraphNode node);

  DeviceAccess& device_;
  std::unordered_map<CUgraphNode, Node> nodes_;
  std::uint64_t lastSerial_ = 0;
};

}  // namespace rewarp
