#pragma once

#include <deque>

#include "recorder/capture/core/device_access.h"
#include "recorder/capture/core/handles.h"

namespace rewarp {

// How the supervisor learns what a GPU has finished, with no help from a program that is stuck or dead.
//
// A mark is a stream memory operation that writes the id of the work before it to shared memory. It costs as much as a
// launch, so quick work shares one. But a long stretch without a mark would pass for a hang. So a kernel has a mark on
// both sides until it was seen to end soon after a launch, on a grid as large.
//
// Quick work at the end of a stream may never be followed by a mark. A thread of ours asks the driver about such a
// stream. It cannot name a per-thread stream, and must not ask during a capture, so there all work is marked.
class ProgressMarks {
 public:
  ProgressMarks(const Handles& handles, DeviceAccess& device) : handles_(handles), device_(device) {}

  // Whether the supervisor hears of a stream's progress only through marks.
  bool areUsed(const Recording& recording) const;

  // At entry of a call that queues work there, and before it takes its turn.
  void beforeWork(Call& call, const Handles::Stream& stream);
  // Then one of these, if the work takes time.
  void beforeLaunch(Call& call, const PackedLaunch& launch);
  void beforeOtherWork(Call& call, std::uint32_t stream, bool isQuick);
  void afterCall(Call& call);

  // At entry of a call after which streams may not be asked about. The first is for one stream, and the second for all
  // of the current context.
  void beforeStreamGoes(Call& call, std::uint32_t stream);
  void beforeCapture(Call& call);
  void awaitQuery(Call& call) const;
  void forgetContext(std::uint32_t context);

  // For our own thread, without the lock.
  void queryQuietStreams(Recording& recording);

 private:
  // A launch whose mark will tell whether its kernel is quick.
  struct Trial {
    OpId launch = 0;
    std::uint32_t function = 0;
    std::uint64_t blocks = 0;
    std::uint64_t deadline = 0;
  };
  struct Stream {
    CUstream handle = nullptr;
    CUcontext context = nullptr;
    Handles::Stream facts;
    std::uint32_t unmarked = 0;  // pieces of work at its end
    OpId tailAtLastQuery = 0;
    OpId slowWork = 0;  // the newest that is not quick, until it is known to have ended
    std::deque<Trial> trials{};
  };

  // Null if it is gone.
  Stream* find(std::uint32_t id);
  void tryTo(Call& call, const std::function<void()>& body);
  void mark(Call& call, std::uint32_t id);
  void markIfBehind(Call& call, std::uint32_t id);
  void markAll(Call& call, const std::function<bool(const Stream&)>& isMeant);
  void judgeTrials(Call& call, Stream& stream);

  const Handles& handles_;
  DeviceAccess& device_;
  CUcontext pinnedIn_ = nullptr;
  std::uint64_t reportsOnDevice_ = 0;
  std::map<std::uint32_t, Stream> streams_;
  Stream* recent_ = nullptr;                // one of those
  std::vector<std::uint64_t> quickBlocks_;  // by function: the largest grid on which it was quick
  bool isQuerying_ = false;
};

}  // namespace rewarp
