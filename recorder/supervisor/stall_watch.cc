#include "recorder/supervisor/stall_watch.h"
#include <thread>

#include "format/model/thresholds.h"
#include "format/model/work_traits.h"

namespace rewarp {
namespace {

using namespace std::chrono_literals;

}  // namespace

std::chrono::nanoseconds StallWatch::measure(PendingWork& pending) {
  const Time now = std::chrono::steady_clock::now();
  const std::chrono::nanoseconds step = std::min(now - std::exchange(lastLook_, now), thresholds::kLongestWatchdogStep);
  pending.askProgress();
  const std::pair progress(pending.oldest(), pending.endedCount());
  const bool moves = std::exchange(progress_, progress) != progress || progress.first == 0 || control_.broken;
  return stalled_ = moves ? 0ns : stalled_ + step;
}

bool StallWatch::hasWorked(PendingWork& pending) {
  pending.askProgress();
  const bool hasEnded = std::exchange(endedAtLastAsking_, pending.endedCount()) != pending.endedCount();
  return hasEnded || pending.oldest() != 0 || control_.broken;
}

std::set<std::uint32_t> StallWatch::stuckThreads() const {
  std::vector<std::uint64_t> entries(lastCalls_.size());
  std::ranges::transform(lastCalls_, entries.begin(), [](const auto& slot) { return slot.entry.load(); });
  std::this_thread::sleep_for(thresholds::kTimeInOneCall);
  std::set<std::uint32_t> threads;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (lastCalls_[i].isOpen && lastCalls_[i].entry == entries[i]) threads.insert(lastCalls_[i].thread);
  }
  return threads;
}

void StallWatch::askForMemory(const PendingWork& pending) {
  std::size_t count = 0;
  const auto note = [&](std::uint64_t word) {
    if (word > UINT32_MAX && count < control_.saveFirst.size()) control_.saveFirst.at(count++) = word;
  };
  for (const Work::Reader work : pending.heads(thresholds::kQuickWorkPerReport)) {
    if (work.isLaunch()) forEachWord(view(work.getLaunch().getParameters()), note);
    forEachDeclaredAccess(work, [&](const DeclaredAccess& access) {
      if (access.isAtomic()) note(access.region.address);
    });
  }
  control_.saving = WatchdogControl::Saving::Asked;
  asked_ = std::chrono::steady_clock::now();
}

bool StallWatch::awaitsMemory() const {
  using Saving = WatchdogControl::Saving;
  const Saving saving = control_.saving;
  return saving != Saving::Done &&
         std::chrono::steady_clock::now() - asked_ <
             (saving == Saving::Asked ? thresholds::kTimeForFirstHangMemory : thresholds::kTimeForAllHangMemory);
}

}  // namespace rewarp
