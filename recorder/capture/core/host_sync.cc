#include "recorder/capture/core/host_sync.h"

#include <dlfcn.h>

#include "recorder/capture/core/call_sites.h"

namespace rewarp {
namespace {

const HostSyncHooks* hooks() {
  static const auto* found = static_cast<const HostSyncHooks*>(dlsym(RTLD_DEFAULT, kHostSyncSymbol));
  return found;
}

}  // namespace

InsideRewarp::Thread& InsideRewarp::thisThread() {
  thread_local Thread thread;
  if (thread.clock == nullptr && hooks() != nullptr) thread.clock = &hooks()->thisThread();
  return thread;
}

void HostSync::start(schema::Header::Builder header) {
  if (hooks() == nullptr) return;
  for (const Range code : codeOfCuda()) hooks()->ignoreCode(code.begin, code.end);
  // NVIDIA's runtime cannot start on the emulated driver.
  if (text(header.asReader().getEngine()) != "cpu") hooks()->ignoreLocksOfRuntime();
  const std::array kinds = {"thread start", "join",    "mutex",     "rwlock", "condition variable",
                            "semaphore",    "barrier", "spin lock", "once"};
  fillList(header.initHostSyncObserved(kinds.size()), kinds);
}

void HostSync::watchSystemCalls(SystemCallWatcher watcher) {
  if (hooks() != nullptr) hooks()->watchSystemCalls(watcher);
}

std::span<const OpId> HostSync::order(OpId id, std::uint32_t thread, Reported& reported) {
  if (hooks() == nullptr) return {};
  const unsigned ownLane = (thread - 1) % kClockLanes;
  if (ownLane >= lanes_) lanes_ = ownLane + 1;
  const ThreadClock& clock = hooks()->thisThread();
  if (clock.usesFutexes) keepsPlace_.set(ownLane);
  std::size_t count = 0;
  for (unsigned lane = 0; lane < lanes_; ++lane) {
    const bool ordered = lane == ownLane || keepsPlace_[lane] || keepsPlace_[ownLane];
    const OpId known = ordered ? newest_[lane] : std::max(clock.known[lane], hooks()->knownToAll(lane));
    if (known > reported[lane]) after_[count++] = reported[lane] = known;
  }
  hooks()->noteOperation(ownLane, reported[ownLane] = newest_[ownLane] = id);
  return std::span(after_).first(count);
}

}  // namespace rewarp
