#include "recorder/frontends/cupti/activity.h"

#include "format/model/thresholds.h"
#include "recorder/capture/capture.h"
#include "recorder/capture/core/own_thread.h"
#include "recorder/frontends/cupti/library.h"

namespace rewarp {
namespace {

constexpr std::size_t kBufferBytes = kMiB;
constexpr std::uint32_t kExpectedCalls = 1 << 20;
constexpr std::uint64_t kExpectedRounds = (std::uint64_t{1} << 32) / kExpectedCalls;
constexpr std::array kActivityKinds = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                                       CUPTI_ACTIVITY_KIND_MEMSET};

constexpr const char* kProfilerStarted = "the program started a profiler";

ActivityOrder* activeOrder() {
  Capture* capture = Capture::active();
  return capture == nullptr ? nullptr : &static_cast<ActivityOrder&>(capture->process.deviceOrder);
}

void remarkOnLoss(Recording& recording, const char* reason) {
  recording.remark(std::string("the device order is missing, wholly or in part: ") + reason);
}

}  // namespace

// Attaching takes so long that a turn would run out, and other threads would meanwhile queue work that is not timed.
void ActivityOrder::prepare(Call& call, std::uint32_t stream) {
  if (stream == lastStream_ || hasTriedToAttach_) return;
  const bool isSecond = lastStream_ != 0 && !streamsOfLibraries.contains(stream);
  if (isSecond || call.recording.options().deviceOrder == DeviceOrderMode::Always) tryToAttach(call);
}

void ActivityOrder::noteWork(Call& call, std::uint32_t stream, bool forks) {
  if (following_ > 0) call.thread.unlocked([this] { const std::lock_guard waitsForSwitch(switching_); });
  if (state_ == State::ForGood) return;
  const DeviceOrderMode mode = call.recording.options().deviceOrder;
  if (mode == DeviceOrderMode::Never) return;
  if (mode == DeviceOrderMode::Auto && stream != lastStream_ && streamsOfLibraries.contains(stream)) return;
  const bool switches = forks || (lastStream_ != 0 && stream != lastStream_);
  lastStream_ = stream;
  if (switches || mode == DeviceOrderMode::Always) {
    const bool maySetUp = mode == DeviceOrderMode::Auto && !forks && ++switches_ <= thresholds::kMostSwitchesOfSetup;
    const State before = state_.exchange(maySetUp && state_ != State::Paused ? State::OnTrial : State::ForGood);
    workAlone_ = 0;
    if (before == State::NotYet || before == State::Paused) follow(call);
  } else if (state_ == State::OnTrial && ++workAlone_ > thresholds::kWorkAloneUntilPause &&
             call.recording.order().streams().isDone({stream, call.recording.order().streams().tail(stream)})) {
    state_ = State::Paused;
    follow(call);
  }
}

// The ids of a graph's nodes show only while it is made, and it may need them later.
void ActivityOrder::beforeInstantiation(Call& call) { tryToAttach(call); }

void ActivityOrder::tryToAttach(Call& call) {
  const auto remember = kj::defer([this] { hasTriedToAttach_ = true; });
  if (call.recording.options().deviceOrder == DeviceOrderMode::Never) return;
  call.thread.unlocked([&] {
    const std::lock_guard lock(switching_);
    attach();
  });
}

ActivityOrder::ActivityOrder() {
  if (!cupti().whyMissing.empty()) whyNot_ = cupti().whyMissing.c_str();
}

bool ActivityOrder::attach() {
  if (whyNot_ != nullptr || subscribe == nullptr || subscriber_ != nullptr) return whyNot_ == nullptr;
  subscriber_ = subscribe();
  if (subscriber_ == nullptr) whyNot_ = "another tool holds CUPTI, or it does not serve this driver";
  return whyNot_ == nullptr;
}

// Threads take turns here, and each goes by the newest state.
void ActivityOrder::follow(Call& call) {
  ++following_;
  const char* whyNot = call.thread.unlocked([&] {
    const std::lock_guard lock(switching_);
    const bool isWanted = state_ != State::Paused;
    if (attach() && (hasRecords_ || startRecords(call.recording.journal)))
      std::ranges::for_each(kActivityKinds, isWanted ? cupti().cuptiActivityEnable : cupti().cuptiActivityDisable);
    return whyNot_;
  });
  --following_;
  if (whyNot != nullptr) remarkOnLoss(call.recording, whyNot);
}

bool ActivityOrder::startRecords(const Journal& journal) {
  const auto provide = [](std::uint8_t** buffer, std::size_t* size, std::size_t* maxRecords) {
    *buffer = new std::uint8_t[kBufferBytes];
    *size = kBufferBytes;
    *maxRecords = 0;
  };
  const auto complete = [](CUcontext, std::uint32_t, std::uint8_t* buffer, std::size_t, std::size_t used) {
    if (ActivityOrder* order = activeOrder()) order->deliver(buffer, used);
    delete[] buffer;
  };
  if (cupti().cuptiActivityRegisterCallbacks(provide, complete) != CUPTI_SUCCESS) {
    whyNot_ = "CUPTI gives no activity records here";
    return false;
  }
  expected_ = std::vector<std::atomic<std::uint64_t>>(kExpectedCalls);
  std::uint64_t cuptiNow = 0;
  cupti().cuptiGetTimestamp(&cuptiNow);
  cupti().cuptiGetTimestamp(&cuptiNow);  // the first call is slow
  clockOffset_ = cuptiNow - journal.now();
  hasRecords_ = true;
  std::atexit([] {
    if (ActivityOrder* order = activeOrder()) order->flushAtExit();
  });
  startOwnThread("rewarp-flush", [this] { flushPeriodically(); });
  return true;
}

// CUPTI hands over only full buffers by itself, and a killed program would lose the rest.
void ActivityOrder::flushPeriodically() {
  const InsideRewarp inside;
  while (Recording::active() != nullptr) {
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    const std::lock_guard lock(switching_);
    if (whyNot_ != nullptr) return;
    cupti().cuptiActivityFlushAll(0);
  }
}

void ActivityOrder::flushAtExit() {
  const InsideRewarp inside;
  const std::lock_guard lock(switching_);
  if (whyNot_ == nullptr) cupti().cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  whyNot_ = "the program was ending";
}

void ActivityOrder::yield(Recording& recording) {
  const InsideRewarp inside;
  {
    const std::lock_guard lock(switching_);
    if (whyNot_ != nullptr) return;
    whyNot_ = kProfilerStarted;
    if (hasRecords_) {
      std::ranges::for_each(kActivityKinds, cupti().cuptiActivityDisable);
      cupti().cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    }
    if (subscriber_ != nullptr) cupti().cuptiUnsubscribe(subscriber_);
  }
  const std::lock_guard lock(recording.mutex);
  if (state_ == State::OnTrial || state_ == State::ForGood) remarkOnLoss(recording, kProfilerStarted);
}

void ActivityOrder::expect(std::uint32_t correlation, OpId op) {
  if (!hasRecords_ || state_ == State::Paused) return;
  expected_[correlation % kExpectedCalls].store(op * kExpectedRounds + correlation / kExpectedCalls,
                                                std::memory_order_relaxed);
}

void ActivityOrder::deliver(std::uint8_t* records, std::size_t size) {
  std::vector<DeviceRun> runs;
  std::vector<std::pair<std::size_t, std::uint64_t>> ofGraphs;  // a position in `runs`, and CUPTI's id of its node
  const auto take = [&](const auto* record, bool kernel) {
    if (record->end == 0) return;  // flushed before it was done
    const std::uint64_t expected = expected_[record->correlationId % kExpectedCalls].load(std::memory_order_relaxed);
    const OpId op =
        expected % kExpectedRounds == record->correlationId / kExpectedCalls ? expected / kExpectedRounds : 0;
    if (record->graphNodeId != 0) ofGraphs.emplace_back(runs.size(), record->graphNodeId);
    runs.push_back({op, kNoNode, kernel, record->start - clockOffset_, record->end - record->start});
  };
  for (CUpti_Activity* record = nullptr; cupti().cuptiActivityGetNextRecord(records, size, &record) == CUPTI_SUCCESS;) {
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
      take(reinterpret_cast<CUpti_ActivityKernel10*>(record), true);
    if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY) take(reinterpret_cast<CUpti_ActivityMemcpy6*>(record), false);
    if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET) take(reinterpret_cast<CUpti_ActivityMemset4*>(record), false);
  }

  Recording* recording = Recording::active();
  if (recording == nullptr) return;
  const std::lock_guard lock(recording->mutex);
  for (const auto& [position, node] : ofGraphs) {
    const auto found = nodes.find(node);
    if (found == nodes.end()) continue;
    runs[position].node = found->second.index;
    runs[position].kernel = found->second.kernel;  // the driver runs some copy and fill nodes as kernels of its own
  }
  recording->journal.send(RecordKind::DeviceRuns,
                          {reinterpret_cast<const std::uint8_t*>(runs.data()), runs.size() * sizeof(DeviceRun)});
}

}  // namespace rewarp
