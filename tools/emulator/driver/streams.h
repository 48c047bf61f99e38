// Streams and events as handles, and their capture into graphs. Their order is the order graph's business.
#pragma once

#include <optional>
#include <thread>

#include "tools/emulator/driver/graph.h"
#include "tools/emulator/driver/shared_objects.h"

namespace rewarp::emulator {

struct StreamCapture {
  CUgraph graph = nullptr;
  bool ownsGraph = false;
  CUstreamCaptureMode mode{};
  unsigned long long id = 0;
  std::thread::id thread;
  std::vector<CUstream> streams;  // the first began it; none once it has ended
  bool invalid = false;
};

// A place in a capture, or in none.
struct CapturePoint {
  std::shared_ptr<StreamCapture> capture;
  std::vector<CUgraphNode> after;
  std::vector<CUgraphEdgeData> edges;  // one from each of those
  CUgraphNode lastLaunch = nullptr;    // if that was the last thing on this stream

  bool active() const { return capture && !capture->streams.empty(); }
  // With no data, by full edges.
  void follow(std::span<const CUgraphNode> nodes, const CUgraphEdgeData* data);
};

}  // namespace rewarp::emulator

struct CUstream_st {
  CUcontext context = nullptr;
  unsigned flags = 0;
  int priority = 0;
  unsigned long long id = 0;
  rewarp::emulator::LaunchAttributes attributes;
  rewarp::emulator::CapturePoint point;
};

struct CUevent_st {
  CUcontext context = nullptr;
  unsigned flags = 0;
  bool recorded = false;
  rewarp::emulator::CapturePoint point;
  std::shared_ptr<rewarp::emulator::SharedObject> shared{};
};

namespace rewarp::emulator {

class Streams {
 public:
  CUstream create(unsigned flags, int priority);
  void destroy(CUstream handle);
  void forgetContext(CUcontext context);
  // The default streams too, as this call means them.
  CUstream_st& operator[](CUstream handle);
  // For a call that no capture can hold: it fails, and spoils the capture.
  void requireUncaptured(CUstream handle);
  // For a call that is unsafe during a capture on any stream, unless the modes allow it.
  void requireNoStrictCapture();
  // For a call that waits for all streams.
  void requireNoCapture();

  bool isCapturing(CUstream handle);
  // Only asks, and spoils nothing.
  CUstreamCaptureStatus captureStatus(CUstream handle);
  // The new node, or null if the stream is not being captured.
  CUgraphNode capture(CUstream handle, const Content& content);
  // These two return false if no capture has a part in it.
  bool captureRecord(CUstream handle, CUevent_st& event, std::optional<CUgraphEdgeData> early = {});
  bool captureWait(CUstream handle, const CUevent_st& event);
  // With no graph, into a new one.
  void beginCapture(CUstream handle, CUstreamCaptureMode mode, CUgraph graph, std::span<const CUgraphNode> after,
                    const CUgraphEdgeData* data);
  CUgraph endCapture(CUstream handle);

  Table<CUevent_st> events;

 private:
  bool isLegacy(const CUstream_st& stream) const;
  // The capture that work on the stream would be drawn into, if it is the legacy one.
  StreamCapture* captureBehind(const CUstream_st& stream) const;

  Table<CUstream_st> streams_;
  std::map<std::pair<CUcontext, std::thread::id>, CUstream> defaults_;  // the legacy stream is that of no thread
  std::vector<std::shared_ptr<StreamCapture>> captures_;
  unsigned long long lastId_ = 0;
};

// Fails the call, and the capture with it.
[[noreturn]] void spoil(StreamCapture& capture, CUresult error);

}  // namespace rewarp::emulator
