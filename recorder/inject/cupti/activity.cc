#include "recorder/inject/cupti/activity.h"

#include <cupti.h>

#include "recorder/inject/own_thread.h"
#include "recorder/inject/process.h"

namespace rewarp {
namespace {

constexpr std::size_t kBufferBytes = kMiB;
constexpr std::size_t kExpectedCalls = 1 << 20;

// Keeps the periodic flush out of CUPTI once the process has begun to exit.
std::mutex flushMutex;
bool exiting = false;

// CUPTI hands over only full buffers by itself, and a killed program would lose the rest.
void flushPeriodically() {
  while (Process::active() != nullptr) {
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    const std::lock_guard lock(flushMutex);
    if (exiting) return;
    cuptiActivityFlushAll(0);
  }
}

void flushAtExit() {
  if (Process::active() == nullptr) return;
  const std::lock_guard lock(flushMutex);
  exiting = true;
  cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}

}  // namespace

void ActivityOrder::noteWork(Call& call, std::uint32_t stream, bool forks) {
  if (!expected_.empty()) return;
  const DeviceOrderMode mode = call.process.journal.control().options.deviceOrder;
  if (onlyStream_ == 0) onlyStream_ = stream;
  if (mode == DeviceOrderMode::Always || (mode == DeviceOrderMode::Auto && (forks || stream != onlyStream_)))
    start(call);
}

void ActivityOrder::start(Call& call) {
  expected_.resize(kExpectedCalls);
  clockOffset_ = call.unlocked([&] {
    std::uint64_t cuptiNow = 0;
    cuptiGetTimestamp(&cuptiNow);
    cuptiGetTimestamp(&cuptiNow);  // the first call is slow
    return cuptiNow - call.process.journal.now();
  });
  const auto provide = [](std::uint8_t** buffer, std::size_t* size, std::size_t* maxRecords) {
    *buffer = new std::uint8_t[kBufferBytes];
    *size = kBufferBytes;
    *maxRecords = 0;
  };
  const auto complete = [](CUcontext, std::uint32_t, std::uint8_t* buffer, std::size_t, std::size_t used) {
    if (Process* process = Process::active()) static_cast<ActivityOrder&>(process->deviceOrder).deliver(buffer, used);
    delete[] buffer;
  };
  call.unlocked([&] {
    if (cuptiActivityRegisterCallbacks(provide, complete) != CUPTI_SUCCESS) return;
    for (const auto kind :
         {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMSET}) {
      cuptiActivityEnable(kind);
    }
    std::atexit(flushAtExit);
    startOwnThread("rewarp-flush", flushPeriodically);
  });
}

void ActivityOrder::expect(std::uint32_t correlation, OpId op) {
  if (!expected_.empty()) expected_[correlation % kExpectedCalls] = {correlation, op};
}

void ActivityOrder::deliver(std::uint8_t* records, std::size_t size) {
  struct Activity {
    DeviceRun run;
    std::uint32_t correlation;
    std::uint64_t node;
  };
  std::vector<Activity> activities;
  const auto take = [&](const auto* record, bool kernel) {
    if (record->end == 0) return;  // flushed before it was done
    activities.push_back(
        {{0, kNoNode, kernel, record->start, record->end - record->start}, record->correlationId, record->graphNodeId});
  };
  for (CUpti_Activity* record = nullptr; cuptiActivityGetNextRecord(records, size, &record) == CUPTI_SUCCESS;) {
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
      take(reinterpret_cast<CUpti_ActivityKernel10*>(record), true);
    if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY) take(reinterpret_cast<CUpti_ActivityMemcpy6*>(record), false);
    if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET) take(reinterpret_cast<CUpti_ActivityMemset4*>(record), false);
  }

  Process* process = Process::active();
  if (process == nullptr) return;
  const std::lock_guard lock(process->mutex);
  std::vector<DeviceRun> runs;
  for (auto [run, correlation, node] : activities) {
    const Expected& expected = expected_[correlation % kExpectedCalls];
    if (expected.correlation == correlation) run.operation = expected.op;
    if (const auto found = nodes.find(node); found != nodes.end()) {
      run.node = found->second.index;
      run.kernel = found->second.kernel;  // the driver runs some copy and fill nodes as kernels of its own
    }
    run.start -= clockOffset_;
    runs.push_back(run);
  }
  process->journal.send(RecordKind::DeviceRuns,
                        {reinterpret_cast<const std::uint8_t*>(runs.data()), runs.size() * sizeof(DeviceRun)});
}

}  // namespace rewarp
