#include "tools/emulator/driver/emulator.h"

namespace rewarp::emulator {
namespace {

void beginCapture(CUstream stream, CUstreamCaptureMode mode, CUgraph graph, std::span<const CUgraphNode> after,
                  const CUgraphEdgeData* data = nullptr) {
  state().streams.beginCapture(stream, mode, graph, after, data);
  record(cuStreamBeginCapture_v2_args{stream, mode});
}

}  // namespace

extern "C" {

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  return api([&] { beginCapture(stream, mode, nullptr, {}); });
}

CUresult cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph, const CUgraphNode* after,
                                     const CUgraphEdgeData* data, size_t count, CUstreamCaptureMode mode) {
  return api([&] { beginCapture(stream, mode, &state().graphs.graphs[graph], listAt(after, count), data); });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  return api([&] {
    offer(graph, nullptr);
    offer(graph, state().streams.endCapture(stream));
    record(cuStreamEndCapture_args{stream, graph});
  });
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  return api([&] { at(status) = state().streams.captureStatus(stream); });
}

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id, CUgraph* graph,
                                const CUgraphNode** after, const CUgraphEdgeData** data, size_t* count) {
  return api([&] {
    at(status) = state().streams.captureStatus(stream);
    if (*status != CU_STREAM_CAPTURE_STATUS_ACTIVE) return;
    CapturePoint& point = state().streams[stream].point;
    offer(id, point.capture->id);
    offer(graph, point.capture->graph);
    offer(after, point.after.data());
    offer(data, point.edges.data());
    offer(count, point.after.size());
  });
}

CUresult cuStreamUpdateCaptureDependencies(CUstream stream, CUgraphNode* nodes, const CUgraphEdgeData* data,
                                           size_t count, unsigned flags) {
  return api([&] {
    require(state().streams.isCapturing(stream), CUDA_ERROR_ILLEGAL_STATE);
    CapturePoint& point = state().streams[stream].point;
    // Copies, since both may be the point's own.
    const std::vector added(listAt(nodes, count).begin(), listAt(nodes, count).end());
    const auto edges = data != nullptr ? std::vector(data, data + count) : std::vector<CUgraphEdgeData>(count);
    for (CUgraphNode node : added) require(state().graphs.nodes[node].graph == point.capture->graph);
    if (flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES) point = {point.capture};
    point.follow(added, edges.data());
  });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  return api([&] {
    require(at(mode) <= CU_STREAM_CAPTURE_MODE_RELAXED);
    std::swap(*mode, thisThread().captureMode);
  });
}

}  // extern "C"

}  // namespace rewarp::emulator
