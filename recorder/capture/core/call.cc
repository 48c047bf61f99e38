#include "recorder/capture/core/call.h"

#include <pthread.h>

#include "format/model/thresholds.h"

namespace rewarp {

namespace {

// A key, not thread_local: the runtime makes calls from exit handlers, after the main thread's destructors ran.
pthread_key_t callKey() {
  static const pthread_key_t key = [] {
    pthread_key_t created{};
    pthread_key_create(&created, [](void* call) {
      if (Recording::active() != nullptr) delete static_cast<Call*>(call);
    });
    return created;
  }();
  return key;
}

}  // namespace

Call* Call::startedOnThisThread() { return static_cast<Call*>(pthread_getspecific(callKey())); }

Call& Call::ofThisThread(Recording& recording) {
  Call* call = startedOnThisThread();
  if (call == nullptr) {
    call = new Call(recording);
    pthread_setspecific(callKey(), call);
  }
  return *call;
}

Call::~Call() {
  beginEvent();
  thread.locked([&] {
    thread.endPollRuns();
    recording.onThreadEnd(*this);
    thread.end();
  });
}

void Call::beginEvent() {
  entering = true;
  result = CUDA_SUCCESS;
  thread.beginEvent();
}

void Call::end() {
  if (std::exchange(releasing_, false)) {
    thread.locked([&] { --recording.releasesInFlight; });
    recording.changed.announce();
  }
  onSuccess = nullptr;
  onExit = nullptr;
  work.reset();
  innerLaunches.reset();
  timedWork = 0;
  isQuick = false;
  isCaptured = false;
  isOnTrial = false;
  destroyedContexts.clear();
  clonedNodes.clear();
  thread.endCall();
}

void Call::refuse(const std::string& reason) {
  if (entering) {
    onSuccess = [reason](Call& call) { call.refuse(reason); };
  } else {
    thread.emit([&](auto op) { op.setUnsupported(reason); });
  }
}

// At once, since the handler that asked may go on as if the answer had been no.
void Call::noteLackingDriver() {
  const std::string reason = recording.driver.errorName(Driver::kLacksFunction);
  thread.emit([&](auto op) { op.setUnsupported(reason); });
}

void Call::announceRelease() {
  if (!std::exchange(releasing_, true)) ++recording.releasesInFlight;
}

void Call::awaitRelease(const std::function<bool()>& released) {
  thread.await(thresholds::kLongestRelease, [&] { return recording.releasesInFlight == 0 || released(); });
}

}  // namespace rewarp
