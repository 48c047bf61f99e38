// What collectives receive, for `--peer-data keep`.
#pragma once

#include <deque>

#include "format/model/collectives.h"
#include "format/model/footprint.h"
#include "recorder/capture/core/call.h"
#include "recorder/capture/core/device_access.h"

namespace rewarp {

// What each call writes. Empty unless that is asked for, and depends on other ranks.
std::vector<Range> rangesToKeep(const Call& call, Collectives::Reader work);
void remarkNotKept(Call& call, const DeviceAccess::Failure& failure);

// Commits what a collective has written, from any thread that is in no call.
void commitReceived(Recording& recording, WorkKey source, ByteView bytes);

// Pairs the launches of a graph with what one of its collectives receives in each. Either may come first, since a
// launch is committed only when its call returns.
class ReceivedInGraph {
 public:
  // Under the lock.
  void addLaunch(Call& call, WorkKey source);
  // From a host node.
  void addBytes(Recording& recording, ByteView bytes);

 private:
  std::deque<WorkKey> launches_;
  std::deque<Bytes> early_;
};

}  // namespace rewarp
