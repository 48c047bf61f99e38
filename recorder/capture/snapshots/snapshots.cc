#include "recorder/capture/snapshots/snapshots.h"

#include "recorder/capture/core/waits.h"

#include <fmt/core.h>

#include "format/model/thresholds.h"

namespace rewarp {
namespace {

using namespace std::chrono_literals;
using Urgency = SnapshotControl::Urgency;

}  // namespace

void Snapshots::admit(Call& call) {
  if (closed_) {
    while (!call.thread.await(1s, [&] { return !closed_; })) {
    }
    call.thread.restartClock();
  }
  ++inside_;
}

void Snapshots::dismiss(Call& call) {
  if (--inside_ == 1 && closed_) call.recording.changed.announce();
}

bool Snapshots::isPossible(const Call& call) const {
  if (!hasGate() || closed_ || call.inCallback || call.recording.journal.stopped()) return false;
  return handles_.openCaptures == 0 || device_.capabilities().usableDuringCapture;
}

Urgency Snapshots::urgency(const Call& call) const {
  if (!isPossible(call) || call.nccl != nullptr) return Urgency::None;
  const bool startIsDue = options_.nvtxRange[0] != 0 ? range_.has_value() : launches_ + 1 >= options_.firstLaunch;
  Urgency wanted = call.recording.hasStarted ? saver_.wanted(call) : startIsDue ? Urgency::Now : Urgency::None;
  if (period_ && call.recording.hasStarted && !cuts_.isInUse()) {
    const bool isDue = periodNow() != *period_ && saver_.usedShare(call) > 0;
    if (isDue || options_.windowBytes == 0) wanted = isDue ? Urgency::Now : Urgency::None;
  }
  if (wanted == Urgency::AtSync && cuts_.isInUse()) return Urgency::None;
  return wanted != Urgency::None && std::chrono::steady_clock::now() >= nextAttempt_ ? wanted : Urgency::None;
}

void Snapshots::beforeCollectives(Call& call, Collectives::Reader work, bool isFirst) {
  if (!hasGate()) return;
  cuts_.count(work, saver_.usedShare(call), [&] {
    if (isFirst && isPossible(call) && std::chrono::steady_clock::now() >= nextAttempt_) attempt(call, true);
  });
}

void Snapshots::beforeWork(Call& call) {
  if (urgency(call) == Urgency::Now) attempt(call, true);
  if (period_) idleSinceNs_ = 0;
}

void Snapshots::noteSharing() {
  if (!period_ && options_.window.count() != 0) period_ = periodNow();
}

// An emulated module is whole only once work follows it, so other calls than waits do not count.
void Snapshots::afterCall(Call& call) {
  if (!std::exchange(call.waited, false) || call.result != CUDA_SUCCESS || inside_ != 1) return;
  if (period_ && idleSinceNs_ == 0 && call.recording.order().streams().isAllDone())
    idleSinceNs_ = call.recording.journal.now();
  const Urgency wanted = urgency(call);
  if (wanted == Urgency::None || !call.recording.order().streams().isAllDone()) return;
  if (wanted == Urgency::Now || !saver_.awaitsStaging(call)) attempt(call, wanted == Urgency::Now);
}

void Snapshots::attempt(Call& call, bool mustSave) {
  closed_ = true;
  const auto reopen = kj::defer([&] {
    closed_ = false;
    call.recording.changed.announce();
  });
  const std::uint64_t began = call.recording.journal.now();
  try {
    const bool addsSync = inside_ != 1 || !call.recording.order().streams().isAllDone();
    if (addsSync && !drain(call)) return putOff(call, "the device, or another thread's call, did not come to rest");
    const auto saved = saver_.save(call, mustSave, addsSync ? 0 : idleSinceNs_);
    if (!saved) return;
    call.recording.hasStarted = true;
    failures_ = 0;
    cuts_.noteSnapshot();
    if (period_) period_ = periodNow();
    hostMemory_.forgetContents();
    call.thread.actAs(kCallOfSnapshots, [&] {
      call.thread.emit([&](auto op) {
        auto snapshot = op.initSnapshot();
        snapshot.setAddedSync(addsSync);
        snapshot.setPauseNs(call.recording.journal.now() - began);
        snapshot.setBytes(saved->bytes);
        snapshot.setMovedBytes(saved->movedBytes);
      });
    });
  } catch (const DeviceAccess::Failure& failure) {
    if (isDeviceFault(failure.result)) {
      nextAttempt_ = Time::max();
    } else {
      putOff(call, failure.what());
    }
  }
}

bool Snapshots::drain(Call& call) {
  const auto limit = thresholds::kFirstDrainLimit * (1U << std::min(failures_, thresholds::kDoublingsOfDrainLimit));
  const auto awaitAll = [&] {
    const auto contexts = handles_.contexts();
    return call.thread.unlocked([&] {
      return std::ranges::all_of(contexts, [&](const auto& entry) { return device_.awaitIdle(entry.first, limit); });
    });
  };
  // Threads that wait in calls leave them once the device is idle, but others may have queued more by then.
  if (inside_ != 1 && !(awaitAll() && call.thread.await(thresholds::kTimeToLeaveCalls, [&] { return inside_ == 1; })))
    return false;
  if (call.recording.journal.stopped() || !awaitAll()) return false;
  call.thread.actAs(kCallOfSnapshots, [&] {
    for (const auto& [handle, context] : handles_.contexts()) {
      beginSync(call, schema::Target::CONTEXT, context.id, schema::Blocking::GUARANTEED, Proof::Yes);
      hostMemory_.endWait(call);
    }
  });
  call.waited = false;
  return true;
}

void Snapshots::putOff(Call& call, const std::string& reason) {
  nextAttempt_ = std::chrono::steady_clock::now() +
                 thresholds::kFirstSnapshotDelay * (1U << std::min(failures_, thresholds::kDoublingsOfSnapshotDelay));
  if (failures_++ > 0) return;
  const char* meanwhile = call.recording.hasStarted ? "the trace grows" : "the recording does not start";
  call.recording.journal.send(
      RecordKind::Notice, bytesOfText(fmt::format("no snapshot was taken: {}. Until one is, {}", reason, meanwhile)));
}

void Snapshots::stop(Call& call, const std::string& reason) {
  call.recording.journal.send(RecordKind::Stop, bytesOfText(reason));
  call.recording.journal.control().stopped = true;
}

void Snapshots::countLaunch(Call& call) {
  if (call.recording.hasStarted && options_.lastLaunch == UINT64_MAX)
    return;  // the count is a cache line that all threads would write
  if (launches_++ == options_.lastLaunch)
    stop(call, fmt::format("the recording stopped after launch {}", options_.lastLaunch));
}

void Snapshots::noteRange(Call& call, schema::Range::Action action, const std::string& name, std::uint64_t id) {
  using Action = schema::Range::Action;
  if (!range_) {
    if (name.empty() || name != options_.nvtxRange.data()) return;
    if (action == Action::PUSH) range_ = {call.thread.id(), 1, 0};
    if (action == Action::START) range_ = {0, 1, id};
    return;
  }
  if (call.thread.id() == range_->thread) range_->depth += (action == Action::PUSH) - (action == Action::POP);
  if (range_->depth == 0 || (action == Action::END && id == range_->id))
    stop(call, "the recording stopped with its NVTX range");
}

}  // namespace rewarp
