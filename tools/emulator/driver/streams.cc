#include "tools/emulator/driver/streams.h"

#include "tools/emulator/driver/emulator.h"

namespace rewarp::emulator {

void spoil(StreamCapture& capture, CUresult error) {
  capture.invalid = true;
  throw Failure{error};
}

// Of two edges from one node, the one that promises more stays.
void CapturePoint::follow(std::span<const CUgraphNode> nodes, const CUgraphEdgeData* data) {
  lastLaunch = nullptr;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const CUgraphEdgeData edge = data != nullptr ? data[i] : CUgraphEdgeData{};
    const std::size_t place = std::ranges::find(after, nodes[i]) - after.begin();
    if (place == after.size()) {
      after.push_back(nodes[i]);
      edges.push_back(edge);
    } else if (edge.from_port < edges[place].from_port) {
      edges[place] = edge;
    }
  }
}

CUstream Streams::create(unsigned flags, int priority) {
  return streams_.add({.context = &currentContext(), .flags = flags, .priority = priority, .id = ++lastId_});
}

void Streams::destroy(CUstream handle) {
  const CapturePoint& point = streams_[handle].point;
  if (point.active() && point.capture->streams.front() == handle) {
    std::erase(captures_, point.capture);
    point.capture->streams.clear();
  } else if (point.active()) {
    std::erase(point.capture->streams, handle);
  }
  streams_.remove(handle);
}

CUstream_st& Streams::operator[](CUstream handle) {
  if (handle == nullptr) handle = thisThread().perThreadSpelling ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
  if (handle != CU_STREAM_LEGACY && handle != CU_STREAM_PER_THREAD) return streams_[handle];
  const std::thread::id thread = handle == CU_STREAM_LEGACY ? std::thread::id() : std::this_thread::get_id();
  CUstream& stream = defaults_[{&currentContext(), thread}];
  if (stream == nullptr) stream = create(CU_STREAM_DEFAULT, 0);
  return *stream;
}

void Streams::forgetContext(CUcontext context) {
  for (CUstream stream : streams_.all()) {
    if (stream->context == context) destroy(stream);
  }
  std::erase_if(defaults_, [&](const auto& entry) { return entry.first.first == context; });
  events.removeIf([&](const CUevent_st& event) { return event.context == context; });
}

bool Streams::isLegacy(const CUstream_st& stream) const {
  const auto legacy = defaults_.find({stream.context, {}});
  return legacy != defaults_.end() && legacy->second == &stream;
}

StreamCapture* Streams::captureBehind(const CUstream_st& stream) const {
  const auto blocks = [&](CUstream member) {
    return member->flags == CU_STREAM_DEFAULT && member->context == stream.context;
  };
  for (const auto& capture : captures_) {
    if (isLegacy(stream) && std::ranges::any_of(capture->streams, blocks)) return capture.get();
  }
  return nullptr;
}

CUstreamCaptureStatus Streams::captureStatus(CUstream handle) {
  const CUstream_st& stream = (*this)[handle];
  require(captureBehind(stream) == nullptr, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  if (!stream.point.active()) return CU_STREAM_CAPTURE_STATUS_NONE;
  return stream.point.capture->invalid ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_ACTIVE;
}

bool Streams::isCapturing(CUstream handle) {
  const CUstream_st& stream = (*this)[handle];
  if (StreamCapture* capture = captureBehind(stream)) spoil(*capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  require(!stream.point.active() || !stream.point.capture->invalid, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  return stream.point.active();
}

void Streams::requireUncaptured(CUstream handle) {
  if (isCapturing(handle)) spoil(*(*this)[handle].point.capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

void Streams::requireNoStrictCapture() {
  const CUstreamCaptureMode own = thisThread().captureMode;
  for (const auto& capture : captures_) {
    const bool strict = capture->thread == std::this_thread::get_id()
                            ? own != CU_STREAM_CAPTURE_MODE_RELAXED && capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED
                            : own == CU_STREAM_CAPTURE_MODE_GLOBAL && capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
    if (strict) spoil(*capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  }
}

void Streams::requireNoCapture() {
  if (!captures_.empty()) spoil(*captures_.front(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

CUgraphNode Streams::capture(CUstream handle, const Content& content) {
  if (!isCapturing(handle)) return nullptr;
  CapturePoint& point = (*this)[handle].point;
  const auto dependent = content.attributes.find(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
  if (point.lastLaunch != nullptr && dependent != content.attributes.end() &&
      dependent->second.programmaticStreamSerializationAllowed != 0) {
    point.edges = {{CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC, 0, CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC}};
  }
  CUgraphNode node = state().graphs.add(point.capture->graph, point.after, content, point.edges.data());
  point.after = {node};
  point.edges = {CUgraphEdgeData{}};
  point.lastLaunch = node->type() == CU_GRAPH_NODE_TYPE_KERNEL ? node : nullptr;
  if (!content.isCollective) noteOrigin(node);
  return node;
}

bool Streams::captureRecord(CUstream handle, CUevent_st& event, std::optional<CUgraphEdgeData> early) {
  event.point = isCapturing(handle) ? (*this)[handle].point : CapturePoint();
  if (early) std::ranges::fill(event.point.edges, *early);
  return event.point.active();
}

bool Streams::captureWait(CUstream handle, const CUevent_st& event) {
  CUstream_st& stream = (*this)[handle];
  if (isCapturing(handle)) {
    StreamCapture& capture = *stream.point.capture;
    if (event.point.active() && event.point.capture.get() != &capture) spoil(capture, CUDA_ERROR_STREAM_CAPTURE_MERGE);
    if (!event.point.active() && event.recorded) spoil(capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    if (!event.point.active()) return true;
  } else if (!event.point.active()) {
    return false;
  } else {
    if (isLegacy(stream)) spoil(*event.point.capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    stream.point = {event.point.capture, {}};
    event.point.capture->streams.push_back(&stream);
  }
  stream.point.follow(event.point.after, event.point.edges.data());
  return true;
}

void Streams::beginCapture(CUstream handle, CUstreamCaptureMode mode, CUgraph graph, std::span<const CUgraphNode> after,
                           const CUgraphEdgeData* data) {
  CUstream_st& stream = (*this)[handle];
  require(mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
  require(!isLegacy(stream), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  require(!stream.point.active(), CUDA_ERROR_ILLEGAL_STATE);
  for (CUgraphNode node : after) require(state().graphs.nodes[node].graph == graph);
  const bool owns = graph == nullptr;
  StreamCapture capture{
      owns ? state().graphs.graphs.add() : graph, owns, mode, ++lastId_, std::this_thread::get_id(), {&stream}};
  stream.point = {captures_.emplace_back(std::make_shared<StreamCapture>(capture))};
  stream.point.follow(after, data);
}

CUgraph Streams::endCapture(CUstream handle) {
  const CapturePoint end = (*this)[handle].point;
  require(end.active(), CUDA_ERROR_ILLEGAL_STATE);
  StreamCapture& capture = *end.capture;
  require(capture.streams.front() == &(*this)[handle], CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
  require(capture.mode == CU_STREAM_CAPTURE_MODE_RELAXED || capture.thread == std::this_thread::get_id(),
          CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
  std::erase(captures_, end.capture);
  const std::vector<CUstream> members = std::exchange(capture.streams, {});
  const std::set<CUgraphNode> joined = ancestorsOf(state().graphs.graphs[capture.graph], end.after);
  const bool whole = std::ranges::all_of(members, [&](CUstream member) {
    return std::ranges::all_of(member->point.after, [&](CUgraphNode node) { return joined.contains(node); });
  });
  if (whole && !capture.invalid) return capture.graph;
  if (capture.ownsGraph) state().graphs.destroy(capture.graph);
  throw Failure{capture.invalid ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_ERROR_STREAM_CAPTURE_UNJOINED};
}

}  // namespace rewarp::emulator
