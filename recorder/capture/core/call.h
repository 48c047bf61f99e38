#pragma once

#include <optional>

#include "driver/nccl.h"
#include "recorder/capture/core/host_thread.h"

namespace rewarp {

// A node that the driver made while it instantiated a graph.
struct ClonedNode {
  std::uint64_t toolsId;  // by which the device order will name it
  CUgraphNode node;
  CUgraphNode original;
};

// What a copy of NCCL tells of its communicators.
struct NcclQueries {
  using Query = ncclResult_t (*)(ncclComm_t, int*);

  Query rank = nullptr;
  Query size = nullptr;
};

// The CUDA call that a thread is in, as its handlers see it. Each thread has one Call, which serves all its calls.
//
// A frontend says what it knows of the call, and runs the handlers under the process lock: one at entry, and one if the
// call succeeds. The entry handler leaves here what must wait for the result.
class Call {
 public:
  static Call& ofThisThread(Recording& recording);
  static Call* startedOnThisThread();
  explicit Call(Recording& owner) : recording(owner), thread(owner) {}
  ~Call();

  Recording& recording;
  HostThread thread;

  // Set by the frontend.
  int depth = 0;  // calls made from inside a call, ours included, are not the program's
  bool entering = false;
  bool inCallback = false;
  bool perThreadSpelling = false;
  CUcontext context = nullptr;
  CUresult result = CUDA_SUCCESS;
  std::uint32_t correlation = 0;  // by which the device order will name its work
  bool awaitsCorrelation = false;
  const NcclQueries* nccl = nullptr;  // in a call of NCCL
  bool isInProgress = false;          // it has returned, and NCCL goes on with it
  std::vector<CUcontext> destroyedContexts;
  std::vector<ClonedNode> clonedNodes;

  // Set by handlers.
  std::function<void(Call&)> onSuccess;
  std::function<void(Call&)> onExit;     // whatever the result, and last
  std::optional<Draft<Operation>> work;  // what the call will queue
  PackedLaunch launch;                   // or, with `parameters`, a launch that needs no message
  Bytes parameters;
  CUstream streamHandle = nullptr;  // the last that a handler looked up
  std::uint32_t streamToMark = 0;   // it has queued work there, for the watchdog
  bool isQuick = false;             // so that work needs no mark of its own
  bool isOnTrial = false;           // it launches a kernel that is not known to be quick
  OpId timedWork = 0;               // what the device order will hear of
  std::uint64_t turnQueues = 0;     // a bit for each in which it has a turn
  bool blocks = false;              // it has committed a blocking operation, and not yet its return
  bool waited = false;              // it has learnt that some work is done
  bool isCaptured = false;          // the stream at `streamHandle` is being captured
  bool admitted = false;            // past the gate that snapshots close

  // If a handler sets this, the frontend adds the parameters of each kernel that NCCL launches within the call.
  std::optional<std::vector<Bytes>> innerLaunches;

  // For what the thread does outside any CUDA call, such as a host callback.
  void beginEvent();
  // Runs `onSuccess`, once.
  void succeed() {
    if (onSuccess) std::exchange(onSuccess, nullptr)(*this);
  }
  // Without the lock.
  void end();

  // Calls the driver, and lets go of the lock meanwhile. True if that succeeds.
  template <class Function, class... Args>
  bool ask(Function Driver::* function, Args... args) {
    const CUresult answer = thread.unlocked([&] { return (recording.driver.*function)(args...); });
    if (answer == Driver::kLacksFunction) noteLackingDriver();
    return answer == CUDA_SUCCESS;
  }

  // Marks the call as one that replay cannot follow, if it succeeds.
  void refuse(const std::string& reason);

  // Another thread's call may be handed what this one releases before this one is committed. It waits in awaitRelease.
  void announceRelease();
  void awaitRelease(const std::function<bool()>& released);

 private:
  void noteLackingDriver();

  bool releasing_ = false;
};

}  // namespace rewarp
