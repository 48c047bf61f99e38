#include "replayer/simulator/values/value_tracker.h"

#include "replayer/simulator/values/launch_tracker.h"

namespace rewarp::cpu {

std::unique_ptr<LaunchValues> ValueTracker::follow(Grid& grid, LaunchOrders orders) {
  return std::make_unique<LaunchTracker>(*this, grid, std::move(orders));
}

void ValueTracker::handOut(Range bytes, OpId time) {
  memory.markUnwritten(bytes);
  handedOut_.assign(bytes, time);
  lastHandOut_ = std::max(lastHandOut_, time);
}

bool ValueTracker::isHandedOutAfter(Range bytes, OpId time) const {
  return lastHandOut_ > time &&
         std::ranges::any_of(handedOut_.overlapping(bytes), [&](const auto& entry) { return entry.value > time; });
}

}  // namespace rewarp::cpu
