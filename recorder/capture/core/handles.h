#pragma once

#include "recorder/capture/core/call.h"

namespace rewarp {

// Gives the driver's handles, which it reuses, ids of their own. One comes again only after 2^32 others.
class HandleTable {
 public:
  // 0 if the handle is unknown.
  std::uint32_t find(std::uint64_t handle) const;
  std::uint32_t add(Call& call, std::uint64_t handle);
  std::uint32_t remove(std::uint64_t handle);

 private:
  std::unordered_map<std::uint64_t, std::uint32_t> ids_;
  std::uint32_t lastId_ = 0;
  std::set<std::uint32_t> survivors_;  // the ids that were in use when the count last started again
};

// Contexts, streams and events enter the trace when they are created or, failing that, when first used.
class Handles {
 public:
  struct Context {
    std::uint32_t id = 0;
    std::uint32_t device = 0;
  };
  struct Stream {
    std::uint32_t id = 0;
    Context context;
    schema::Stream::Kind kind{};
  };

  // Before whatever makes the supervisor write the header.
  void describeDevices(Call& call);
  // Id 0 if there is no such context.
  Context context(Call& call, CUcontext handle);
  std::uint32_t findContext(CUcontext handle) const { return contexts_.contains(handle) ? contexts_.at(handle).id : 0; }
  // Nothing while the stream is being captured, or if it is invalid.
  std::optional<Stream> stream(Call& call, CUstream handle);
  std::uint32_t findStream(CUstream handle) const { return streams_.contains(handle) ? streams_.at(handle).id : 0; }
  std::uint32_t event(Call& call, CUevent handle);

  std::optional<Stream> createStream(Call& call, CUstream handle);
  std::uint32_t createEvent(Call& call, CUevent handle, unsigned flags);
  void destroyStream(Call& call, CUstream handle);
  void destroyEvent(Call& call, CUevent handle);
  void destroyContext(Call& call, CUcontext handle);
  // Returns the ids of the thread's own streams, which go with it.
  std::vector<std::uint32_t> endThread(Call& call);

  const std::unordered_map<CUcontext, Context>& contexts() const { return contexts_; }

  std::map<CUdevice, CUcontext> primaryContexts;
  int openCaptures = 0;
  HandleTable arrays;
  HandleTable textures;
  HandleTable physicals;

 private:
  Stream defineStream(Call& call, CUstream handle, Context context, schema::Stream::Kind kind, int priority);
  Stream defaultStream(Call& call, Context context, bool perThread);

  // The answer to the last `stream`, until any stream goes.
  struct LastStream {
    CUstream handle = nullptr;
    CUcontext context = nullptr;
    std::uint32_t thread = 0;
    Stream stream;
  };

  std::optional<Stream> lookUpStream(Call& call, CUstream handle);

  LastStream last_;
  std::unordered_map<CUcontext, Context> contexts_;
  std::unordered_map<CUstream, Stream> streams_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, Stream> defaultStreams_;  // by thread (0: legacy) and context
  HandleTable events_;
  bool hasDescribedDevices_ = false;
  std::uint32_t lastContext_ = 0;
  std::uint32_t lastStream_ = 0;
};

}  // namespace rewarp
