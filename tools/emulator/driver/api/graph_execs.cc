#include "tools/emulator/driver/emulator.h"

namespace rewarp::emulator {
namespace {

void instantiate(CUgraphExec* exec, CUgraph graph, unsigned long long flags) {
  require(exec != nullptr);
  CUgraphExec_st described = graphStore().describe(graph);
  described.context = &currentContext();
  described.flags = flags;
  if (graph->hasMemoryNodes()) {
    require(std::ranges::count(graphStore().execs.all(), graph, &CUgraphExec_st::exclusiveOf) == 0,
            CUDA_ERROR_NOT_SUPPORTED);
    described.exclusiveOf = graph;
  }
  *exec = graphStore().execs.add(std::move(described));
  record(cuGraphInstantiateWithFlags_args{exec, graph, flags});
}

// Each launch allocates the same bytes, so those of the last must have been freed.
void launchGraph(CUgraphExec_st& exec, CUstream stream) {
  state().streams.requireUncaptured(stream);
  std::set<CUdeviceptr>& live = graphStore().liveAllocations;
  for (const CUdeviceptr address : exec.allocates) {
    if (!live.contains(address)) continue;
    require((exec.flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH) != 0);
    record(cuMemFreeAsync_args{address, stream});
  }
  record(cuGraphLaunch_args{&exec, stream});
  live.insert(exec.allocates.begin(), exec.allocates.end());
  for (const CUdeviceptr address : exec.frees) live.erase(address);
}

void update(CUgraphExec_st& exec, CUgraph graph, CUgraphExecUpdateResultInfo& outcome) {
  CUgraphExec_st wanted = graphStore().describe(graph);
  outcome = {};
  if (wanted.types != exec.types) outcome.result = CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED;
  if (wanted.topology != exec.topology) outcome.result = CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
  require(outcome.result == CU_GRAPH_EXEC_UPDATE_SUCCESS, CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
  exec.allocates = std::move(wanted.allocates);
  exec.frees = std::move(wanted.frees);
  record(cuGraphExecUpdate_v2_args{&exec, graph, &outcome});
}

}  // namespace

extern "C" {

CUresult cuGraphInstantiateWithFlags(CUgraphExec* exec, CUgraph graph, unsigned long long flags) {
  return api([&] { instantiate(exec, graph, flags); });
}

CUresult cuGraphInstantiateWithParams(CUgraphExec* exec, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS* p) {
  return api([&] {
    at(p).hErrNode_out = nullptr;
    p->result_out = CUDA_GRAPH_INSTANTIATE_ERROR;
    instantiate(exec, graph, p->flags);
    p->result_out = CUDA_GRAPH_INSTANTIATE_SUCCESS;
  });
}

CUresult cuGraphExecGetFlags(CUgraphExec exec, cuuint64_t* flags) {
  return api([&] { at(flags) = graphStore().execs[exec].flags; });
}

CUresult cuGraphExecUpdate(CUgraphExec exec, CUgraph graph, CUgraphExecUpdateResultInfo* outcome) {
  return api([&] { update(graphStore().execs[exec], graph, at(outcome)); });
}

CUresult cuGraphNodeSetEnabled(CUgraphExec exec, CUgraphNode node, unsigned enabled) {
  return api([&] {
    CUgraphExec_st::Node& known = graphStore().nodeInExec(exec, node);
    require(known.type <= CU_GRAPH_NODE_TYPE_MEMSET);  // or a kernel, or a copy
    known.enabled = enabled != 0;
    record(cuGraphNodeSetEnabled_args{exec, node, enabled});
  });
}

CUresult cuGraphNodeGetEnabled(CUgraphExec exec, CUgraphNode node, unsigned* enabled) {
  return api([&] { at(enabled) = graphStore().nodeInExec(exec, node).enabled ? 1 : 0; });
}

CUresult cuGraphUpload(CUgraphExec exec, CUstream stream) {
  return api([&] {
    graphStore().execs[exec];
    state().streams.requireUncaptured(stream);
    record(cuGraphUpload_args{exec, stream});
  });
}

CUresult cuGraphLaunch(CUgraphExec exec, CUstream stream) {
  return api([&] { launchGraph(graphStore().execs[exec], stream); });
}

CUresult cuGraphExecDestroy(CUgraphExec exec) {
  return api([&] {
    graphStore().execs.remove(exec);
    record(cuGraphExecDestroy_args{exec});
  });
}

}  // extern "C"

}  // namespace rewarp::emulator
