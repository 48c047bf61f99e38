#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <thread>

#include "tests/fake_driver/fake.h"

struct CUstream_st {
  unsigned flags = 0;
};

struct CUevent_st {
  std::shared_ptr<fake::Marker> marker = std::make_shared<fake::Marker>(fake::Marker{nullptr, true});
};

namespace fake {
namespace {

struct Queued {
  std::uint64_t sequence;
  Task task;
  std::shared_ptr<Marker> awaited{};
};

struct Release {
  std::uint64_t afterSequence;
  std::function<void()> run;
};

auto& queues = *new std::map<CUstream, std::deque<Queued>>;
auto& releases = *new std::deque<Release>;
std::uint64_t lastSequence = 0;
CUresult sticky = CUDA_SUCCESS;

CUstream canonical(CUstream stream) { return stream == CU_STREAM_LEGACY ? nullptr : stream; }

// Work of the legacy stream and of a blocking one keeps its order. Gives a stream whose older work must run first.
std::optional<CUstream> holderOf(CUstream stream) {
  const auto blocking = [](CUstream other) {
    return other == nullptr || other == CU_STREAM_PER_THREAD || other->flags == 0;
  };
  const std::uint64_t sequence = queues[stream].front().sequence;
  for (const auto& [other, queue] : queues) {
    const bool ordered = (stream == nullptr || other == nullptr) && blocking(stream) && blocking(other);
    if (ordered && !queue.empty() && queue.front().sequence < sequence) return other;
  }
  return std::nullopt;
}

bool hasRunUpTo(std::uint64_t sequence) {
  return std::ranges::all_of(
      queues, [&](const auto& queue) { return queue.second.empty() || queue.second.front().sequence > sequence; });
}

void runDueReleases() {
  for (; !releases.empty() && hasRunUpTo(releases.front().afterSequence); releases.pop_front()) releases.front().run();
}

bool runHead(CUstream stream) {
  if (!queues[stream].front().task()) return false;
  queues[stream].pop_front();
  runDueReleases();
  return true;
}

bool runAnyTask() {
  std::vector<std::pair<std::uint64_t, CUstream>> heads;
  for (const auto& [stream, queue] : queues) {
    if (!queue.empty() && !holderOf(stream)) heads.emplace_back(queue.front().sequence, stream);
  }
  std::ranges::sort(heads);
  if (setting("FAKE_NEWEST_FIRST", 0) != 0) std::ranges::reverse(heads);
  return std::ranges::any_of(heads, [](const auto& head) { return runHead(head.second); });
}

// The stream's next task, or else one that CUDA orders before it.
bool runTaskNeededBy(CUstream stream) {
  if (queues[stream].empty()) return false;
  if (const auto holder = holderOf(stream)) return runTaskNeededBy(*holder);
  const std::shared_ptr<Marker> awaited = queues[stream].front().awaited;
  return awaited && !awaited->reached ? runTaskNeededBy(awaited->stream) : runHead(stream);
}

// `stream` is the one whose work `done` asks about. Work that polls memory may wait for any other, so even a lazy
// driver then runs the rest.
CUresult query(std::optional<CUstream> stream, const std::function<bool()>& done) {
  const std::lock_guard lock(driverMutex());
  while (sticky == CUDA_SUCCESS && !done()) {
    if (isLazy() && stream && runTaskNeededBy(canonical(*stream))) continue;
    if (!runAnyTask()) return CUDA_ERROR_NOT_READY;
  }
  return sticky;
}

CUresult await(std::optional<CUstream> stream, const std::function<bool()>& done) {
  CUresult result = CUDA_SUCCESS;
  while ((result = query(stream, done)) == CUDA_ERROR_NOT_READY) std::this_thread::yield();
  return result;
}

}  // namespace

void enqueue(CUstream stream, Task task) {
  const std::lock_guard lock(driverMutex());
  queues[canonical(stream)].push_back({++lastSequence, std::move(task)});
}

CUresult finish(CUstream stream) {
  enqueue(stream, [] { return true; });
  return await(stream, [&] { return queues[canonical(stream)].empty(); });
}

CUresult finishAll() {
  return await(std::nullopt, [] { return hasRunUpTo(UINT64_MAX); });
}

CUresult releaseAfterQueuedWork(std::function<void()> release) {
  if (!isLazy()) {
    const CUresult result = finishAll();
    release();
    return result;
  }
  releases.push_back({lastSequence, std::move(release)});
  runDueReleases();
  return sticky;
}

std::shared_ptr<Marker> enqueueMarker(CUstream stream) {
  auto marker = std::make_shared<Marker>(Marker{canonical(stream)});
  enqueue(stream, [marker] { return marker->reached = true; });
  return marker;
}

void enqueueWait(CUstream stream, const std::shared_ptr<Marker>& marker) {
  enqueue(stream, [marker] { return marker->reached; });
  queues[canonical(stream)].back().awaited = marker;
}

void raiseFault() { sticky = CUDA_ERROR_ILLEGAL_ADDRESS; }

}  // namespace fake

using namespace fake;

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return FAKE_CALL(cuStreamCreate, stream, flags) { *stream = new CUstream_st{flags}; };
}
CUresult cuStreamDestroy(CUstream stream) {
  return FAKE_CALL(cuStreamDestroy_v2, stream) {
    if (!queues[stream].empty()) return;
    queues.erase(stream);
    delete stream;
  };
}
CUresult cuStreamGetCtx(CUstream, CUcontext* context) {
  *context = theContext();
  return CUDA_SUCCESS;
}
CUresult cuStreamGetFlags(CUstream stream, unsigned* flags) {
  *flags = stream->flags;
  return CUDA_SUCCESS;
}
CUresult cuStreamGetPriority(CUstream, int* priority) {
  *priority = 0;
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
  return FAKE_CALL(cuStreamSynchronize, stream) { return finish(stream); };
}
CUresult cuStreamQuery(CUstream stream) {
  return FAKE_CALL(cuStreamQuery, stream) {
    return query(stream, [&] { return queues[canonical(stream)].empty(); });
  };
}
CUresult cuCtxSynchronize() { return traced(CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize, nullptr, finishAll); }

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  return FAKE_CALL(cuEventCreate, event, flags) { *event = new CUevent_st; };
}
CUresult cuEventDestroy(CUevent event) {
  return FAKE_CALL(cuEventDestroy_v2, event) { delete event; };
}
CUresult cuEventRecord(CUevent event, CUstream stream) {
  return FAKE_CALL(cuEventRecord, event, stream) { event->marker = enqueueMarker(stream); };
}
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  return FAKE_CALL(cuStreamWaitEvent, stream, event, flags) { enqueueWait(stream, event->marker); };
}
CUresult cuEventSynchronize(CUevent event) {
  return FAKE_CALL(cuEventSynchronize, event) {
    return await(event->marker->stream, [&] { return event->marker->reached; });
  };
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) {
  return FAKE_CALL(cuLaunchHostFunc, stream, function, data) {
    enqueue(stream, [p] {
      std::thread(p.fn, p.userData).join();
      return true;
    });
  };
}

CUresult cuStreamWriteValue32(CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags) {
  return FAKE_CALL(cuStreamWriteValue32_v2, stream, address, value, flags) {
    enqueue(stream, [=] {
      *pointerTo<cuuint32_t>(address) = value;
      return true;
    });
  };
}
CUresult cuStreamWaitValue32(CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags) {
  return FAKE_CALL(cuStreamWaitValue32_v2, stream, address, value, flags) {
    enqueue(stream, [=] { return *pointerTo<cuuint32_t>(address) >= value; });
  };
}

CUresult cuStreamWriteValue64(CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned flags) {
  return FAKE_CALL(cuStreamWriteValue64_v2, stream, address, value, flags) {
    enqueue(stream, [=] {
      *pointerTo<cuuint64_t>(address) = value;
      return true;
    });
  };
}

CUresult cuCtxRecordEvent(CUcontext, CUevent event) {
  const std::lock_guard lock(driverMutex());
  static CUstream_st own{CU_STREAM_NON_BLOCKING};
  event->marker = std::make_shared<Marker>(Marker{&own});
  enqueue(&own, [last = lastSequence, marker = event->marker] { return marker->reached = hasRunUpTo(last); });
  return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event) {
  return FAKE_CALL(cuEventQuery, event) {
    return query(event->marker->stream, [&] { return event->marker->reached; });
  };
}
