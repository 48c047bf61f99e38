#include "recorder/capture/snapshots/job_cuts.h"

#include <bit>

#include "format/model/thresholds.h"

namespace rewarp {

bool JobCuts::Counter::isDueWithin(std::uint64_t calls, double usedShare) const {
  if (!isRunning() || usedShare < thresholds::kShareOfWindowUntilCut) return false;
  const double callsOfWindow = static_cast<double>(count - atSnapshot) / usedShare;
  const std::uint64_t period = std::bit_floor(std::max<std::uint64_t>(static_cast<std::uint64_t>(callsOfWindow), 1));
  return roundUp(count, period) < count + calls;
}

void JobCuts::count(Collectives::Reader work, double usedShare, const std::function<void()>& cut) {
  if (work.getSize() == 1) return;
  std::uint64_t collectives = 0;
  std::uint64_t messages = 0;
  for (const auto call : work.getCalls()) {
    if (!isPointToPoint(call.getKind())) {
      ++collectives;
      continue;
    }
    const ChannelOfRank channel{work.getCommunicator(), call.getKind(), call.getPeer()};
    if (!firstChannel_) firstChannel_ = channel;
    messages += channel == firstChannel_;
  }
  if (collectives_.isRunning() ? collectives_.isDueWithin(collectives, usedShare)
                               : messages_.isDueWithin(messages, usedShare))
    cut();
  collectives_.count += collectives;
  messages_.count += messages;
}

void JobCuts::noteSnapshot() {
  for (Counter* counter : {&collectives_, &messages_}) counter->atSnapshot = counter->count;
}

}  // namespace rewarp
