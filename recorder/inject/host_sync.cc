#include "recorder/inject/host_sync.h"

#include <dlfcn.h>

#include "recorder/inject/call_sites.h"

namespace rewarp {
namespace {

thread_local int depthInside = 0;

const HostSyncHooks* hooks() {
  static const auto* found = static_cast<const HostSyncHooks*>(dlsym(RTLD_DEFAULT, kHostSyncSymbol));
  return found;
}

}  // namespace

bool InsideRewarp::now() { return depthInside > 0; }

void InsideRewarp::change(int by) {
  depthInside += by;
  if (hooks() != nullptr) hooks()->thisThread().muted += by;
}

void HostSync::start(schema::Header::Builder header) {
  if (hooks() == nullptr) return;
  for (const Range code : codeOfCuda()) hooks()->ignoreCode(code.begin, code.end);
  const std::array kinds = {"thread start", "join", "mutex", "rwlock", "condition variable", "semaphore", "barrier"};
  fillList(header.initHostSyncObserved(kinds.size()), kinds);
}

void HostSync::order(OpId id, Operation::Builder op, Reported& reported) {
  if (hooks() == nullptr) return;
  const unsigned ownLane = (op.getThread() - 1) % kClockLanes;
  const ThreadClock& clock = hooks()->thisThread();
  if (clock.usesFutexes) keepsPlace_.set(ownLane);
  std::vector<OpId> after;
  for (unsigned lane = 0; lane < kClockLanes; ++lane) {
    const bool ordered = lane == ownLane || keepsPlace_[lane] || keepsPlace_[ownLane];
    const OpId known = ordered ? newest_[lane] : clock.known[lane];
    if (known > reported[lane]) after.push_back(reported[lane] = known);
  }
  if (!after.empty()) fillList(op.initAfter(after.size()), after);
  hooks()->noteOperation(ownLane, reported[ownLane] = newest_[ownLane] = id);
}

}  // namespace rewarp
