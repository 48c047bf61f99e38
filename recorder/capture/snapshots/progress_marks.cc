#include "recorder/capture/snapshots/progress_marks.h"

#include "format/model/thresholds.h"

namespace rewarp {
namespace {

using StreamKind = schema::Stream::Kind;

std::uint64_t blocksOf(const PackedLaunch& launch) {
  return std::uint64_t{launch.grid[0]} * launch.grid[1] * launch.grid[2];
}

}  // namespace

bool ProgressMarks::areUsed(const Recording& recording) const {
  const WatchdogControl& control = recording.journal.control().watchdog;
  return recording.options().followsProgress() && !control.alwaysReported && !control.broken;
}

ProgressMarks::Stream* ProgressMarks::find(std::uint32_t id) {
  if (recent_ != nullptr && recent_->facts.id == id) return recent_;
  const auto found = streams_.find(id);
  return recent_ = found == streams_.end() ? nullptr : &found->second;
}

// The program learns of a fault by itself.
void ProgressMarks::tryTo(Call& call, const std::function<void()>& body) try {
  call.thread.unlocked([&] { body(); });
} catch (const DeviceAccess::Failure& failure) {
  if (isDeviceFault(failure.result) || call.recording.journal.control().watchdog.broken.exchange(true)) return;
  call.recording.journal.send(RecordKind::Notice, bytesOfText(std::string("the watchdog is off: ") + failure.what()));
}

void ProgressMarks::beforeWork(Call& call, const Handles::Stream& stream) {
  if (!areUsed(call.recording)) return;
  // Before the context's first work, since pinning may wait for a kernel.
  if (call.context != pinnedIn_ && call.context != nullptr) {
    const auto& reports = call.recording.journal.control().watchdog.reported;
    std::uint64_t address = reportsOnDevice_;
    tryTo(call, [&] { address = device_.pin(call.context, Range::sized(addressOf(&reports), sizeof reports)); });
    reportsOnDevice_ = address;
    pinnedIn_ = call.context;
  }
  // Any later, a mark on the legacy stream would order the blocking streams among themselves.
  if (stream.kind == StreamKind::BLOCKING || stream.kind == StreamKind::PER_THREAD)
    markAll(call,
            [&](const Stream& other) { return other.handle == CU_STREAM_LEGACY && other.context == call.context; });
  if (find(stream.id) == nullptr) streams_.emplace(stream.id, Stream{call.streamHandle, call.context, stream});
}

void ProgressMarks::beforeLaunch(Call& call, const PackedLaunch& launch) {
  if (!areUsed(call.recording)) return;
  if (Stream* stream = find(launch.stream)) judgeTrials(call, *stream);
  const bool isQuick = launch.function < quickBlocks_.size() && blocksOf(launch) <= quickBlocks_[launch.function];
  beforeOtherWork(call, launch.stream, isQuick);
  call.isOnTrial = !isQuick;
}

void ProgressMarks::beforeOtherWork(Call& call, std::uint32_t stream, bool isQuick) {
  call.isQuick = isQuick;
  if (!isQuick && areUsed(call.recording)) markIfBehind(call, stream);
}

void ProgressMarks::judgeTrials(Call& call, Stream& stream) {
  for (; !stream.trials.empty(); stream.trials.pop_front()) {
    const Trial& trial = stream.trials.front();
    if (call.thread.entry() > trial.deadline) continue;
    if (call.recording.journal.control().watchdog.reported[stream.facts.id] < trial.launch) return;
    if (trial.function >= quickBlocks_.size()) quickBlocks_.resize(trial.function + 1);
    quickBlocks_[trial.function] = std::max(quickBlocks_[trial.function], trial.blocks);
  }
}

void ProgressMarks::afterCall(Call& call) {
  const std::uint32_t id = std::exchange(call.streamToMark, 0);
  if (id == 0 || !areUsed(call.recording) || find(id) == nullptr) return;
  Stream& stream = *find(id);
  WatchdogControl& control = call.recording.journal.control().watchdog;
  const OpId work = call.isQuick && call.timedWork != 0 ? call.timedWork : call.recording.order().streams().tail(id);
  if (call.isOnTrial) {
    const std::uint64_t deadline = call.thread.entry() + thresholds::kLongestQuickWork.count();
    stream.trials.push_back({work, call.launch.function, blocksOf(call.launch), deadline});
  }
  const bool canBeAsked = stream.facts.kind != StreamKind::PER_THREAD && handles_.openCaptures == 0;
  // Behind slow work the host has time for marks, and a hang there is then placed exactly.
  if (!call.isQuick) stream.slowWork = work;
  if (stream.slowWork != 0 && control.reported[id] >= stream.slowWork) stream.slowWork = 0;
  if (stream.slowWork != 0 || !canBeAsked || ++stream.unmarked == thresholds::kQuickWorkPerReport)
    return mark(call, id);
  control.unmarked[id].store(work, std::memory_order_relaxed);
}

void ProgressMarks::mark(Call& call, std::uint32_t id) {
  auto& reports = call.recording.journal.control().watchdog.reported;
  const std::uint64_t address = reportsOnDevice_ + (addressOf(&reports[id]) - addressOf(&reports));
  // If a full queue outlasts the turn, another thread's newer mark may get in first.
  for (OpId marked = 0; streams_.contains(id) && marked != call.recording.order().streams().tail(id);) {
    Stream& stream = streams_.at(id);
    marked = call.recording.order().streams().tail(id);
    stream.unmarked = 0;
    tryTo(call, [&, handle = stream.handle] { device_.writeAfterWork(handle, address, marked); });
  }
}

void ProgressMarks::markIfBehind(Call& call, std::uint32_t id) {
  if (const Stream* stream = find(id); stream != nullptr && stream->unmarked > 0) mark(call, id);
}

void ProgressMarks::markAll(Call& call, const std::function<bool(const Stream&)>& isMeant) {
  std::vector<std::uint32_t> ids;
  for (const auto& [id, stream] : streams_) {
    if (stream.unmarked > 0 && isMeant(stream)) ids.push_back(id);
  }
  for (const std::uint32_t id : ids) markIfBehind(call, id);
}

void ProgressMarks::awaitQuery(Call& call) const {
  call.thread.await(thresholds::kLongestRelease, [this] { return !isQuerying_; });
}

void ProgressMarks::beforeStreamGoes(Call& call, std::uint32_t stream) {
  markIfBehind(call, stream);
  streams_.erase(stream);
  recent_ = nullptr;
  awaitQuery(call);
}

void ProgressMarks::beforeCapture(Call& call) {
  awaitQuery(call);
  markAll(call, [&](const Stream& stream) { return stream.context == call.context; });
}

void ProgressMarks::forgetContext(std::uint32_t context) {
  std::erase_if(streams_, [&](const auto& entry) { return entry.second.facts.context.id == context; });
  recent_ = nullptr;
  pinnedIn_ = nullptr;
}

void ProgressMarks::queryQuietStreams(Recording& recording) {
  std::unique_lock lock(recording.mutex);
  for (auto next = streams_.begin(); next != streams_.end();) {
    if (handles_.openCaptures > 0 || recording.releasesInFlight > 0) return;
    const std::uint32_t id = next->first;
    Stream& stream = next++->second;
    if (stream.unmarked == 0) continue;
    const OpId tail = recording.order().streams().tail(id);
    if (std::exchange(stream.tailAtLastQuery, tail) != tail) continue;

    bool isIdle = recording.order().streams().isDone({id, tail});
    if (!isIdle) {
      const auto [context, handle] = std::pair(stream.context, stream.handle);
      isQuerying_ = true;
      lock.unlock();
      isIdle = device_.isIdle(context, handle);
      lock.lock();
      isQuerying_ = false;
      recording.changed.announce();
    }
    next = streams_.upper_bound(id);
    if (!isIdle || !streams_.contains(id)) continue;
    recording.journal.control().watchdog.queried[id] = tail;
    if (recording.order().streams().tail(id) == tail) streams_.at(id).unmarked = 0;
  }
}

}  // namespace rewarp
