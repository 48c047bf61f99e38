#pragma once

#include <set>

#include "recorder/capture/collectives/captured_collectives.h"
#include "recorder/capture/graphs/node_origins.h"
#include "recorder/capture/work/host_callbacks.h"
#include "recorder/capture/work/work_describer.h"
#include "recorder/capture/work/work_queue.h"

namespace rewarp {

// Executable graphs. However a graph was built, the driver is asked for its nodes when it is instantiated. So of the
// calls that capture or edit one, only the origins are kept.
class Graphs {
 public:
  Graphs(WorkQueue& work, WorkDescriber& describer, MemoryMap& memory, HostMemory& hostMemory, DeviceOrder& deviceOrder,
         const CapturedCollectives& collectives, NodeOrigins& origins)
      : work_(work),
        describer_(describer),
        memory_(memory),
        hostMemory_(hostMemory),
        deviceOrder_(deviceOrder),
        collectives_(collectives),
        origins_(origins) {}

  void instantiate(Call& call, CUgraphExec exec, CUgraph graph, std::uint64_t flags);
  void update(Call& call, CUgraphExec exec, CUgraph graph);
  void updateNode(Call& call, CUgraphExec exec, CUgraphNode node, const CUgraphNodeParams& parameters);
  void enableNode(Call& call, CUgraphExec exec, CUgraphNode node, bool enabled);
  void beginLaunch(Call& call, CUgraphExec exec, CUstream stream);
  void destroy(Call& call, CUgraphExec exec);

 private:
  struct Node {
    CUgraphNode handle = nullptr;
    Owned<Work> work;
    std::vector<std::uint32_t> after;
    std::vector<std::uint32_t> afterTrigger;
    std::vector<schema::Trigger> triggers;  // for each of those
    std::uint32_t firstChild = 0;           // of a child graph node, which itself stands for the child's end
    HostFunction* function = nullptr;
    std::shared_ptr<ReceivedInGraph> received;
    NodeOrigins::Origin origin;
    bool hasEndedFrame = false;  // as the trace has it
    bool enabled = true;
  };
  struct Exec {
    std::uint32_t id = 0;
    std::vector<Node> nodes;
    std::unordered_map<CUgraphNode, std::uint32_t> indices;
    Refusal refusal;
    bool forks = false;
    std::set<std::uint32_t> visitedAtLaunch;  // nodes that allocate, touch host memory, call the host, or are kept
    std::unordered_map<std::uint32_t, std::shared_ptr<const std::vector<bool>>> ancestors;  // of host nodes
    std::vector<std::uint64_t> toolsIds;
  };

  Refusal flatten(Call& call, CUgraph graph, const std::vector<std::uint32_t>& after, std::vector<Node>& nodes);
  void define(Call& call, Exec& exec);
  void emitNode(Call& call, Exec& exec, std::uint32_t index);
  void lookAtFrame(Call& call, Exec& exec, std::uint32_t index);
  void replaceChild(Call& call, Exec& exec, std::uint32_t index, CUgraph child);
  void launch(Call& call, Exec& exec, std::uint32_t stream);
  std::shared_ptr<const std::vector<bool>> ancestorsOf(Exec& exec, std::uint32_t index);
  std::shared_ptr<Exec> find(CUgraphExec exec) const;

  WorkQueue& work_;
  WorkDescriber& describer_;
  MemoryMap& memory_;
  HostMemory& hostMemory_;
  DeviceOrder& deviceOrder_;
  const CapturedCollectives& collectives_;
  NodeOrigins& origins_;
  std::unordered_map<CUgraphExec, std::shared_ptr<Exec>> execs_;
  std::deque<std::vector<std::uint64_t>> retiredIds_;
  std::uint32_t lastId_ = 0;
};

}  // namespace rewarp
