#include "recorder/capture/calls/call_table.h"
#include "recorder/capture/graphs/graph_node.h"

namespace rewarp {
namespace {

// The program's struct may be constant, so the driver is given a changed copy.
template <class Parameters, class Select>
void wrapHostNode(Process& process, Call& call, Parameters*& parameters, Select select) {
  const auto copy = std::make_shared<std::remove_const_t<Parameters>>(*parameters);
  auto& host = select(*copy);
  HostFunction::wrap(process.callbacks, host.fn, host.userData, false);
  parameters = copy.get();
  call.onExit = [copy](Call&) {};
}

template <class Parameters>
void updateNode(Process& process, Call& call, const Parameters& p, const CUgraphNodeParams& node) {
  process.graphs.updateNode(call, p.hGraphExec, p.hNode, node);
}

void beginCapture(Process& process, Call& call) {
  ++process.handles.openCaptures;
  process.marks.beforeCapture(call);
  call.onExit = [&process](Call& done) { process.handles.openCaptures -= done.result != CUDA_SUCCESS; };
}

template <class GraphOrNode>
void forget(Process& process, GraphOrNode handle) {
  process.capturedCollectives.forget(handle);
  process.nodeOrigins.forget(handle);
}

// One that has gone wrong ends all the same, and its graph with it.
void endCapture(Process& process, Call& call, CUgraph graph) {
  const bool ended = call.result == CUDA_SUCCESS || call.result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ||
                     call.result == CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
  process.handles.openCaptures -= ended;
  if (ended && call.result != CUDA_SUCCESS) forget(process, graph);
}

void addOriginCalls(CallTable& table) {
  table.onSuccess<cuGraphAddKernelNode_v2_args, cuGraphAddMemcpyNode_args, cuGraphAddMemsetNode_args,
                  cuGraphAddNode_args, cuGraphAddNode_v2_args>(
      [](Process& process, Call& call, auto& p) { process.nodeOrigins.added(call, p.hGraph, *p.phGraphNode); });
  table.onSuccess<cuGraphKernelNodeSetParams_args, cuGraphKernelNodeSetParams_v2_args, cuGraphMemcpyNodeSetParams_args,
                  cuGraphMemsetNodeSetParams_args, cuGraphNodeSetParams_args>(
      [](Process& process, Call& call, auto& p) { process.nodeOrigins.changed(call, p.hNode); });
}

void addBuildingCalls(CallTable& table) {
  table.atEntry<cuStreamBeginCapture_args, cuStreamBeginCapture_v2_args, cuStreamBeginCaptureToGraph_args>(
      [](Process& process, Call& call, auto&) { beginCapture(process, call); });
  table.atEntry<cuStreamEndCapture_args>([](Process& process, Call& call, auto& p) {
    CUgraph graph = process.handles.openCaptures == 0 ? nullptr : askCapture(call, p.hStream).graph;
    call.onExit = [&process, graph](Call& done) { endCapture(process, done, graph); };
  });
  table.atEntry<cuGraphDestroy_args>([](Process& process, Call&, auto& p) { forget(process, p.hGraph); });
  table.atEntry<cuGraphDestroyNode_args>([](Process& process, Call&, auto& p) { forget(process, p.hNode); });
  table.onSuccess<cuStreamBeginCapture_args, cuStreamBeginCapture_v2_args, cuStreamBeginCaptureToGraph_args,
                  cuStreamEndCapture_args>(
      [](Process&, Call& call, auto&) { call.thread.emit([](auto op) { op.setNoted(); }); });

  table.atEntry<cuGraphAddHostNode_args, cuGraphHostNodeSetParams_args, cuGraphExecHostNodeSetParams_args>(
      [](Process& process, Call& call, auto& p) {
        if (p.nodeParams != nullptr)
          wrapHostNode(process, call, p.nodeParams, [](auto& host) -> auto& { return host; });
      });
  table.atEntry<cuGraphAddNode_args, cuGraphAddNode_v2_args, cuGraphNodeSetParams_args, cuGraphExecNodeSetParams_args>(
      [](Process& process, Call& call, auto& p) {
        if (p.nodeParams == nullptr || p.nodeParams->type != CU_GRAPH_NODE_TYPE_HOST) return;
        wrapHostNode(process, call, p.nodeParams, [](auto& node) -> auto& { return node.host; });
      });
  table.onSuccess<cuGraphHostNodeGetParams_args>([](Process&, Call&, auto& p) {
    CUDA_HOST_NODE_PARAMS& host = *p.nodeParams;
    if (const HostFunction* wrapper = HostFunction::of(host.fn, host.userData)) wrapper->unwrap(host.fn, host.userData);
  });
}

void addUpdateCalls(CallTable& table) {
  table.onSuccess<cuGraphExecUpdate_args, cuGraphExecUpdate_v2_args>(
      [](Process& process, Call& call, auto& p) { process.graphs.update(call, p.hGraphExec, p.hGraph); });
  table.onSuccess<cuGraphNodeSetEnabled_args>([](Process& process, Call& call, auto& p) {
    process.graphs.enableNode(call, p.hGraphExec, p.hNode, p.isEnabled != 0);
  });
  table.onSuccess<cuGraphExecNodeSetParams_args>(
      [](Process& process, Call& call, auto& p) { updateNode(process, call, p, *p.nodeParams); });
  table.onSuccess<cuGraphExecKernelNodeSetParams_args, cuGraphExecKernelNodeSetParams_v2_args>(
      [](Process& process, Call& call, auto& p) {
        updateNode(process, call, p, asNode(CU_GRAPH_NODE_TYPE_KERNEL, *p.nodeParams));
      });
  table.onSuccess<cuGraphExecMemcpyNodeSetParams_args>([](Process& process, Call& call, auto& p) {
    updateNode(process, call, p, asNode(CU_GRAPH_NODE_TYPE_MEMCPY, *p.copyParams));
  });
  table.onSuccess<cuGraphExecMemsetNodeSetParams_args>([](Process& process, Call& call, auto& p) {
    updateNode(process, call, p, asNode(CU_GRAPH_NODE_TYPE_MEMSET, *p.memsetParams));
  });
  table.onSuccess<cuGraphExecHostNodeSetParams_args>([](Process& process, Call& call, auto& p) {
    updateNode(process, call, p, asNode(CU_GRAPH_NODE_TYPE_HOST, *p.nodeParams));
  });
  table.onSuccess<cuGraphExecChildGraphNodeSetParams_args>([](Process& process, Call& call, auto& p) {
    updateNode(process, call, p, asNode(CU_GRAPH_NODE_TYPE_GRAPH, p.childGraph));
  });
  table.onSuccess<cuGraphExecEventRecordNodeSetEvent_args>([](Process& process, Call& call, auto& p) {
    updateNode(process, call, p, asNode(CU_GRAPH_NODE_TYPE_EVENT_RECORD, p.event));
  });
  table.onSuccess<cuGraphExecEventWaitNodeSetEvent_args>([](Process& process, Call& call, auto& p) {
    updateNode(process, call, p, asNode(CU_GRAPH_NODE_TYPE_WAIT_EVENT, p.event));
  });
  table.onSuccess<cuGraphExecBatchMemOpNodeSetParams_args>([](Process& process, Call& call, auto& p) {
    updateNode(process, call, p, asNode(CU_GRAPH_NODE_TYPE_BATCH_MEM_OP, *p.nodeParams));
  });
}

}  // namespace

void addGraphCalls(CallTable& table) {
  addBuildingCalls(table);
  addOriginCalls(table);
  addUpdateCalls(table);
  table.atEntry<cuGraphInstantiate_args, cuGraphInstantiate_v2_args, cuGraphInstantiateWithFlags_args,
                cuGraphInstantiateWithParams_args>(
      [](Process& process, Call& call, auto&) { process.deviceOrder.beforeInstantiation(call); });
  table.onSuccess<cuGraphInstantiate_args, cuGraphInstantiate_v2_args>(
      [](Process& process, Call& call, auto& p) { process.graphs.instantiate(call, *p.phGraphExec, p.hGraph, 0); });
  table.onSuccess<cuGraphInstantiateWithFlags_args>([](Process& process, Call& call, auto& p) {
    process.graphs.instantiate(call, *p.phGraphExec, p.hGraph, p.flags);
  });
  table.onSuccess<cuGraphInstantiateWithParams_args>([](Process& process, Call& call, auto& p) {
    process.graphs.instantiate(call, *p.phGraphExec, p.hGraph, p.instantiateParams->flags);
  });
  table.atEntry<cuGraphLaunch_args>(
      [](Process& process, Call& call, auto& p) { process.graphs.beginLaunch(call, p.hGraph, p.hStream); });
  table.atEntry<cuGraphExecDestroy_args>([](Process&, Call& call, auto&) { call.announceRelease(); });
  table.onSuccess<cuGraphExecDestroy_args>(
      [](Process& process, Call& call, auto& p) { process.graphs.destroy(call, p.hGraphExec); });
}

}  // namespace rewarp
